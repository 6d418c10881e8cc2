import csv
import io
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from pydantic import ValidationError

from evalledger.projections.render.markdown import escaped
from evalledger.projections.report.models import report_json, report_schema
from support.campaigns import write_campaign
from support.manual import blocks
from support.reports import HOSTILE, written
from support.workspace import Workspace


@pytest.fixture(scope="module")
def reports(reported):
    return {
        "campaign": written(reported, reported.first),
        "attempts": written(reported, reported.first, "--table", "attempts"),
        "models": written(reported, reported.second, "--table", "cells"),
        "run": written(reported, reported.imported, "--table", "records"),
        "ledger": written(reported),
    }


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_worst_case_counts_a_lost_cell_against_the_arm(reports):
    clarify = json.loads(reports["campaign"]["json"])["arms"][1]
    # Of the 11 tasks with a result, clarify wins the 5 even ones.
    assert (clarify["n"], clarify["effect"]) == (11, pytest.approx(5 / 11))
    assert clarify["worst_case"] == pytest.approx(
        {"mean": 11 / 12, "baseline_mean": 7 / 12, "effect": 4 / 12}
    )
    assert clarify["best_case"] == pytest.approx(
        {"mean": 1, "baseline_mean": 0.5, "effect": 6 / 12}
    )
    assert "had gone the worst way" in reports["campaign"]["md"]


def test_the_grid_shows_each_retry_abort_and_retraction(reports):
    states = re.findall(r'<a class="tile (\w+)"', reports["campaign"]["html"])
    odd = {1: "retried", 2: "aborted", 5: "retracted"}
    assert states == [odd.get(place, "completed") for place in range(12)]


def test_other_attempts_at_the_same_tasks_are_listed(reported, reports):
    related = json.loads(reports["campaign"]["json"])["related"]
    shared = {each["id"]: each["shared_tasks"] for each in related}
    assert shared == {reported.second: 2, reported.imported: 1}
    [first, _] = json.loads(reports["run"]["json"])["related"]
    assert "with clarify, 45.5 points better" in first["result"]
    assert "includes retracted" in first["result"]


def test_few_groups_get_a_wide_interval_and_support_no_claim(reports):
    assert "Intervals from 2 task groups" in reports["models"]["html"]
    assert "No arm is shown to differ" in reports["models"]["html"]
    assert 'class="whisker"' in reports["models"]["html"]
    assert "By model on" in reports["models"]["html"]
    assert 'class="whisker"' in reports["campaign"]["html"]


def test_a_plot_names_the_method_of_its_intervals(reports):
    assert "95% interval (Gaffke" in reports["ledger"]["html"]


def test_the_whole_ledger_passes_on_each_subjects_cautions(reports):
    assert "leave out the 1 of 12 planned cells" in reports["ledger"]["md"]


def test_a_gain_that_unfinished_cells_could_undo_says_so(space):
    write_campaign(space, tasks=60).ok("run", "--shard", "0/2")
    said = space.run("report", "sums").out
    assert "better than the baseline: clarify." in said and "could reverse that" in said
    space.ok("run")
    said = space.run("report", "sums").out
    assert "better than the baseline: clarify." in said and "could reverse that" not in said


def test_doubts_about_a_run_stand_under_a_green_verdict(space):
    (space.folder / "part.csv").write_text("task_id,score\na,1\nb,0\n")
    run = space.ok("import", "part.csv", "--tasks", 5)["id"]
    verdict, caution = space.run("report", run).out.splitlines()[3:5]
    assert verdict.startswith("Passed") and "These results: inconclusive" in caution


def test_the_timeline_is_in_the_order_of_the_ledger(reports):
    timeline = json.loads(reports["campaign"]["json"])["timeline"]
    starts = ["found sums", "registered", f"{timeline[2]['events']} events", "closed", "retracted"]
    assert [e["what"][: len(s)] for e, s in zip(timeline, starts, strict=True)] == starts


