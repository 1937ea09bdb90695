"""The report, in a real browser."""

import re

from simulations.config.scenario import load_scenario
from simulations.execution.runner import run

HOSTILE = '</blockquote><script>document.title="owned"</script><img src="x.png" onerror="alert(1)"> {{ 7*7 }} $x^2$'


def visit(browser, folder, width=1200):
    """The page's own policy is set aside, so that it cannot hide a request or a script."""
    page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, bypass_csp=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(folder.report_file.as_uri())
    assert requests == [folder.report_file.as_uri()]
    return page


def test_the_report_opens_with_the_finding_and_then_shows_charts_and_disputes(browser, finished_run):
    page, arms = visit(browser, finished_run), finished_run.summary()["arms"]
    before, after = (
        "{mean:.1%} ({0:.1f} to {1:.1f})".format(100 * rate["low"], 100 * rate["high"], **rate)
        for rate in (arms["ratings"]["fraud_rate"], arms["warrants"]["fraud_rate"])
    )
    assert f"warrants changed fraud from {before} to {after} and welfare" in page.inner_text("h1")
    assert page.locator("figure h3").all_inner_texts() == [
        "Fraud over time",
        "Welfare over time",
        "Profit by policy",
        "Score against true honesty",
        "Fraud by arm",
        "Differences in fraud",
        "Welfare per round by arm",
        "Differences in welfare per round",
    ]
    assert all(chart.bounding_box()["height"] > 200 for chart in page.locator("figure svg").all())
    links = [link.get_attribute("href") for link in page.locator("a").all()]
    assert len(links) > 16 and all((finished_run.path / link).is_file() for link in links)
    calls = ["list", "buy", "deliver", "challenge", "validationRequest", "bind", "validationResponse", "settle"]
    assert page.locator("article").first.locator("code").all_inner_texts() == calls
    for folded in page.locator("article summary").all()[1:]:
        folded.click()
    assert "My own validator will judge" in page.inner_text("body")
    assert not re.search(r"\b(None|nan)\b", page.inner_text("body").replace("\nNone", ""))


def test_the_report_fits_a_phone(browser, finished_run):
    assert visit(browser, finished_run, 390).evaluate("document.documentElement.scrollWidth") == 390


def test_many_comparisons_all_show_without_scrolling(browser, tmp_path):
    folder = run(load_scenario("asset-market", ["seeds=2", "market.rounds=3"]), tmp_path, workers=1)
    page, pairs = visit(browser, folder), folder.manifest.scenario.compare
    page.get_by_text("The other metrics").click()
    assert len(pairs) > 5 and page.locator(".down").first.locator("td", has_text="against").count() == len(pairs)
    assert page.locator("details[open] tbody:empty, details[open] tbody:not(:has(tr))").count() == 0
    assert page.locator(".scroll").evaluate_all("boxes => boxes.every(box => box.scrollWidth <= box.clientWidth)")


def test_others_text_stays_text(browser, tmp_path):
    changes = ["seeds=1", "market.rounds=2", f"description='{HOSTILE}'", f"arms.c60.description='{HOSTILE}'"]
    plan = f"{{quality = 'low', warrant = true, reason = '{HOSTILE}'}}"
    changes += ["agents.learners.policy=tests.marketplace.services.policies:Fixed", f"agents.learners.plan={plan}"]
    page = visit(browser, run(load_scenario("deterrence", changes), tmp_path, workers=1))
    assert page.locator("script, img").count() == 0
    assert HOSTILE in page.locator("blockquote").all_inner_texts()
    assert HOSTILE in page.inner_text("header")
