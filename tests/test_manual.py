import re

import pytest

from support.manual import follow
from support.shared import ROOT
from support.workspace import Workspace

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def newcomer(tmp_path):
    return Workspace(tmp_path)


def test_run_your_own_arena(newcomer):
    printed = follow("docs/campaigns.md", newcomer)
    assert re.search(r"no_op +4 +0\.500", printed)
    assert re.search(r"reformulate +4 +1\.000 +\+0\.500", printed)


def test_approve_a_gate(newcomer):
    assert "is closed: 6 planned, 6 completed" in follow("docs/gates.md", newcomer)
    assert newcomer.ok("audit")["holders"]["compliance"] == ["approver"]


def test_audit_someone_elses_archive(newcomer):
    assert "A kept seal shows" in follow("docs/trust.md", newcomer)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = {
        (page, (page.parent / target).resolve())
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    }
    assert [(page.name, target.name) for page, target in links if not target.exists()] == []
    listed = {target for page, target in links if page.name == "README.md"}
    assert [page.name for page in PAGES[1:] if page not in listed] == []
