"""The commands, the two guides and the demo."""

import json
import re
import shlex

import pytest

from evalledger.ledger.format.leaf import Leaf
from evalledger.ledger.rules.erasures import AttachmentErased
from evalledger.tools.example.demo.exploration import tune_memory
from evalledger.tools.example.demo.stage import Stage
from support.explorations import findings
from support.forger import Forger
from support.manual import EXAMPLES
from support.shared import ROOT, data
from support.tamper import edit_body
from support.workspace import Workspace


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


FILE = blocks("explorations.md", "toml")[0]


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    """A workspace in which the commands of the guide have been run."""
    space = Workspace(tmp_path_factory.mktemp("guided"))
    (space.folder / "exploration.toml").write_text(FILE)
    for block in blocks("explorations.md", "sh"):
        for line in block.splitlines():
            result = space.run(*shlex.split(line)[1:])
            assert result.code == 0, (line, result)
    return space


def live_id(space):
    return next(each["id"] for each in space.ok("list") if each["status"] == "frozen")


def test_running_a_finished_exploration_again_writes_nothing(guided):
    size = guided.ok("audit")["size"]
    again = guided.ok("explore", "exploration.toml")
    assert (again["status"], again["new_steps"]) == ("frozen", 0)
    assert " means " in again["memory"]
    assert guided.ok("audit")["size"] == size


def test_no_figure_or_memory_is_printed_from_a_ledger_that_fails_the_audit(guided, tmp_path):
    space = guided.copy(tmp_path / "edited")
    with space.auditing() as audited:
        [imported] = (e.index for e in audited.events() if e.fact.TYPE == "exploration.imported")
    edit_body(space.ledger, imported, lambda body: body["data"].update(stage="broad"))
    result = space.run("explore", "exploration.toml", "--json")
    assert (result.code, result.json["memory"]) == (1, None)
    assert "attempts" not in result.json
    assert "event.signature" in result.err


def test_an_export_comes_back_with_the_same_figures(guided):
    live, imported = (guided.ok("report", each["id"]) for each in guided.ok("list"))
    assert (live["imported"], imported["imported"]) == (False, True)
    for name in ("budgets", "lineage", "frozen_memory"):
        assert live[name] == imported[name]
    assert [each["rule"] for each in imported["findings"]] == ["exploration.imported"]
    assert guided.ok("check", "case.json")["findings"] == []


def test_a_receipt_of_the_freeze_holds_every_roles_word(guided):
    guided.ok("receipt", f"exploration/{live_id(guided)}", "-o", "receipt.json")
    assert guided.ok("verify", "receipt.json")["verdict"] == "passed"
    entries = json.loads((guided.folder / "receipt.json").read_bytes())["entries"]
    held = {Leaf.parse(entry["leaf"].encode()).id for entry in entries}
    with guided.auditing() as audited:
        signed = {event.id for event in audited.events(f"exploration/{live_id(guided)}/")}
    assert len(signed) == 10
    assert signed <= held


def test_erasing_every_text_leaves_the_figures(guided, tmp_path):
    space = guided.copy(tmp_path / "erased")
    forger, name = Forger(space), live_id(space)
    texts = [n for event in forger.events for n in event.attachments.values() if "hmac" in n]
    for text in texts:
        forger.add("notices", AttachmentErased(attachment=text, reason="asked"))
        del forger.files[text]
    report = space.ok("report", name, "--ledger", forger.write(tmp_path / "archive"))
    assert report["attempts"] == space.ok("report", name)["attempts"]
    assert len(texts) > 10


