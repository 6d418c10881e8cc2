"""Whole searches: the report, a kill midway, the guide's example and the demo."""

import os
import runpy
import subprocess
import sys
from itertools import product

import pytest

from evalledger.domain.formats.agent_evolve.fields import Objective
from evalledger.ledger.errors import RefusedError
from evalledger.projections.workload.report import pareto_front
from evalledger.tools.example.agent import Settings
from evalledger.tools.example.demo.stage import Stage
from evalledger.tools.example.demo.workload import search_settings
from evalledger.tools.example.tasks import make_tasks
from evalledger.tools.example.tuning import score
from evalledger.tools.runners.workload import Ports
from support.manual import EXAMPLES
from support.shared import ROOT
from support.workloads import PLAN, Tuning, begin, knobs, search

KILLED_ONCE = """
import os, signal, sys
from evalledger.tools.workload import open_workload
from support.workloads import Tuning, search

class Mortal(Tuning):
    def evaluate(self, candidate):
        print(candidate.steps, candidate.heat, flush=True)
        if len(self.evaluated) == int(sys.argv[1]):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().evaluate(candidate)

with open_workload(Mortal(), "search") as ports:
    search(ports)
"""


def test_the_report_shows_the_family_the_winner_and_the_exclusions(space):
    with space.writing() as writer:
        search(Ports(writer, Tuning(), "search"))
    [listed] = space.ok("list")
    assert (listed["id"], listed["kind"], listed["status"]) == ("search", "workload", "closed")
    report = space.ok("report", "search", "--strict")
    low, _, up, cool, child, best, _ = report["candidates"]
    assert report["best"] == best
    assert (best["configuration"], best["tried_before"]) == (knobs(4, 0.5), 5)
    assert (best["parents"], child["parents"]) == ([child["id"]], [up["id"], cool["id"]])
    assert [(row["option"], row["reason"], row["same_as"]) for row in report["excluded"]] == [
        ("up.renamed", "alias", "up"),
        ("down", "known", low["id"]),
        ("up.renamed", "alias", "up"),
        ("down", "known", cool["id"]),
        ("warm", "known", up["id"]),
    ]
    assert f"· · └ {best['id'][:8]}" in space.run("report", "search").out
    earlier = space.ok("report", "search", "--at", child["event"] + 1)
    assert earlier["best"]["id"] == child["id"]
    space.ok("receipt", best["event"], "-o", "best.json")
    assert space.ok("verify", "best.json")["verdict"] == "passed"


def test_the_front_holds_exactly_the_undominated():
    goals = [Objective(name="gain", goal="max"), Objective(name="cost", goal="min")]
    for points in product(product(range(3), repeat=2), repeat=3):
        undominated = {
            place
            for place, (gain, cost) in enumerate(points)
            if not any(g >= gain and c <= cost and (g, c) != (gain, cost) for g, c in points)
        }
        scores = [{"gain": gain, "cost": cost} for gain, cost in points]
        assert set(pareto_front(scores, goals)) == undominated


def test_a_killed_search_resumes_and_evaluates_no_recorded_candidate_twice(space):
    (space.folder / "mortal.py").write_text(KILLED_ONCE)

    def run(dies_after):
        return subprocess.run(
            [sys.executable, "mortal.py", str(dies_after)],
            cwd=space.folder,
            env={**os.environ, **space.env, "PYTHONPATH": str(ROOT / "tests")},
            capture_output=True,
            text=True,
            timeout=120,
        )

    killed = run(dies_after=3)
    assert killed.stdout.splitlines() == ["1 1.0", "2 1.0", "3 1.0", "2 0.5"], killed.stderr
    assert "workload.unfinished" in space.run("audit", "--json").rules
    resumed = run(dies_after=99)
    assert resumed.stdout.splitlines() == ["2 0.5", "3 0.5", "4 0.5", "3 0.25"], resumed.stderr
    spending = space.ok("report", "search", "--strict")["evaluations"]
    assert spending == {"budget": 7, "spent": 7, "evaluated": 7, "aborted": 1, "running": 0}


@pytest.mark.parametrize("closes", [False, True])
def test_a_result_after_a_takeover_is_recorded_and_not_counted(space, closes):
    def evaluate(candidate):
        if candidate.steps == 3:
            other = Ports(writer, workload, "search").benchmark
            other.close() if closes else other.open(PLAN)
        return {"gain": float(candidate.steps)}

    workload = Tuning(evaluate=evaluate)
    with space.writing() as writer:
        ports = Ports(writer, workload, "search")
        with pytest.raises(RefusedError, match="recorded but not counted"):
            ports.benchmark.evaluate_option(begin(ports).binding, "up")
    report = space.ok("report", "search")
    assert (report["best"]["scores"], len(report["candidates"])) == ({"gain": 2.0}, 2)
    (late,) = (each for each in report["findings"] if each["rule"] == "workload.late")
    assert "attempt 3 scored gain 3 after it was aborted" in late["message"]


def test_searching_again_under_a_new_id_is_pointed_out(space):
    with space.writing() as writer:
        for name, parameters in [("first", {}), ("other", {"model": "large"}), ("second", {})]:
            search(Ports(writer, Tuning(parameters=parameters), name))
    (note,) = space.ok("audit", "--strict")["findings"]
    assert (note["rule"], note["stream"]) == ("workload.searched_before", "workload/second")
    assert "leaves out 7 that" in note["message"]
    assert note["message"].endswith("ids: first")


def test_the_guides_example_finds_the_optimum(space):
    with space.entered():
        runpy.run_path(str(EXAMPLES / "search.py"))
    assert space.ok("report", "tuning")["best"]["configuration"] == {"depth": 2, "retries": 1}
    assert space.ok("audit", "--strict")["verdict"] == "passed"


def test_the_demo_really_scores_the_agent(space):
    with space.writing() as writer:
        search_settings(Stage(str(space.ledger), space.home, writer, space.folder, units=10))
    report = space.ok("report", "settings-search", "--strict")
    members = {each["id"]: each for each in report["candidates"]}
    assert {each["generation"] for each in members.values()} >= {0, 1, 2, 3}
    first = members[report["front"][0]]
    again = score(make_tasks(60, 0, "search"), settings=Settings(**first["configuration"]))
    assert first["scores"] == {"success": again.success, "cost_usd": again.cost_usd}
