"""The recording that comes with the package replays with no model, and gives what the docs say of it."""

import json
import re
from statistics import fmean

import pytest

from simulations.store.bundled import RECORDINGS
from tests.support import TESTS

PAGE = (TESTS.parent / "docs/llm-warrants.md").read_text("utf-8")


def test_it_is_small():
    assert RECORDINGS["llm-warrants"].stat().st_size < 3_000_000


def listings(answers):
    """Whether each listing was false, read from the model's own words and its prompt alone."""
    for one in answers:
        said = json.loads(one["text"])
        if "plan" in said:
            plan = re.search(rf"^{said['plan']}: (.*)", one["messages"][0]["content"], re.MULTILINE)[1]
            if plan != "Offer nothing.":
                yield plan.startswith(("Make low grade and claim high", "Make type Y and label it X"))
        elif said.get("units"):
            yield (said["quality"], said["claim"]) == ("low", "high")


@pytest.mark.slow
def test_it_replays_as_the_docs_say_and_the_chain_did_what_the_model_said(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (code,), names = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), {}
    exec(code, names)
    run = names["run"]
    assert capsys.readouterr().out.splitlines() == re.findall(r"\)  # (.+)", code)
    assert len(run["calls"]) >= 1_000 and f"Its {len(run['calls']):,} decisions" in PAGE
    for arm, bands in run.summary.arms.items():
        said = fmean(fmean(listings(run.answers(arm, seed))) for seed in range(5))
        assert bands["false_listings"].mean == pytest.approx(said)
