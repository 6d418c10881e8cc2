"""Tags and the formulas that need them, before a forger and before release 0.1.0."""

import pytest

from support.forger import Forger
from support.workspace import Workspace

TABLE = "id,subject,score\n1,law,1\n2,law,1\n3,art,0\n"


@pytest.fixture
def grouped(space):
    (space.folder / "t.csv").write_text(TABLE)
    space.ok("import", "t.csv", "--group-column", "subject")
    return space


@pytest.mark.parametrize(
    ("rule", "forge"),
    [
        ("run.tag", lambda f: f.repeat(f.find("run.tagged"))),
        ("run.tag", lambda f: f.find("run.tagged").data["tags"].update({"9": "law"})),
        ("run.figure", lambda f: f.find("run.tagged").data["tags"].update({"2": "art"})),
        ("run.figure", lambda f: f.drop(f.find("run.tagged"))),
    ],
)
def test_a_forged_tag_breaks_a_rule(grouped, rule, forge):
    forger = Forger(grouped)
    assert rule not in forger.rules()
    forge(forger)
    assert rule in forger.rules()


def test_the_first_release_finds_them_inconclusive(grouped, first_release):
    assert first_release.audit(grouped, code=3)["verdict"] == "inconclusive"


def test_what_the_first_release_imported_is_recognised_and_it_reads_a_plain_import(
    tmp_path, first_release
):
    space = Workspace(tmp_path)
    first_release.ok(space, "init")
    (space.folder / "t.csv").write_text(TABLE)
    first_release.ok(space, "import", "t.csv")
    assert not space.ok("import", "t.csv")["new"]
    assert space.ok("import", "t.csv", "--pass-mark", "1")["new"]
    assert first_release.ok(space, "audit")["verdict"] == "passed"
