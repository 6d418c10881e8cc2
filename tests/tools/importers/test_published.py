"""Published result files give their reference figures."""

import json
import re
from decimal import Decimal

import pytest

from support.shared import data
from support.workspace import Workspace

EVALS = data("evals")
EXPECTED = json.loads((EVALS / "expected.json").read_text("utf-8"))
SELECTORS = ("name", "scorer", "key", "reducer", "task", "group", "filter", "column")


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("user"))


def options_for(entry, metrics):
    """Supply what the file does not state itself."""
    options = ["--tasks", entry["tasks"]] if entry["format"].startswith("swe-bench") else []
    for metric in metrics:
        if metric["stated"] is not None and not re.match("file|last row", metric["stated_in"]):
            step = Decimal(str(metric["tolerance"] * 2))
            options += ["--claim", f"{metric['name']}={Decimal(metric['stated']).quantize(step)}"]
        options += [f"--where={name}={value}" for name, value in metric.get("where", {}).items()]
    return options


@pytest.mark.parametrize("entry", EXPECTED["files"], ids=lambda entry: entry["file"])
def test_a_file_gives_its_figures(user, entry):
    filtered = any("where" in metric for metric in entry["metrics"])
    for metrics in [[m] for m in entry["metrics"]] if filtered else [entry["metrics"]]:
        result = user.run("check", EVALS / entry["file"], *options_for(entry, metrics), "--json")
        assert result.json.get("format") == entry["format"], result.err
        statuses = {metric["status"] for metric in metrics}
        assert (result.code == 1) == ("mismatch" in statuses)
        assert result.code == 3 or not statuses & {"incomplete", "not_recomputable"}
        if entry["samples"] is not None and not filtered:
            columns = len(metrics) if "column" in json.dumps(metrics) else 1
            assert result.json["samples"] == entry["samples"] * columns
        for metric in metrics:
            keys = [key for key in SELECTORS if key in metric]
            [found] = [
                m for m in result.json["metrics"] if all(m.get(k) == metric[k] for k in keys)
            ]
            if filtered or metric["recomputed"] is None:
                found["n"] = found["present"]  # There the reference counts rows.
            for key in ("stated", "recomputed", "status", "n", "missing_as_zero", "over_listed"):
                if key in metric:
                    assert found[key] == pytest.approx(metric[key], abs=1e-9), (metric, key)
            if "planned_samples" in entry:
                assert found["planned"] == entry["planned_samples"]
                assert found["errored"] == entry["errored_samples"]
                assert found["missing"] == entry["planned_samples"] - entry["samples"]


@pytest.mark.parametrize(
    ("file", "options", "code", "rule", "words"),
    [
        (
            "swe-bench/pro-claude-4-sonnet.json",
            "--tasks 730 --claim resolved_rate=42.70%",
            1,
            "claim.mismatch",
            "32.88% of 730 (240 of them). 42.70% is 240 of the 562 listed",
        ),
        (
            "swe-bench/pro-claude-4.5-sonnet.json",
            "--tasks 730 --claim resolved_rate=43.72",
            1,
            "claim.mismatch",
            "No whole count over 730 gives 43.72%",
        ),
        (
            "swe-bench/lite-moatless-gpt-4o-0617.json",
            "--tasks 300 --claim resolved_rate=24%",
            1,
            "claim.mismatch",
            "cut off, not rounded",
        ),
        (
            "swe-bench/lite-moatless-gpt-4o-0609.json",
            "--tasks 300 --claim resolved_rate=24%",
            1,
            "claim.mismatch",
            "70 of the 291 under with_logs",
        ),
        ("swe-bench/lite-aider.json", "", 3, "claim.not_recomputable", "give --tasks"),
        (
            "swe-bench/lite-moatless-claude-3.5-sonnet.json",
            f"--tasks {EVALS}/swe-bench/lite-instance-ids.json --claim resolved_rate=26.7%",
            3,
            "results.missing",
            "9 of 300 planned records are absent (tasks ",
        ),
        (
            "tau2-bench/toolorchestra-airline-first-upload.json.gz",
            "",
            3,
            "results.header",
            "declares 4 trials; no task has more than 1",
        ),
        ("inspect/arc-claude-sonnet-4.json", "", 0, "results.subset", "5 of 2,376"),
        ("inspect/arc-claude-sonnet-4.json", "--strict", 1, "results.subset", "5 of 2,376"),
        ("inspect/popularity-unscored.eval", "", 3, "results.no_scores", "no scores"),
        ("inspect-mockllm/errors_dropped.json", "", 0, "results.errored", "2 of the 8 planned"),
        ("inspect-mockllm/multi_scorer.eval", "", 0, "results.unscored", "abstains"),
        ("inspect-mockllm/killed.eval", "", 3, "results.stopped", "killed"),
        ("inspect-mockllm/edited_recomputed.eval", "", 0, "results.edited", "edited after"),
        ("lm-eval/gsm8k-truncated", "", 3, "claim.incomplete", "from 100 records, and 3 are here"),
        ("tables/swe-gated-agent-seeds.csv", "", 0, "results.note", "--where split="),
    ],
)
def test_a_verdict_is_explained(user, file, options, code, rule, words):
    findings = user.ok("check", EVALS / file, *options.split(), code=code)["findings"]
    assert [each for each in findings if each["rule"] == rule and words in each["message"]], (
        findings
    )


def test_the_terminal_shows_stated_beside_recomputed_with_the_counts(user):
    claim = ("--claim", "resolved_rate=42.70%")
    result = user.run("check", EVALS / "swe-bench/pro-claude-4-sonnet.json", "--tasks", 730, *claim)
    row = "resolved_rate 42.70% 32.88% mismatch 730 562 0 168"
    assert row in [" ".join(line.split()) for line in result.out.splitlines()]


def test_published_pass_rates_come_back_from_the_events(space):
    imported = space.ok("import", EVALS / "tau-bench/gpt-4o-airline.json.gz")
    assert space.ok("audit")["verdict"] == "passed"
    report = space.ok("report", imported["id"])
    assert report["metrics"] == imported["metrics"]
    assert [round(m["recomputed"], 3) for m in report["metrics"][:4]] == [0.42, 0.273, 0.22, 0.2]


@pytest.mark.parametrize("folder", ["inspect-mockllm", "lm-eval"])
def test_a_folder_is_imported_whole_and_reported_as_it_was_checked(space, folder):
    imported = space.ok("import", EVALS / folder)
    expected = [each["file"] for each in EXPECTED["files"] if each["file"].startswith(f"{folder}/")]
    assert sorted(f"{folder}/{each['file']}" for each in imported["imports"]) == sorted(expected)
    for each in imported["imports"]:
        reported = [m | {"file": each["file"]} for m in space.ok("report", each["id"])["metrics"]]
        assert reported == [m for m in imported["metrics"] if m["file"] == each["file"]]