def test_each_score_in_the_cells_table_names_its_event(reported, reports):
    table = rows(reports["models"]["csv"])
    assert len(table) == 2 * 2 * 3
    row = table[-1]
    assert (row["task"], row["model"], row["arm"], row["score"]) == ("t01", "b", "curate", "1.0")
    assert reported.ok("show", row["event"])["data"]["pair"]["treatment_arm_id"] == "curate"


def test_every_link_in_a_page_leads_somewhere(reports):
    for each in reports.values():
        links = set(re.findall(r'href="([^"]*)"', each["html"])) - {"#closed"}
        assert links and links <= {f"#{name}" for name in re.findall(r' id="(.*?)"', each["html"])}


def test_reports_fit_their_schema(reported, reports):
    schema = reported.ok("report", "--schema")
    validator = jsonschema.Draft202012Validator(schema)
    for each in reports.values():
        validator.validate(json.loads(each["json"]))
    # This call also checks the schema itself, which is slow.
    with pytest.raises(jsonschema.ValidationError, match="is not of type"):
        jsonschema.validate(json.loads(reports["campaign"]["json"]) | {"arms": [1]}, schema)


def test_a_field_that_no_model_declares_is_refused_but_fits_the_schema(reports):
    fields = json.loads(reports["campaign"]["json"])
    assert report_json(fields) == fields
    later = fields | {"added": 1, "cells": fields["cells"] | {"added": 1}}
    jsonschema.Draft202012Validator(report_schema()).validate(later)
    with pytest.raises(ValidationError, match="added"):
        report_json(later)


def test_the_schema_describes_every_field():
    schema = report_schema()
    for model in (schema, *schema["$defs"].values()):
        assert model.get("description"), model["title"]
        for name, field in model["properties"].items():
            assert "description" in field or "$ref" in json.dumps(field), (model["title"], name)


def test_commands_that_make_no_report_do_not_build_its_models():
    code = "import sys, evalledger.tools.cli.report, evalledger.tools.read; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "evalledger.projections.report.build" in loaded
    assert "evalledger.projections.common.models" not in loaded


def test_a_report_at_an_earlier_size_is_the_one_made_then(reported):
    again = written(reported, reported.first, "--at", reported.then)
    for form in ("html", "md", "terminal"):
        assert f"as of event {reported.then} of " in again[form] and "retracted the" in again[form]
    # Apart from saying so, and what came later, it is the same.
    now, then = json.loads(again["json"]), json.loads((reported.folder / "then.json").read_bytes())
    assert "as of event" in now["standing"].pop(0)
    assert now["findings"].pop()["rule"] == now["cautions"].pop()["rule"] == "report.later"
    assert now.pop("summary")["finding"].startswith(
        then.pop("summary")["finding"].split(" Read")[0]
    )
    assert now == then
    whole = written(reported, "--at", reported.then)["html"]
    for page, name in ((again["html"], "then"), (whole, "all-then")):
        made_then = (reported.folder / f"{name}.html").read_text("utf-8")
        result = r'(?s)<section id="result">.*?<section id="findings">'
        assert _unlinked(re.findall(result, page)[0]) == _unlinked(re.findall(result, made_then)[0])


def _unlinked(page):
    return re.sub(r'href="[^"]*"', "", page)


def test_another_process_and_an_archive_give_the_same_bytes(reported, reports):
    reported.ok("export", "copy.zip")
    process = reported.start("report", reported.first, "--ledger", "copy.zip", "-o", "again.html")
    process.communicate(timeout=300)
    assert (reported.folder / "again.html").read_text("utf-8") == reports["campaign"]["html"]


def test_no_form_holds_a_control_character(reports):
    for each in reports.values():
        for text in each.values():
            assert text.replace("\n", "").isprintable()
    assert r"\x1b[31m" in reports["campaign"]["terminal"]


def test_no_other_reader_prints_a_control_character(reported):
    [aborted, *_] = reported.ok("log", "--type", "cell.aborted")
    index = aborted["index"]
    for command in (
        ["log"],
        ["show", index],
        ["why", index],
        ["diff", reported.first, "--from", 5],
    ):
        for form in ([], ["--json"]):
            result = reported.run(*command, *form)
            assert (result.out + result.err).replace("\n", "").isprintable()
            assert result.code == 0
    assert r"<script>alert(1)</script>\x1b" in reported.run("log").out
    chart = reported.run("why", index, "--mermaid").out
    assert "#60;script#62;" in chart and "<" not in chart


