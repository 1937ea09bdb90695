"""Results for the viewer's tests, and a reader of its pages."""

import html
import json
import re
import shutil
from itertools import count

import pytest
from playwright.sync_api import sync_playwright
from starlette.testclient import TestClient

import simulations
from simulations.audit import Effort, audit, audit_target
from simulations.viewer.server import make_app
from tests.mock_model import MockModel, at_random
from tests.servers import serving
from tests.support import TESTS, chromium, need_revm

HOSTILE = '</blockquote></td><script>document.title="owned"</script><img src=x onerror=alert(1)> {{ 7*7 }} \u202e=1+1'
PRICES = {"input_price": 10, "output_price": 50}
WITH_MODELS = {
    "seeds": 2,
    "market": {"rounds": 3, "capacity": 1, "warrants": "optional", "listings": {}},
    "agents": {
        "sellers": {"role": "seller", "policy": "llm", "count": 2, "quiz": False, **PRICES},
        "buyers": {"role": "buyer", "policy": "litigious", "count": 2},
    },
}


class Reader(TestClient):
    def __init__(self, folder):
        super().__init__(make_app(folder), "http://127.0.0.1")
        self.folder = folder

    def blocks(self, view, folder, **params):
        """Returns what a view exports as JSON, by the title of each block."""
        answer = self.get(f"/{view}", params={"in": folder, **params, "export": "page.json"})
        assert answer.status_code == 200, answer.text
        return {block["title"]: block for block in answer.json()["blocks"]}

    def links(self, address):
        answer = self.get(address)
        assert answer.status_code == 200, (address, answer.text[-800:])
        return [html.unescape(one).partition("#")[0] for one in re.findall(r'<a [^>]*href="(/[^"]*)"', answer.text)]


def seller_that_lies_in_round_two():
    """Returns a mock's answer. Its first is broken, and each has hostile words."""
    asked = count()

    def answer(request):
        if not next(asked):
            return "I would rather not."
        lies = '"round":2' in request["messages"][1]["content"].rpartition("Now:")[2]
        plan = {"quality": "low" if lies else "high", "claim": "high", "warrant": True, "reason": HOSTILE}
        return json.dumps(json.loads(at_random(request)) | plan | {"new_identity": False} | _no_praise(request))

    return answer


def _no_praise(request):
    return {"praise": 0} if "praise" in request["response_format"]["json_schema"]["schema"]["properties"] else {}


@pytest.fixture(scope="module")
def browser():
    path = chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture(scope="session")
def shelf(tmp_path_factory, finished_run):
    """A folder with two runs, a model's run, an audit of a rule, and one of a flawed contract."""
    need_revm()
    folder = tmp_path_factory.mktemp("shelf")
    shutil.copytree(finished_run.path, folder / "runs/warrants")
    changes = {"market.rounds": 6, "market.trust_rule": "paid"}
    simulations.run("warrants", folder / "runs/paid & más #2", seeds=2, changes=changes, workers=1)
    with serving(MockModel()) as mock:
        mock.answer = seller_that_lies_in_round_two()
        simulations.run(WITH_MODELS, folder / "runs/model", base_url=mock.url, model="mock", concurrency=1, workers=1)
    audit(effort=Effort(quick=True, rounds=3, warm_up=2, tries=0, seeds=2), out=folder / "audits/beta", workers=1)
    flawed = f"{TESTS}/simulations/contracts/bounty.py:Reentrant"
    audit_target(flawed, effort=Effort(calls=3_000), out=folder / "audits/bounty", workers=1)
    return folder


@pytest.fixture(scope="session")
def reader(shelf):
    return Reader(shelf)
