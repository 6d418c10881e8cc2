import json
import re
import shutil
import zipfile

import pytest

from evalledger import __version__
from evalledger.projections.report.event_table import event_table
from evalledger.tools.cli.reference import leaf_commands, reference
from support.excerpts import body_of
from support.manual import blocks, follow
from support.shared import ROOT
from support.workspace import Workspace

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CHANGELOG = ROOT / "CHANGELOG.md"


@pytest.fixture
def newcomer(tmp_path):
    return Workspace(tmp_path)


def test_the_tutorial_from_start_to_end(newcomer, tmp_path_factory):
    _, run, hand_over, review, _ = blocks("README.md", "sh")
    [python], [toml] = blocks("README.md", "python"), blocks("README.md", "toml")
    assert len(python.splitlines()) <= 15 and len(toml.splitlines()) <= 20
    printed = follow("README.md", newcomer, [run, hand_over])
    assert "Met: candidate is at least 10 points better than prod in accuracy." in printed
    assert "Task while of launch-" in printed

    stranger = Workspace(tmp_path_factory.mktemp("stranger"))
    shutil.copy(newcomer.folder / "result.zip", stranger.folder)
    review = review.replace("FINGERPRINT", re.findall(r"[0-9a-f]{64}", printed)[0])
    assert follow("README.md", stranger, [review]).count("Passed: ") == 2
    inflated = stranger.run(*review.splitlines()[0].replace("82.9%", "90%").split()[1:])
    assert inflated.code == 1 and re.search(r"90% +82\.86% +mismatch", inflated.out)

    [first] = newcomer.ok("list")
    quicker = toml.replace("trials = 3", "trials = 1")
    (newcomer.folder / "campaign.toml").write_text(quicker.replace("least = 0.1", "least = 0.05"))
    report = newcomer.run("report", newcomer.ok("run")["id"]).out
    assert first["id"] in report and "The criteria were changed." in report


def test_the_readmes_check_of_a_result_file(newcomer):
    results = {f"repo__repo-{number}": number < 375 for number in range(500)}
    (newcomer.folder / "results.json").write_text(json.dumps(results))
    printed = follow("README.md", newcomer, blocks("README.md", "sh")[-1:])
    assert re.search(r"resolved_rate +75% +75\S* +match", printed)


def test_run_your_own_arena(newcomer):
    printed = follow("docs/campaigns.md", newcomer)
    assert re.search(r"no_op +4 +0\.500", printed)
    assert re.search(r"reformulate +4 +1\.000 +\+0\.500", printed)


def test_approve_a_gate(newcomer):
    assert "is closed: 6 planned, 6 completed" in follow("docs/gates.md", newcomer)
    assert newcomer.ok("audit")["holders"]["compliance"] == ["approver"]


def test_a_stranger_audits_an_archive_against_a_kept_seal(space):
    space.ok("seal", "-o", "kept.seal")
    space.ok("export", "results.zip")
    space.env["EVALLEDGER_HOME"] = str(space.folder / "elsewhere")
    audit = space.run("audit", "results.zip", "--trust", space.fingerprint, "--since", "kept.seal")
    assert audit.code == 0 and "A kept seal shows" in audit.out


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text("utf-8") == reference(), "run: make docs"


def test_the_event_reference_is_current():
    assert (ROOT / "docs/events.md").read_text("utf-8") == event_table(), "run: make docs"


def test_the_event_reference_has_every_field_that_a_release_stored():
    page = (ROOT / "docs/events.md").read_text("utf-8")
    sections = re.findall(r"(?ms)^### `(\S+)`(?:, schema (\d+))?$(.*?)(?=^#)", page)
    listed = {
        (name, int(schema or 1)): set(re.findall(r"(?m)^- `(\w+)`", text))
        for name, schema, text in sections
    }
    stored = set()
    for archive in (ROOT / "tests/released").glob("*/**/*.zip"):
        with zipfile.ZipFile(archive) as files:
            if "events.jsonl" not in files.namelist():
                continue
            for body in map(body_of, files.read("events.jsonl").splitlines()):
                stored.add((body["type"], body["schema"]))
                assert body["data"].keys() <= listed[body["type"], body["schema"]]
    assert stored == listed.keys()


def test_every_command_has_an_example_and_takes_json():
    for name, command in leaf_commands():
        assert "evalledger " in command.help.partition("Example")[2], name
        assert any("--json" in each.opts for each in command.params), name


def prose(page):
    return re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text("utf-8"))


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = {
        (page, (page.parent / target).resolve())
        for page in (*PAGES, CHANGELOG)
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose(page))
    }
    assert [(page.name, target.name) for page, target in links if not target.exists()] == []
    listed = {target for page, target in links if page.name == "README.md"}
    assert [page.name for page in PAGES[1:] if page not in listed] == []


def headings(page):
    """Return the fragments by which GitHub links to a page's headings."""
    text = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    titles = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_to_a_section_finds_it():
    links = [
        (page, target or page.name, section)
        for page in (*PAGES, CHANGELOG)
        for target, section in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", prose(page))
    ]
    assert links
    assert [each for each in links if each[2] not in headings(each[0].parent / each[1])] == []


def test_the_changelog_has_this_version_unless_it_is_in_development():
    assert ".dev" in __version__ or f"\n## {__version__}\n" in CHANGELOG.read_text("utf-8")


def test_every_page_that_the_source_names_exists():
    named = {
        name
        for layer in ("ledger", "domain", "projections", "tools")
        for source in (ROOT / layer).rglob("*.py")
        for name in re.findall(r"docs/[\w-]+\.md", source.read_text("utf-8"))
    }
    assert named and [name for name in named if not (ROOT / name).exists()] == []