def test_html_stays_text_in_a_page(reports):
    for name in ("campaign", "run", "ledger"):
        page = reports[name]["html"]
        assert "&lt;script&gt;" in page and "<img" not in page
        assert page.count("<script") == 1  # Its own, which closes panels.


def test_formulas_stay_text_in_a_spreadsheet(reports):
    tasks = [row["task"] for row in rows(reports["run"]["csv"])]
    assert {"'" + HOSTILE[1], "'+1+1;'-2+3", "'" + HOSTILE[3]} <= set(tasks)
    assert any(HOSTILE[3] in row["message"] for row in rows(reports["attempts"]["csv"]))
    assert float(rows(reports["campaign"]["csv"])[2]["effect"]) == pytest.approx(-3 / 11)


def test_markup_stays_text_in_markdown(reports):
    html = MarkdownIt("commonmark").enable("table").render(reports["campaign"]["md"])
    tags = set(re.findall(r"<(\w+)", html))
    assert "table" in tags and not tags & {"a", "script", "img", "em", "code"}
    assert "@all" not in html


@pytest.mark.parametrize(
    "text",
    [
        *HOSTILE[1:4],
        "# a",
        "- a",
        "1. a",
        "1) a",
        "> a",
        "---",
        "_a_ b_c",
        "`a`",
        "![a](b)",
        "&lt;",
    ],
)
def test_escaped_markdown_reads_as_it_was_typed(text):
    _, inline, _ = MarkdownIt("commonmark").parse(escaped(text))
    assert [(t.type, t.content.replace("\u2060", "")) for t in inline.children] == [("text", text)]


@pytest.mark.parametrize(
    ("options", "code", "red"),
    [([], 0, set()), (["--strict"], 1, {"failure"}), (["--trust", "0" * 64], 1, {"failure"})],
)
def test_junit_is_green_only_if_the_audit_passes(reported, options, code, red):
    assert reported.run("audit", "--junit", "audit.xml", *options).code == code
    root = ElementTree.parse(reported.folder / "audit.xml").getroot()
    assert {each.tag for each in root.iter()} & {"failure", "error"} == red
    assert int(root.get("failures")) == len(root.findall(".//failure"))
    assert "<script>" in root.find(".//testcase[@name='retraction.made']/system-out").text


def test_junit_is_not_green_for_a_stranger(reported, space):
    assert space.run("audit", reported.ledger, "--junit", "audit.xml").code == 3
    assert ElementTree.parse(space.folder / "audit.xml").getroot().get("errors") == "2"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["-o", "no.html", "-o", "no.pdf"], "must end in .html, .md"),
        (["-o", "no.html", "--table", "cells"], "add -o FILE.csv"),
        (["-o", "no.html", "-o", "no.csv", "--table", "cels"], "did you mean cells"),
    ],
)
def test_a_wrong_output_is_refused_and_nothing_is_written(reported, options, said):
    result = reported.run("report", reported.second, *options)
    assert result.code == 2 and said in result.err
    assert not list(reported.folder.glob("no.*"))


def test_the_manuals_commands(tmp_path):
    lines = blocks("docs/reports.md", "sh")[0].splitlines()
    newcomer = Workspace(tmp_path)
    for line in lines:
        result = newcomer.run(*line.split()[1:])
        assert result.code == 0, result.err
        if "init" in line:
            toml = tmp_path / "campaign.toml"
            toml.write_text(re.sub(r"tasks = \d+", "tasks = 6", toml.read_text()))
    assert "cells.completed" in result.out


def test_an_empty_ledger_has_a_report(space):
    assert "No campaign, run or other subject" in written(space)["html"]


def test_the_plotting_library_waits_until_a_page_is_written():
    code = "import sys, evalledger.tools.cli.report; sys.exit('leather' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code], check=False).returncode == 0
