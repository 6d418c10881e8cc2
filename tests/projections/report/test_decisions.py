"""Criteria as their readers meet them: approvers, later campaigns, and results that exist."""

import pytest

from support.systems import CRITERION, NEW, small_comparison, write_comparison
from support.workspace import Workspace

PAIRED_ARENA = """\
from evalledger import Arena, Outcome, Task

class Steps(Arena):
    def tasks(self):
        return [Task(id=f"t{n}", query=f"task {n}") for n in range(3)]

    def treat(self, task, arm):
        return task.query + "!" * (arm.id == "reformulate")

    def run(self, task, agent_input, model, seed):
        helped = agent_input.endswith("!")
        return Outcome(success=helped, metrics={"steps": 5 if helped else 3})
"""
PAIRED_CAMPAIGN = """\
study = "steps"
arena = { class = "arena.py:Steps" }
arms = [{ id = "reformulate" }]
criteria = [
  { metric = "valid_success", system = "reformulate", at_least = 1, on = "estimate" },
  { metric = "steps", system = "reformulate", against = "no_op", at_most = 1, on = "estimate" },
]
"""


def test_a_changed_mark_shows_the_earlier_campaign_and_the_change(tmp_path):
    space = small_comparison(tmp_path, criteria=CRITERION.replace("0.5", "0.9"))
    first = space.ok("run", code=4)["id"]
    second = write_comparison(space).ok("run")["id"]
    change = {"path": f"criteria[accuracy {NEW} old].at_least", "change": "changed"}
    changes = [{**change, "before": 0.9, "after": 0.5}]
    [earlier] = space.ok("report", second)["related"]
    assert (earlier["id"], earlier["changes"]) == (first, changes)
    assert earlier["result"].startswith("Criteria not met.")
    assert f"were changed. The earlier campaign {first}" in space.run("report", second).out
    assert "changes" not in space.ok("report", first, code=4)["related"][0]
    assert space.ok("diff", first, second)["changes"] == changes
    paths = [each["path"] for each in space.ok("diff", first, "--from", 12)["changes"]]
    assert "systems[old accuracy].n" in paths
    assert "campaign.registered" in space.run("why", second).out


def test_an_approver_sees_criteria_systems_and_parameters_in_a_request_file(tmp_path):
    space = small_comparison(tmp_path / "owner", evaluation_keys="gated = true")
    space.ok("gate", "request", "-o", "request.json")
    approver = Workspace(tmp_path / "approver")
    asking = ("gate", "show", space.folder / "request.json", "--trust", space.fingerprint)
    shown = approver.run(*asking).out
    for said in (f"{NEW} minus old is at least 0.5", f"old, {NEW}", '"max_tokens": 5', "0 to 1"):
        assert said in shown
    assert approver.ok(*asking)["gates"][0]["criteria"][0]["at_least"] == 0.5


def test_a_paired_campaign_reports_its_criteria_and_its_own_metrics(tmp_path):
    (tmp_path / "arena.py").write_text(PAIRED_ARENA)
    (tmp_path / "campaign.toml").write_text(PAIRED_CAMPAIGN)
    space = Workspace(tmp_path).init()
    space.ok("run", code=4)
    data = space.ok("report", "steps", code=4)
    assert [each["outcome"] for each in data["criteria"]["items"]] == ["met", "not_met"]
    steps = {row["system"]: row for row in data["systems"] if row["metric"] == "steps"}
    assert (steps["no_op"]["mean"], steps["reformulate"]["effect"]) == (3, 2)
    shown = space.run("report", "steps").out
    assert shown.splitlines()[2].startswith("Not met: it is not shown that steps of reformulate")
    assert "Other metrics on" in shown


@pytest.mark.parametrize(
    ("scores", "mark", "code", "outcome"),
    [
        ((1, 1), "-0.1", 0, "met"),
        ((1, 1), "0", 4, "not_met"),
        ((1, 0), "-0.1", 4, "not_met"),
        ((5, 7), "1", 0, "met"),
        ((5, 5), "-1", 3, "unknown"),
    ],
)
def test_compare_holds_the_lower_end_to_a_mark(tmp_path, scores, mark, code, outcome):
    space = Workspace(tmp_path)
    for name, score in zip(("a.csv", "b.csv"), scores, strict=True):
        rows = "".join(f"t{n},{score}\n" for n in range(60))
        (tmp_path / name).write_text(f"task,score\n{rows}")
    data = space.ok("compare", "a.csv", "b.csv", "--at-least", mark, code=code)
    assert (data["verdict"], data["criteria"]["outcome"]) == ("passed", outcome)
    assert space.run("compare", "a.csv", "b.csv").code == 0
    assert space.run("compare", "a.csv", "b.csv", "--at-least", "nan").code == 2
    in_points = space.run("compare", "a.csv", "b.csv", "--at-least", "-2")
    assert (in_points.code == 2) == (max(scores) <= 1)
