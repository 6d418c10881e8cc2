"""``evalledger report --site``: what the files hold, and what they leave out."""

import posixpath
import re
import shlex
from html import unescape

import pytest

from evalledger.projections.site import contents, task_folder, task_pages
from evalledger.tools.web.viewer import folder
from support.campaigns import write_campaign
from support.excerpts import decoded_text
from support.forger import Forger
from support.sites import BAD_REPLY, ERASED, QUESTION, Markup, files_of
from support.systems import write_comparison
from support.workspace import Workspace

USERS_TEXT = (QUESTION, BAD_REPLY, "Count to 1.", "early answers", "e.test/p.png")


@pytest.fixture(scope="module")
def pages(browsed):
    return files_of(browsed.folder / "site")


def held(pages, texts):
    return [text for text in texts if any(text in page for page in pages.values())]


def broken_links(site):
    marked = {path: Markup(text) for path, text in files_of(site).items()}
    for path, markup in marked.items():
        for address in markup.addresses - {"#closed"}:
            file, _, place = address.partition("#")
            target = posixpath.normpath(posixpath.join(path, "..", file)) if file else path
            if not (site / target).is_file() or (place and place not in marked[target].ids):
                yield path, address


def test_every_link_leads_to_a_file_of_the_site(browsed):
    assert list(broken_links(browsed.folder / "site")) == []


def test_every_page_says_what_was_verified_and_holds_only_our_markup(browsed, pages):
    audit = browsed.ok("audit")
    for path, text in pages.items():
        assert f"seal of size {audit['size']}, root {audit['root'][:12]}" in text, path
        assert "Passed: " in text and "default-src &#39;none&#39;" in text, path
        markup = Markup(text)
        assert [tag for tag in markup.tags if tag in ("script", "img", "style")] == ["script"], path
        assert not [name for name in markup.attributes if name.startswith(("on", "style"))], path


def test_users_text_is_there_only_on_request(browsed, pages, tmp_path):
    assert held(pages, USERS_TEXT) == list(USERS_TEXT)
    assert browsed.ok("report", "--site", tmp_path / "bare")["site"]["text"] is False
    bare = files_of(tmp_path / "bare")
    assert bare.keys() == pages.keys() and held(bare, USERS_TEXT) == []
    task = bare[f"work/{browsed.quiz}/tasks/1.html"]
    assert "The text is left out" in task and "did worse than the baseline" in task


def test_erased_text_is_shown_as_such(browsed, pages):
    assert held(pages, [ERASED]) == []
    assert re.search(
        r"The text was erased at event \d+", pages[f"work/{browsed.sums}/tasks/0.html"]
    )


def test_lineage_and_events_are_sentences(browsed, pages):
    for event in browsed.ok("log", "--type", "campaign.closed"):
        lineage = pages[f"work/{event['stream'].partition('/')[2]}/lineage.html"]
        for page in (lineage, pages[f"events/{event['index'] // 100}.html"]):
            assert event["summary"] in unescape(page) and event["id"] in page


def test_work_that_fails_its_audit_has_no_figure_and_no_task(browsed, pages, tmp_path):
    forger = Forger(browsed)
    forger.find("pair.recorded").data["pair"]["treatment"]["usage"]["cost_usd"] = 0.8125
    forger.drop(forger.find("checkpoint.built"))
    options = ["--ledger", forger.write(tmp_path / "forged"), "--with-text"]
    browsed.ok("report", "--site", tmp_path / "site", *options, code=1)
    forged, figures = files_of(tmp_path / "site"), ["+0.500", "Count to 1.", "valid_success"]
    assert held(pages, figures) == figures and held(forged, [*figures, "0.8125"]) == []
    assert all("Failed: do not rely" in page for page in forged.values())
    assert "figures withheld" in forged["index.html"]
    report = f"work/{browsed.quiz}/index.html"
    assert "The first reason, at event" in forged[report]
    assert "The first reason" not in pages[report]
    assert not [path for path in forged if path.startswith(f"work/{browsed.sums}/tasks/")]
    assert BAD_REPLY in forged[f"work/{browsed.quiz}/tasks/1.html"]
    assert list(broken_links(tmp_path / "site")) == []