def test_the_python_example_runs(space):
    with space.entered():
        exec((EXAMPLES / "notes.py").read_text("utf-8"), {"__name__": "__main__"})
    assert [each["status"] for each in space.ok("list")] == ["frozen"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("tokens = 20000", "token = 20000", "did you mean tokens?"),
        ("tokens = 20000", "tokens = 0", "budget.tokens must be a whole number from 1"),
        ("rounds = 8", "rounds = 65", "budget.rounds must be a whole number from 1 to 64"),
        ("rounds = 8", "rounds = 2", "leaves none for the deep stage"),
        ('"batch-2"', '"Batch 2"', "'Batch 2' is not an id"),
        ('"right"', '"left"', "left is listed twice"),
        ("broad_rounds = 1", "memory = 2027-01-05", "memory is not finite JSON"),
        ("example:grade", "example:grate", "cannot load"),
        ("example:grade", "example", "write it as module:function"),
        ("example:grade", "example.py:grade", "write it as module:function"),
        ("example:grade", "example:BATCH", "is not a function"),
        ("[grader]", '[grader]\ncommand = ["x"]', "either a handler or a command"),
        ("[budget]", "[budget", "not valid TOML"),
    ],
)
def test_a_bad_file_is_explained_and_nothing_is_written(guided, old, new, words):
    (guided.folder / "bad.toml").write_text(FILE.replace(old, new))
    before = guided.ledger.read_bytes()
    result = guided.run("explore", "bad.toml")
    assert result.code == 2
    assert "bad.toml" in result.err
    assert words in result.err
    assert guided.ledger.read_bytes() == before


def test_windows_line_ends_and_a_bare_dotted_tool_name_give_the_same_exploration(guided):
    text = FILE.replace('"helpdesk.work"', "helpdesk.work").replace("\n", "\r\n")
    (guided.folder / "windows.toml").write_bytes(text.encode("utf-8-sig"))
    assert guided.ok("explore", "windows.toml")["id"] == live_id(guided)


def test_the_demo_really_improves_the_memory(space):
    with space.writing() as writer:
        lines = tune_memory(Stage(str(space.ledger), space.home, writer, space.folder, 1))
    before, after = map(float, re.findall(r"([0-9.]+)%", lines[1]))
    assert lines[0].endswith("frozen.")
    assert after > before + 10
    assert findings(space) == []


@pytest.mark.parametrize(
    ("name", "code", "rules"),
    [
        ("valid/empty", 0, set()),
        ("valid/faults", 0, set()),
        ("valid/settlements", 0, set()),
        ("valid/restart-overspend", 0, {"chainlesschain.hidden_overspend"}),
        ("invalid/signed-by-runner", 1, {"chainlesschain.signature"}),
    ],
)
def test_a_case_is_imported_once_if_it_is_valid(space, name, code, rules):
    path = data("chainlesschain", f"{name}.json")
    for command in ("check", "import", "import"):
        result = space.run(command, path, "--json")
        assert (result.code, result.rules) == (code, rules)
    assert len(space.ok("list")) == 1 - code
    if code == 0:
        assert space.ok("report", result.json["id"])["imported"]
        space.ok("exploration", "export", result.json["id"], "-o", "back.json")
        assert json.loads((space.folder / "back.json").read_bytes()) == json.loads(
            path.read_bytes()
        )


def test_a_later_version_is_inconclusive_and_not_imported(space):
    text = data("chainlesschain", "valid", "minimal.json").read_text("utf-8")
    (space.folder / "later.json").write_text(text.replace("bundle/v1", "bundle/v3"))
    assert space.ok("check", "later.json", code=3)["verdict"] == "inconclusive"
    refused = space.run("import", "later.json", "--json")
    assert (refused.code, refused.rules) == (2, {"chainlesschain.unsupported"})
    assert space.ok("list") == []


def test_the_audit_verifies_an_imported_case_again(space):
    space.ok("import", data("chainlesschain", "valid", "minimal.json"))
    forger = Forger(space)
    imported = forger.find("exploration.imported")
    imported.data["stage"] = "broad"
    assert forger.errors() == {"exploration.content"}
    forger.attach(
        imported, "case", data("chainlesschain", "invalid", "score-edited.json").read_bytes()
    )
    assert forger.errors() == {"chainlesschain.receipt_digest"}
