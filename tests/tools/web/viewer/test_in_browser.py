"""The pages in a real browser, both served and from disk."""

import pytest
from playwright.sync_api import expect

from support.browser import offline_page
from support.reports import HOSTILE
from support.sites import BAD_REPLY, GOOD_REPLY, MARKUP, QUESTION, import_run, served
from support.systems import NEW

PATIENCE = {"timeout": 120_000}


@pytest.fixture(scope="module")
def browser():
    with offline_page(loopback=True) as found:
        yield found


@pytest.fixture
def page(browser):
    page, requests, complaints = browser
    page.set_viewport_size({"width": 1200, "height": 800})
    requests.clear()
    complaints.clear()
    yield page
    page.goto("about:blank")
    assert [each for each in requests if not each.startswith(("file:", "http://127.0.0.1:"))] == []
    assert complaints == []


@pytest.fixture(params=["served", "from disk"])
def root(request, browsed, server):
    return server.url if request.param == "served" else (browsed.folder / "site").as_uri()


def follow(page, *links):
    for name in links:
        page.get_by_role("link", name=name).first.click()
        page.wait_for_load_state()


def listed(page):
    return page.locator("tbody tr:visible td:first-child a").all_inner_texts()


def test_from_the_home_page_to_a_harmed_tasks_two_transcripts(browsed, page, root):
    page.goto(f"{root}/index.html")
    follow(page, browsed.quiz, "Tasks", "Harmed")
    assert listed(page) == ["t01"]
    follow(page, "t01")
    assert page.locator(".outcome").inner_text() == f"{NEW} did worse than the baseline."
    old, new = page.locator(".column.baseline"), page.locator(".column.worse")
    for column, reply in ((old, GOOD_REPLY), (new, BAD_REPLY)):
        assert QUESTION in column.locator(".passage.user").inner_text()
        assert column.locator(".passage.call").inner_text() == "calls add\nto: 1"
        assert reply in column.locator(".passage.assistant").inner_text()
    left, right = old.bounding_box(), new.bounding_box()
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]

    # The tool's answer is HTML, scripts and Markdown.
    result = new.locator(".passage.result .said")
    assert result.inner_text() == " ".join(MARKUP)
    assert result.locator("*").count() == 0 and page.title() != "ran"

    new.get_by_role("link", name="event").click()
    event = page.locator("li:target")
    expect(event.locator("pre")).to_be_hidden()
    event.locator("summary").click()
    assert '"accuracy": 0' in event.locator("pre").inner_text()


def test_a_figure_leads_to_its_tasks(browsed, page, root):
    page.goto(f"{root}/index.html")
    follow(page, browsed.sums)
    page.locator(".forest-figure a:visible", has_text="curate").first.click()
    page.locator("aside:target li a").first.click()
    expect(page.locator("h2")).to_have_text("Task t03")
    assert page.locator(".column.worse h4").all_inner_texts() == ["curate"]
    follow(page, "Previous task", "Previous task", "Next harmed task")
    expect(page.locator("h2")).to_have_text("Task t03")


def test_the_policy_stops_a_script_or_a_picture_that_got_into_a_page(page, root, browser):
    page.goto(f"{root}/index.html")
    violated = page.evaluate(
        """() => new Promise((done) => {
            const seen = [];
            addEventListener("securitypolicyviolation", (event) => {
                seen.push(event.effectiveDirective);
                if (new Set(seen).size === 2) done([...new Set(seen)].sort());
            });
            const script = document.createElement("script");
            script.textContent = "document.title = 'ran'";
            document.body.append(script, Object.assign(new Image(), { src: "picture.png" }));
        })"""
    )
    assert violated == ["img-src", "script-src-elem"] and page.title() != "ran"
    page.goto("about:blank")
    browser[2].clear()


def test_the_home_page_searches_filters_and_sorts(browsed, page, server):
    page.goto(server.url)
    early, late = browsed.runs
    assert listed(page) == [browsed.table, late, early, browsed.sums, browsed.quiz]
    page.get_by_label("Search").fill("gpt-5.1")
    assert listed(page) == [browsed.quiz]
    page.get_by_label("Search").fill("")
    page.get_by_label("Criteria and cautions").select_option("not_met")
    assert listed(page) == [browsed.quiz]
    page.get_by_label("Criteria and cautions").select_option("")
    page.get_by_label("kind").select_option(label="run")
    for order in ([early, late, browsed.table], [browsed.table, late, early]):
        page.get_by_role("button", name="Systems and scores").click()
        assert listed(page) == order


def test_tasks_are_filtered_by_disagreement_mishap_and_tag(browsed, page, server):
    page.goto(server.url)
    follow(page, browsed.quiz, "Tasks", "Systems disagree")
    assert listed(page) == ["t00", "t01", "t02"]
    page.locator(".filters dt:text('odd') + dd a").last.click()
    page.wait_for_load_state()
    assert listed(page) == ["t01", "t03"]
    follow(page, "Errors, retries and gaps", "t02")
    failure = page.locator(".finding").inner_text()
    assert "Attempt 1 of old failed" in failure and HOSTILE[3] in failure


def test_a_leaderboard_leads_to_its_runs_side_by_side(browsed, page, server):
    page.goto(server.url)
    follow(page, browsed.runs[0], "Leaderboard")
    assert page.locator(".forest-figure .wide .label").count() == 2
    assert page.locator("td:nth-child(2) a").all_inner_texts() == ["late", "early"]
    assert page.locator(".plot-figure figcaption").inner_text() == "Trend over time"
    follow(page, "Tasks", "Systems disagree")
    assert listed(page) == ["c", "d"]
    page.get_by_role("link", name="c", exact=True).click()
    expect(page.locator(".column")).to_contain_text(["late answers 2", "early answers 2"])


def test_every_kind_of_page_fits_a_phone(browsed, page):
    page.set_viewport_size({"width": 360, "height": 740})
    site = browsed.folder / "site"
    kinds = ["index.html", "audit.html", "events/0.html", "benchmarks/*/index.html"]
    kinds += (f"work/{name}/index.html" for name in (browsed.quiz, browsed.sums, browsed.table))
    kinds += (f"work/{browsed.quiz}/{each}.html" for each in ("lineage", "lists/all-0", "tasks/1"))
    for path in (min(site.glob(kind)) for kind in kinds):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        if path.match("work/*/index.html"):
            expect(page.locator("main .lead").first).to_be_in_viewport(ratio=1)


def test_an_open_page_follows_new_events(browsed, page, tmp_path):
    space = browsed.copy(tmp_path)
    with served(space) as server:
        page.goto(server.url)
        newer = import_run(space, "newer", 5)
        expect(page.get_by_role("link", name=newer)).to_be_visible(**PATIENCE)
        # A reader who is in the middle of something is only told.
        page.get_by_label("Search").fill("newest")
        import_run(space, "newest", 1)
        expect(page.locator("#news a")).to_have_text("Reload", **PATIENCE)
        assert listed(page) == []
        page.goto("about:blank")
