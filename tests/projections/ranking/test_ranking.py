"""Ranking more than two results. All these scores are synthetic."""

import pytest

from evalledger import record
from evalledger.projections.ranking.benchmarks import benchmarks
from evalledger.projections.ranking.models import Benchmark
from evalledger.projections.statistics import holm
from evalledger.tools.operations.ledgers import auditing
from support.forger import Forger
from support.systems import NEW, small_comparison

TASKS = [f"task-{letter}{number}x" for letter in "abcd" for number in range(10)]
PASSED = {"weak": 10, "good": 30, "best": 32}


def table(space, name, passed, tasks=TASKS):
    rows = (f"{task},{int(place < passed)}\n" for place, task in enumerate(tasks))
    (space.folder / name).write_text("task,score\n" + "".join(rows))
    return name


def recorded(space, system, passed, *, grader="exact", lost=()):
    options = {"system": system, "conditions": {"grader": grader}}
    with space.entered(), record("quiz", TASKS, **options) as run:
        for place, task in enumerate(TASKS):
            if task not in lost:
                run.result(task, place < passed)
    return run.id


def boards(space):
    with space.auditing() as audited:
        return benchmarks(audited)


@pytest.fixture
def files(space):
    return [table(space, f"{name}.csv", passed) for name, passed in PASSED.items()]


def test_three_are_ranked_with_the_tests_of_their_pairs_corrected(space, files):
    found = space.ok("compare", *files)
    rows = [(row["rank"], row["name"], row["mean"], row["tied_with"]) for row in found["ranking"]]
    assert rows == [
        (1, "best.csv", 0.8, ["good.csv"]),
        (2, "good.csv", 0.75, ["best.csv"]),
        (3, "weak.csv", 0.25, []),
    ]
    alone = [space.ok("compare", pair["b"], pair["a"]) for pair in found["pairs"]]
    for pair, two in zip(found["pairs"], alone, strict=True):
        assert (pair["p"], pair["interval"]) == (two["p"], two["interval"])
    assert [pair["p_corrected"] for pair in found["pairs"]] == holm([two["p"] for two in alone])
    assert "cannot be told apart from good.csv" in space.run("compare", *files).out


def test_the_correction_can_undo_a_difference_that_two_alone_would_show(space):
    names = [table(space, f"{passed}.csv", passed) for passed in (20, 23, 26)]
    assert space.ok("compare", names[0], names[2])["p"] < 0.05
    assert not any(pair["differs"] for pair in space.ok("compare", *names)["pairs"])


def test_unlike_results_are_refused_unless_a_policy_is_named(space, files):
    short = table(space, "short.csv", 20, TASKS[:20])
    assert "compare.tasks" in space.run("compare", *files, short, "--json").rules
    common = space.ok("compare", *files, short, "--common")
    assert (common["tasks"], [row["rank"] for row in common["ranking"]]) == (20, [1, 1, 1, 4])
    zeros = space.ok("compare", *files, short, "--missing-as-zero")
    assert [row["mean"] for row in zeros["ranking"]] == [0.8, 0.75, 0.5, 0.25]
    assert space.run("compare", *files, "--at-least", 0).code == 2


def test_the_systems_of_one_table_are_ranked_on_request(space):
    rows = (f"{t},{s},{int(n < k)}\n" for s, k in PASSED.items() for n, t in enumerate(TASKS))
    (space.folder / "all.csv").write_text("task,model,score\n" + "".join(rows))
    assert "--rank" in space.run("compare", "all.csv").err
    for metric in ([], ["--metric", "mean"]):
        found = space.ok("compare", "all.csv", "--rank", *metric)
        assert [row["system"] for row in found["ranking"]] == ["best", "good", "weak"]


def test_a_benchmark_holds_only_like_work_and_counts_every_try(space):
    ids = [recorded(space, system, passed) for system, passed in PASSED.items()]
    withdrawn = recorded(space, "good", 40)
    space.ok("retract", withdrawn, "--reason", "it saw the answers")
    recorded(space, "partial", 39, lost=TASKS[-1:])
    recorded(space, "lenient", 40, grader="a model")
    [board] = boards(space)
    rows = [(row.system, row.rank, row.unranked, row.tries) for row in board.ranking]
    assert rows == [
        ("best", 1, None, 1),
        ("good", 2, None, 2),
        ("weak", 3, None, 1),
        ("partial", None, "no score for 1 task", 1),
        ("good", None, "retracted", 2),
    ]
    assert board.ranking[-1].mean is None
    assert Benchmark.model_validate_json(board.model_dump_json()) == board
    found = space.ok("compare", *ids, withdrawn)["ranking"]
    assert [row["source"] for row in found] == [*ids[::-1], withdrawn]

    space.ok("retract", ids[0], "--task", TASKS[0], "--reason", "its key was wrong")
    [later] = boards(space)
    assert (later.id, later.tasks, later.ranking[0].mean) == (board.id, 39, 31 / 39)


def test_work_that_fails_its_audit_is_in_no_benchmark(space, tmp_path):
    for system, passed in PASSED.items():
        recorded(space, system, passed)
    forger = Forger(space)
    forger.find("run.closed").data["records"] += 1
    with auditing(str(forger.write(tmp_path / "forged")), space.home) as audited:
        [board] = benchmarks(audited)
    assert [row.system for row in board.ranking] == ["best", "good"]


def test_of_many_each_is_paired_with_the_first_and_corrected_for_all_pairs(space):
    names = [table(space, f"{passed}.csv", passed) for passed in range(20, 33)]
    found = space.ok("compare", *names)
    assert (len(found["pairs"]), found["comparisons"]) == (12, 78)
    last = found["pairs"][-1]
    assert last["p_corrected"] == pytest.approx(78 * last["p"])


def test_a_campaigns_systems_have_the_intervals_of_its_report(tmp_path):
    space = small_comparison(tmp_path / "space", keys="trials = 2")
    campaign = space.ok("run", "campaign.toml")["id"]
    [board] = boards(space)
    stated = {row["system"]: row for row in space.ok("report", campaign)["systems"][:2]}
    assert [row.system for row in board.ranking] == [NEW, "old"]
    for row in board.ranking:
        assert row.interval == pytest.approx(stated[row.system]["interval"])
    slowest = space.ok("compare", campaign, "--rank", "--metric", "latency")
    assert (slowest["better"], slowest["ranking"][0]["trials"]) == ("lower", 2)


def test_a_benchmarks_finding_points_to_the_cautions_of_its_results(space):
    recorded(space, "weak", 10)
    recorded(space, "good", 30)
    assert "cautions" not in boards(space)[0].finding
    recorded(space, "good", 32)
    assert "Read the cautions" in boards(space)[0].finding
