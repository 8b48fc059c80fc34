"""The pages in a real browser: the system's Chromium, driven by Playwright."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from fairops.fairness.groups import Groups
from fairops.fairness.rates import NO_OUTCOME
from fairops.report.links import for_mlflow
from tests.support import run

from .reading import IMAGE, SCRIPT, applicants, regrouped, report_of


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


def unfold(page):
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")


def beyond_a_phone(page):
    """The text of what would be cut off, or need scrolling to, at 390 px."""
    page.set_viewport_size({"width": 390, "height": 800})
    return page.locator("td, th, p, dd, text, img").evaluate_all(
        """found => found.filter(each => {
            const box = each.getBoundingClientRect();
            return box.width && (box.left < 0 || box.right > 390);
        }).map(each => each.textContent)"""
    )


def test_a_page_is_quiet_offline_and_keeps_names_as_text(browser, file):
    # The page's own policy is set aside, so that it cannot hide a fault in the escaping.
    page = browser.new_page(offline=True, bypass_csp=True)
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    unfold(page)

    assert problems == []
    assert requests == [file.as_uri()]
    assert page.locator("script, img:not(.front)").count() == 0
    assert SCRIPT in page.locator("tbody th").all_inner_texts()
    for name in (IMAGE, "Female & Black", "=1+1", "{{ 6 * 7 }}"):
        assert name in page.inner_text("main")
    for link in page.locator("a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    assert beyond_a_phone(page) == []


def test_the_reports_own_policy_blocks_nothing_that_it_needs(browser, tuned):
    page, problems = browser.new_page(offline=True), []
    page.on("console", lambda message: problems.append(message.text))
    page.goto(tuned.report.as_uri())

    assert problems == []
    assert page.locator("img.front").evaluate("picture => picture.naturalWidth") > 0


def test_the_appendix_is_folded_on_a_screen_and_whole_in_print(browser, tuned):
    page = browser.new_page(offline=True, viewport={"width": 688, "height": 1000})
    page.goto(tuned.report.as_uri())
    assert not page.locator("img.front").is_visible()
    page.click("#search summary")
    assert page.locator("img.front").is_visible()

    page.click("#search summary")
    page.emulate_media(media="print")
    assert all(each.is_visible() for each in page.locator(".folded").all())
    # An A4 page has 688 by 1,009 px inside its margins.
    signature = page.locator(".sign").bounding_box()
    assert signature["y"] + signature["height"] < 1009


def test_a_phone_shows_the_limit_the_model_and_the_failure_among_long_names(browser, tuned):
    names = tuple(f"Native_Hawaiian_or_Other_Pacific_Islander_alone_{n}" for n in range(18))
    codes = np.arange(len(tuned.findings.held_out.rows))[:, None] % 18
    page = browser.new_page(offline=True)
    page.set_content(report_of(regrouped(tuned, Groups(codes, ("race",), (names,)))))
    unfold(page)

    assert beyond_a_phone(page) == []
    assert set(names) <= set(page.locator("tbody th").all_inner_texts())
    for part in (".gauge circle.after", ".gauge text:has-text('Limit')", ".limit .status"):
        assert page.locator(part).first.is_visible()


def test_every_plot_of_a_rate_is_wide_enough_to_read_on_a4(browser, file):
    page = browser.new_page(offline=True, viewport={"width": 688, "height": 1000})
    page.goto(file.as_uri())
    page.emulate_media(media="print")
    plots = page.locator("thead .strip svg, .chart svg").all()

    assert len(plots) > 3
    assert min(plot.bounding_box()["width"] for plot in plots) > 30 * 96 / 25.4  # 30 mm


def test_a_phone_shows_each_stratum_at_worst(browser, tuned):
    groups = tuned.findings.held_out.rows.groups
    groups = replace(groups, strata=np.arange(len(groups)) % 2, stratum_names=("care", "sales"))
    outcome = regrouped(tuned, groups, within="job")
    page = browser.new_page(offline=True)
    page.set_content(report_of(outcome))

    assert beyond_a_phone(page) == []
    shown = page.inner_text("#parts table")
    assert "At worst" in shown
    for part in outcome.findings.certificate.evidence[0].parts:
        assert f"{100 * part.bound:.1f}" in shown


def test_a_phone_shows_the_ranges_that_unknown_outcomes_leave(browser, tuned):
    held = tuned.findings.held_out
    outcomes = np.where(np.arange(len(held.rows)) % 3, held.rows.outcomes, NO_OUTCOME)
    held = replace(held, rows=replace(held.rows, outcomes=outcomes))
    outcome = replace(tuned, findings=replace(tuned.findings, held_out=held))
    page = browser.new_page(offline=True)
    page.set_content(report_of(regrouped(outcome, held.rows.groups)))

    assert "% to " in page.inner_text("#groups")
    assert beyond_a_phone(page) == []


def test_section_links_work_in_a_frame_like_mlflows(browser, tuned):
    def scrolled(html):
        page = browser.new_page()
        page.goto(tuned.report.parent.as_uri())
        page.set_content('<iframe sandbox="allow-scripts" width="900" height="500"></iframe>')
        page.locator("iframe").evaluate(
            "(it, html) => it.src = URL.createObjectURL(new Blob([html], {type: 'text/html'}))",
            html,
        )
        frame = page.frame_locator("iframe")
        frame.locator("a[href='#gates']").click()
        return frame.locator("#gates").evaluate("gates => gates.getBoundingClientRect().top")

    assert 0 <= round(scrolled(for_mlflow(tuned.report.read_text()))) < 500
    assert scrolled(tuned.report.read_text()) > 500
