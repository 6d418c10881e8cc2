"""The report of a campaign that compares systems, on results that can be worked out by hand."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest

from support.systems import CRITERION, NEW, small_comparison

FORMS = ("r.html", "r.md", "r.csv", "r.xml", "r.json")


def written(space, *options, code=0):
    """Return the text that ``report`` prints, and its files by suffix."""
    outputs = [word for name in FORMS for word in ("-o", name)]
    finished = space.run("report", "quiz", *outputs, *options)
    assert finished.code == code, finished.out + finished.err
    files = {name[2:]: (space.folder / name).read_text() for name in FORMS}
    return {**files, "text": finished.out, "json": json.loads(files["json"])}


def row_of(rows, system, metric="accuracy", **fields):
    wanted = {"system": system, "metric": metric, **fields}.items()
    [row] = [each for each in rows if wanted <= each.items()]
    return row


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    space = small_comparison(tmp_path_factory.mktemp("report"), tasks=12, keys="trials = 2")
    space.ok("run")
    return space


def test_the_json_has_each_metric_cost_and_slice_by_system(space):
    data = written(space)["json"]
    old, new = row_of(data["systems"], "old"), row_of(data["systems"], NEW)
    assert (old["n"], old["mean"], old["effect"], old["groups"]) == (24, 0.5, None, 12)
    assert (new["mean"], new["effect"]) == (1, 0.5)
    assert 0 < new["effect_interval"][0] + 0.1 < 0.6 < new["effect_interval"][1]
    assert new["p"] == pytest.approx(2 * 0.5**6)
    assert row_of(data["systems"], NEW, "latency")["mean"] == 5.5
    assert data["usage"][0]["totals"] == {"cost_usd": 6, "input_tokens": 240}
    assert [row["effect"] for row in data["slices"] if row["system"] == NEW] == [1, 0]
    [item] = data["criteria"]["items"]
    assert (item["value"], item["outcome"], data["criteria"]["outcome"]) == (0.5, "met", "met")


def test_every_form_has_the_decision_right_under_the_finding(space):
    forms = written(space)
    decision = f"Met: {NEW} is at least 50 points better than old in accuracy."
    assert forms["text"].splitlines()[2].startswith(decision)
    for form in ("html", "md"):
        assert forms[form].index(decision) < forms[form].index("Passed:")
    assert "accuracy against cost" in forms["html"]
    [case] = ElementTree.fromstring(forms["xml"]).findall(".//*[@classname='evalledger.criteria']")
    assert case.findtext("system-out").startswith(decision)
    rows = list(csv.DictReader(io.StringIO(forms["csv"])))
    assert row_of(rows, NEW, criteria="met")["effect_low"]
    cells = written(space, "--table", "cells")["csv"]
    assert len(list(csv.DictReader(io.StringIO(cells)))) == 48


def test_an_excerpt_gives_the_same_figures(space):
    whole = written(space)["json"]
    space.ok("export", "only.zip", "--only", "quiz")
    excerpt = written(space, "--ledger", "only.zip")["json"]
    for field in ("cells", "systems", "criteria", "usage", "slices"):
        assert excerpt[field] == whole[field]


def test_with_a_lost_cell_an_effect_is_the_difference_of_the_paired_means(tmp_path):
    lose = "assert (n, system.name) != (0, 'old')"
    space = small_comparison(tmp_path, solve=lose, keys="max_attempts = 1")
    space.run("run")
    forms = written(space, code=4)
    new = row_of(forms["json"]["systems"], NEW)
    assert (new["n"], new["pairs"], new["paired_mean"]) == (4, 3, 1)
    assert new["effect"] == pytest.approx(1 - new["baseline_mean"]) == pytest.approx(1 / 3)
    assert forms["json"]["bounds"][1]["effect"] == [0.25, 0.5]
    assert [each["task"] for each in forms["json"]["attempts"]] == ["t00"]
    for said in ("Not met:", "Paired baseline", "leave out the 1 of 8 planned cells"):
        assert said in forms["text"]
    assert ElementTree.fromstring(forms["xml"]).get("failures") == "1"


def test_an_open_campaign_leaves_its_criteria_unknown(tmp_path):
    space = small_comparison(tmp_path)
    space.run("run", "--shard", "0/2")
    forms = written(space, code=3)
    assert forms["json"]["criteria"]["outcome"] == "unknown"
    assert ElementTree.fromstring(forms["xml"]).get("errors") == "1"


def test_figures_and_criteria_are_also_given_without_retracted_cells(tmp_path):
    space = small_comparison(tmp_path)
    space.ok("run")
    space.ok("retract", "quiz", "--task", "t00", "--reason", "leaked")
    forms = written(space)
    left = forms["json"]["without_retracted"]
    assert (left["completed"], left["criteria"]["outcome"]) == (6, "not_met")
    assert row_of(left["systems"], NEW)["effect"] == pytest.approx(1 / 3)
    assert "If retracted cells have no result, it is not met" in forms["text"].splitlines()[2]


def test_names_stay_text(tmp_path):
    name = "=1+1<b>|*x*"
    space = small_comparison(tmp_path, criteria=CRITERION.replace("0.5", "-0.02"))
    plan = space.folder / "campaign.toml"
    plan.write_text(plan.read_text().replace(NEW, name))
    space.ok("run")
    forms = written(space)
    assert f"Met: {name} is at most 2 points worse than old" in forms["text"]
    assert name not in forms["html"] + forms["md"] + forms["xml"]
    assert f'"\'{name}"' in forms["csv"]
