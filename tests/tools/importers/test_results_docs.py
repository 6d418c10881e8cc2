"""The examples in the pages on results, live runs and the real model."""

import re
import shlex
import shutil
from doctest import ELLIPSIS, OutputChecker
from types import SimpleNamespace

from evalledger.tools.example.lookup import Lookup
from evalledger.tools.importers import registry
from support.shared import ROOT, data
from support.workspace import Workspace


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def test_the_commands_print_what_the_page_shows(tmp_path):
    space = Workspace(tmp_path)
    shutil.copy(data("evals", "swe-bench", "pro-claude-4-sonnet.json"), tmp_path)
    (tmp_path / "scores.csv").write_text(blocks("results.md", "csv")[0])
    examples = "".join(blocks("results.md", "console")).split("$ evalledger ")[1:]
    assert len(examples) == 5
    for command, shown in (example.split("\n", 1) for example in examples):
        result = space.run(*shlex.split(command))
        assert result.code != 2 and OutputChecker().check_output(shown, result.out, ELLIPSIS), (
            result
        )


def test_the_added_format_is_checked_and_imported(space, monkeypatch):
    exec(blocks("results.md", "python")[0], module := {})
    point = SimpleNamespace(name="quiz", value="quiz:FORMAT", load=lambda: module["FORMAT"])
    monkeypatch.setattr(registry, "entry_points", lambda group: [point])
    monkeypatch.setattr(registry, "installed_formats", registry.installed_formats.__wrapped__)
    (space.folder / "quiz.json").write_text('{"quiz_marks": {"a": 10, "b": 5}}')
    imported = space.ok("import", "quiz.json", "--claim", "grade=75%")
    assert (imported["format"], imported["metrics"][0]["status"]) == ("quiz", "match")


def test_the_live_example_records_its_run(space, capsys):
    with space.entered():
        exec(blocks("live.md", "python")[0], {})
    [metric] = space.ok("report", capsys.readouterr().out.strip())["metrics"]
    assert (metric["recomputed"], metric["scored"], metric["errored"]) == (1.0, 2, 1)


def test_the_model_campaign_runs_with_a_stand_in_that_reads_only_the_first_line(space, monkeypatch):
    monkeypatch.setattr(Lookup, "reply", lambda self, model, prompt: prompt.splitlines()[0])
    campaign = blocks("real-model.md", "toml")[0] + '[[arms]]\nid = "reformulate"\n'
    (space.folder / "campaign.toml").write_text(campaign)
    space.ok("run")
    means = {arm["arm"]: arm["mean"] for arm in space.ok("report", "lookup")["arms"]}
    assert 0 == means["reformulate"] < means["no_op"] < means["curate"] == 1
