"""The pages in a real browser: the system's Chromium, driven by Playwright."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support import run

from .reading import IMAGE, SCRIPT, applicants


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        lacking = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        lacking("Chromium is not installed (on Debian: apt-get install chromium).")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(params=["report", "audit"])
def file(request, tmp_path):
    if request.param == "report":
        return request.getfixturevalue("tuned").report
    frame = applicants().drop(columns=IMAGE).rename(columns={"origin": IMAGE})
    frame.assign(given=frame["income"] > 40_000).to_csv(tmp_path / "<b>.csv", index=False)
    ran = run(
        *("audit", tmp_path / "<b>.csv", "--decision", "given", "--favourable", "true"),
        *("--sensitive", "sex", "--sensitive", IMAGE, "--out", tmp_path / "audit.html"),
        *("--target", "repaid", "--target-favourable", "good"),
        *("--limit", "equalized_odds_difference<=0.1"),
    )
    assert ran.status == 5, ran.stderr
    return tmp_path / "audit.html"


def test_a_page_is_quiet_offline_and_keeps_names_as_text(browser, file):
    # The page's own policy is set aside, so that it cannot hide a fault in the escaping.
    page = browser.new_page(offline=True, bypass_csp=True)
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())

    assert problems == []
    assert requests == [file.as_uri()]
    assert page.locator("script, img").count() == 0
    assert SCRIPT in page.locator("tbody th").all_inner_texts()
    for name in (IMAGE, "Female & Black", "=1+1", "{{ 6 * 7 }}"):
        assert name in page.inner_text("main")
    for link in page.locator("a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_reports_own_policy_blocks_nothing_that_it_needs(browser, tuned):
    page, problems = browser.new_page(offline=True), []
    page.on("console", lambda message: problems.append(message.text))
    page.goto(tuned.report.as_uri())

    assert problems == []
    assert page.locator(".star").first.is_visible()
