"""The real command, in a real browser."""

import json
import shutil
import signal
import subprocess
import sys
from urllib.parse import urlencode

import psutil
import pytest
from playwright.sync_api import expect

from simulations.store.heartbeat import Heartbeat
from tests.support import running
from tests.viewing import HOSTILE

EPISODE = "in=runs/warrants&arm=warrants&seed=1"
DECISION = "decision?in=runs/model&arm=main&seed=1&seat=sellers-1&number=2"
MODELS_ORDER = "order?in=runs/model&arm=main&seed=1&order=1"
PAGES = [
    "",
    f"compare?{urlencode({'first': 'runs/warrants', 'second': 'runs/paid & más #2'})}",
    *(f"folder?in={name}" for name in ("runs/warrants", "audits/beta", "audits/bounty")),
    *(f"{view}?{EPISODE}" for view in ("arm", "episode", "table")),
    *(f"{view}?{EPISODE}&{which}" for view, which in (("round", "round=2"), ("agent", "seat=sybil-1"))),
    f"transaction?{EPISODE}&block=1",
    "decisions?in=runs/model",
    DECISION,
    MODELS_ORDER,
    "attack?in=audits/beta",
    "violation?in=audits/bounty&number=1",
]


@pytest.fixture(scope="module")
def viewer(shelf, tmp_path_factory):
    folder = shutil.copytree(shelf, tmp_path_factory.mktemp("served") / "shelf")
    command = [sys.executable, "-m", "simulations.cli", "view", folder, "--port", 0, "--json"]
    with running(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.url, process.folder = json.loads(process.stdout.readline())["url"], folder
        yield process
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30) == ("", "") and process.returncode == 0


@pytest.fixture
def page(browser, viewer):
    """It must ask nothing of another server, and report no error."""
    page, faults = browser.new_page(base_url=viewer.url), []
    page.on("request", lambda request: request.url.startswith(viewer.url) or faults.append(request.url))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    expect.set_options(timeout=30_000)
    yield page
    page.close()
    assert not faults


def test_it_listens_on_loopback_alone(viewer):
    listening = [one.laddr.ip for one in psutil.Process(viewer.pid).net_connections() if one.status == "LISTEN"]
    assert listening == ["127.0.0.1"]


def test_clicks_lead_from_a_point_on_a_chart_to_the_events_of_an_order(page):
    page.goto("")
    page.get_by_role("link", name="runs/warrants", exact=True).click()
    page.locator("#fraud-over-time a").filter(has_text="captured, round 1:").locator("path, use").dispatch_event(
        "click"
    )
    page.locator("#behind-that-point tbody a").first.click()
    expect(page.locator("h1")).to_have_text("Round 1")
    order = page.locator("#trades tr.marked [data-column=order] a").first
    number = order.inner_text()
    order.click()
    expect(page.locator("h1")).to_have_text(f"Order {number}: low grade sold as high grade")
    expect(page.locator("#events")).to_contain_text(f"orderId: {number}, resultHash")
    page.locator("#transactions tbody tr").filter(has_text="deliver").get_by_role("link").first.click()
    expect(page.locator("h1")).to_contain_text("calls deliver on WarrantMarket")
    with page.expect_download() as download:
        page.get_by_label("Events as CSV").click()
    assert "Delivered" in download.value.path().read_text()


def test_the_keyboard_alone_follows_a_point_steps_goes_up_and_searches(page):
    page.goto(f"episode?{EPISODE}")
    page.locator("figure").focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("figcaption")).to_contain_text("seed 1, round 2:")
    for key, title in (("Enter", "Round 2"), ("]", "Round 3"), ("[", "Round 2"), ("u", "Seed 1:")):
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.locator("h1")).to_contain_text(title)
    page.goto("decisions?in=runs/model")
    page.keyboard.press("/")
    page.keyboard.type("rather not\n")
    expect(page.locator("#decisions tbody tr")).to_have_count(1)


def test_every_view_fits_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    for address in PAGES:
        assert page.goto(address).ok and page.evaluate("document.documentElement.scrollWidth") <= 340, address


def test_a_models_words_stay_text_even_with_no_content_policy(browser, viewer):
    page = browser.new_page(base_url=viewer.url, bypass_csp=True)
    for address in (
        "decisions?in=runs/model",
        MODELS_ORDER,
        f"table?in=runs/model&arm=main&seed=1&name=notes&q={HOSTILE[:30]}",
    ):
        page.goto(address)
        assert HOSTILE.replace("\u202e", r"\u202e") in page.inner_text("main")
        assert page.title() != "owned" and page.locator("main :is(script, img)").count() == 0


def test_a_stored_report_runs_no_script(page, viewer):
    (viewer.folder / "audits/beta/report.html").write_text(
        "<h1>safe</h1><script>document.body.append('owned')</script>"
    )
    page.goto("file?in=audits/beta&name=report.html")
    assert page.inner_text("body") == "safe"


def test_another_sites_page_can_neither_read_nor_frame_it(browser, viewer, website):
    address = f"{viewer.url}folder?in=runs/warrants"
    site = website({"/": f'<!doctype html><iframe src="{address}"></iframe><a href="{address}">go</a>'.encode()})
    page = browser.new_page()
    page.goto(site.url)
    assert page.evaluate("url => fetch(url).then(() => 'read', () => 'refused')", address) == "refused"
    assert "fraud" not in page.frames[1].content()
    page.get_by_text("go").click()
    page.get_by_text("Open it from here").click()
    expect(page.locator("h1")).to_contain_text("fraud")


def test_the_list_follows_a_runs_progress_and_leaves_a_half_typed_search_alone(page, viewer):
    heartbeat, row = Heartbeat(viewer.folder / "runs/model"), page.locator("tr").filter(has_text="runs/model")
    page.goto("")
    page.get_by_role("searchbox").fill("half typed")
    heartbeat.done = 0.4
    with heartbeat.beating():
        expect(row.locator("progress")).to_have_attribute("value", "0.4")
    expect(row).to_contain_text("finished")
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("half typed")