def test_the_site_of_one_subject_has_its_excerpt_and_the_command_that_checks_it(browsed, tmp_path):
    owner, reader = browsed.copy(tmp_path / "owner"), Workspace(tmp_path / "reader")
    site = reader.folder / "site"
    owner.ok("report", "quiz", "--site", site, code=4)
    pages = {**files_of(site), "excerpt": decoded_text(site / "excerpt.zip")}
    assert held(pages, [browsed.quiz, browsed.sums, *browsed.runs, *USERS_TEXT]) == [browsed.quiz]
    assert list(broken_links(site)) == []
    command = re.search(r"<pre>evalledger (.*?)</pre>", pages["index.html"])[1]
    (site / "excerpt.zip").rename(reader.folder / "excerpt.zip")
    assert browsed.fingerprint in command
    assert "Passed: " in reader.run(*shlex.split(command)).out


def test_no_excerpt_is_signed_for_a_campaign_that_was_not_named(browsed, tmp_path):
    space = browsed.copy(tmp_path)
    newest = write_campaign(space, tasks=1).ok("run")["id"]
    assert space.ok("report", "sums")["id"] == newest
    assert newest in space.ok("report", "sums", "--site", "one", code=2)["error"]
    assert space.ok("log", "--type", "excerpt.issued") == []


def test_an_excerpts_text_is_not_published_unasked(browsed, tmp_path):
    space = browsed.copy(tmp_path)
    space.ok("export", "sums.zip", "--only", "sums")
    command = ["report", "sums", "--ledger", "sums.zip", "--site", "one"]
    assert "holds users' text" in space.ok(*command, code=2)["error"]
    assert not list(space.folder.glob("*one*"))
    space.ok(*command, "--with-text")
    assert (tmp_path / "one/excerpt.zip").read_bytes() == (tmp_path / "sums.zip").read_bytes()
    assert held(files_of(tmp_path / "one"), ["Count to 1."])


def test_a_large_site_keeps_the_harms_and_says_what_it_leaves_out(browsed, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MOST_TASK_PAGES", 2)
    for module in (task_folder, task_pages):
        monkeypatch.setattr(module, "ROWS_ON_A_PAGE", 1)
    browsed.ok("report", "--site", tmp_path / "site")
    quiz = files_of(tmp_path / "site/work" / browsed.quiz)
    assert {path for path in quiz if "tasks/" in path} == {"tasks/1.html", "tasks/2.html"}
    assert "leaves out 2 more tasks" in quiz["lists/all-1.html"]
    assert list(broken_links(tmp_path / "site")) == []


def test_a_site_replaces_only_a_site_and_never_by_half(space, monkeypatch):
    site = space.folder / "site"
    run = ["report", "--site", "site"]
    space.ok(*run)
    space.ok("key", "grant", "approver")
    before = files_of(site)
    (site / "CNAME").write_text("mine")
    assert "holds CNAME" in space.ok(*run, code=2)["error"]
    (site / "CNAME").unlink()

    def until_the_disk_is_full(self):
        yield "index.html", "half"
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(folder.Site, "files", until_the_disk_is_full)
        assert "No space left" in space.run(*run).err
    assert files_of(site) == before and [each.name for each in space.folder.glob("*site*")] == [
        "site"
    ]
    space.ok(*run)
    assert files_of(site) != before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--site", "."], "the folder that you are in"),
        (["--site", "evalledger.db"], "is a file"),
        (["--site", "new", "--at", 5], "leave out --at"),
        (["--site", "new", "-o", "new/report.md"], "inside the site"),
        (["--with-text", "-o", "report.md"], "add --site DIR or -o FILE.html"),
    ],
)
def test_options_that_make_no_site_are_refused(browsed, options, message):
    assert message in browsed.ok("report", *options, code=2)["error"]
    assert not (browsed.folder / "new").exists()


def test_one_systems_tasks_are_in_counting_order_and_its_trials_can_disagree(space):
    write_comparison(space, tasks=11, solve="if n == 2: n += trial", keys="trials = 2", criteria="")
    for name, old, new in (
        ("quiz.py", "{n:02}", "{n}"),
        ("campaign.toml", '[[systems]]\nname = "old"\n', ""),
    ):
        path = space.folder / name
        path.write_text(path.read_text().replace(old, new))
    lists = f"work/{space.ok('run')['id']}/lists"
    space.ok("report", "--site", "site")
    pages = files_of(space.folder / "site")
    every, disagreeing = (
        re.findall(r">(t\d+)</a>", pages[f"{lists}/{key}-0.html"]) for key in ("all", "disagree")
    )
    assert every == [f"t{n}" for n in range(11)]
    assert disagreeing == ["t2"]
