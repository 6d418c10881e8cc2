"""The page in a real browser."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from evalledger.projections.common.links import at
from evalledger.projections.common.pictures import (
    Forest,
    Grid,
    Plot,
    Point,
    Series,
    Square,
    Whisker,
)
from evalledger.projections.common.subjects import Figures
from evalledger.projections.render.charts import draw_chart
from evalledger.projections.render.html import render_html
from evalledger.projections.report.build import build_report
from support.browser import offline_page
from support.reports import HOSTILE


@pytest.fixture(scope="module")
def page():
    with offline_page() as (page, requests, complaints):
        yield page
    assert ([each for each in requests if not each.startswith("file:")], complaints) == ([], [])


@pytest.fixture(scope="module")
def address(reported):
    reported.ok("report", reported.first, "-o", "page.html")
    return (reported.folder / "page.html").as_uri()


def visit(page, address, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page.locator("aside:target")


def page_of(reported, path, *blocks):
    with reported.auditing() as audited:
        report = replace(build_report(audited, reported.second), figures=Figures({}, blocks))
        path.write_text(render_html(report, audited), "utf-8")
    return path.as_uri()


@pytest.mark.parametrize("width", [1100, 360])
def test_a_mark_in_the_forest_plot_leads_to_its_task_and_event(reported, page, address, width):
    panel = visit(page, address, width)
    page.locator(".forest-figure a:visible", has_text="curate").first.click()
    # Of the 11 completed cells one is retracted, and the page leads with the others.
    assert "10 pairs" in panel.inner_text()
    worst = panel.locator("li").first
    assert "t03" in worst.inner_text() and "effect -1" in worst.inner_text()
    event = reported.ok("show", worst.locator("small a").inner_text())
    worst.locator("a").first.click()
    assert "curate did worse than the baseline." in panel.inner_text()
    panel.locator(".column.worse").get_by_role("link").click()
    assert event["id"] in panel.inner_text()
    assert event["data"]["pair"]["treatment_arm_id"] == "curate"
    panel.get_by_text("Close").click()
    assert panel.count() == 0


def test_a_lost_cell_leads_to_its_message_which_stays_text(page, address):
    panel = visit(page, address, 1100)
    page.locator("a.tile.aborted").click()
    assert HOSTILE[3] in panel.locator(".finding").last.inner_text()
    panel.locator(".finding a").last.click()
    assert HOSTILE[3] in panel.locator("h3").inner_text()
    assert page.locator("script, img").count() == 1  # The page's own script.


def test_a_panel_keeps_the_focus_and_escape_gives_it_back(page, address):
    panel = visit(page, address, 1100)
    opener = page.locator("a.tile.aborted")
    opener.press("Enter")
    expect(panel.get_by_text("Close")).to_be_focused()
    for key in ["Tab"] * 6 + ["Shift+Tab"] * 9:
        page.keyboard.press(key)
        assert panel.locator(":focus").count() == 1
    page.keyboard.press("Escape")
    assert panel.count() == 0
    expect(opener).to_be_focused()


def test_on_a_phone_the_result_is_on_the_first_screen(reported, page):
    reported.ok("report", reported.second, "-o", "phone.html")
    visit(page, (reported.folder / "phone.html").as_uri(), 360)
    expect(page.locator("main .lead").first).to_be_in_viewport(ratio=1)


def test_the_whole_ledgers_page_leads_to_each_subject(reported, page):
    reported.ok("report", "-o", "ledger.html")
    panel = visit(page, (reported.folder / "ledger.html").as_uri(), 1100)
    for name in (reported.first, reported.second, reported.imported):
        page.locator("#result table").get_by_role("link", name=name).first.click()
        assert panel.locator("h3").first.inner_text() == name
        page.keyboard.press("Escape")


def test_each_square_of_an_imported_run_opens_its_own_task(reported, page):
    reported.ok("report", reported.imported, "-o", "run.html")
    panel = visit(page, (reported.folder / "run.html").as_uri(), 1100)
    squares = page.locator("a.tile").evaluate_all("all => all.map(each => each.hash)")
    assert len(set(squares)) == 12
    page.locator("a.tile[title^='u3']").click()
    assert panel.locator("h3").inner_text() == "Task u3"


def test_a_page_holds_users_text_only_on_request(reported):
    for options, holds in (((), False), (("--with-text",), True)):
        reported.ok("report", reported.second, "-o", "text.html", *options)
        assert ("Count to 1." in (reported.folder / "text.html").read_text("utf-8")) is holds


def test_the_lead_and_a_finding_lead_to_their_events(page, address):
    panel = visit(page, address, 1100)
    page.locator(".lead a").first.click()
    assert "clarify on sums:test: 10 pairs" in panel.inner_text()
    panel.get_by_text("Close").click()
    page.locator(".finding", has_text="campaign.lost_cells").locator("a").click()
    panel.locator("li a").first.click()
    assert "campaign.closed" in panel.inner_text()


def test_one_lost_cell_among_100_000_can_be_found(reported, page, tmp_path):
    [*_, lost] = reported.ok("log", "--type", "cell.aborted")
    squares = [Square(f"task {n}", "completed", [6 + n % 5]) for n in range(100_000)]
    squares[77_777] = Square("task 77777", "aborted", [lost["index"]])
    address = page_of(reported, tmp_path / "large.html", Grid("Cells", "cell", squares))
    assert (tmp_path / "large.html").stat().st_size < 2_000_000
    panel = visit(page, address, 360)
    page.locator("a.tile.aborted").click()
    assert "task 77777: aborted" in panel.locator("li").first.inner_text()
    panel.locator("li small a").first.click()
    assert lost["id"] in panel.inner_text()


def test_charts_take_any_label_and_any_number(reported, page, tmp_path):
    whiskers = [Whisker(text, 0.0, None, at(0)) for text in HOSTILE]
    plots = [
        Plot(HOSTILE[0], HOSTILE[3], HOSTILE[4], [Series(HOSTILE[0], [Point(x, x, HOSTILE[0])])])
        for x in (0.0, -3.0, 1e-300, 1e308)
    ]
    forest = Forest(HOSTILE[3], HOSTILE[0], whiskers, HOSTILE[4])
    visit(page, page_of(reported, tmp_path / "odd.html", forest, *plots), 360)
    assert page.locator("script, img").count() == 1  # The page's own script.
    assert (
        page.locator(".forest-figure a:visible title").nth(3).text_content().startswith(HOSTILE[3])
    )
    assert page.locator(".plot-figure svg:visible").count() == 3
    assert page.get_by_text("cannot be drawn to scale").count() == 1


def test_a_chart_tells_apart_names_that_differ_only_in_the_middle():
    names = [f"anthropic/claude-{size}-4-20250514" for size in ("opus", "sonnet")]
    rows = [Whisker(name, 0.5, (0.4, 0.6), None, firm=True) for name in names]
    drawn = draw_chart(Forest("Scores", "accuracy", rows, ""), lambda _: None)
    assert re.findall(r'class="label[^>]*>([^<]*)', drawn) == names * 2
