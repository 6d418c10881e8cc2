"""A better result that replaces a worse one, or a result that was taken back, is not passed off."""

import json

import pytest

from evalledger import record
from evalledger.projections.ranking.benchmarks import benchmarks
from support.cautions import cautions, grant_approver, live, receipt_cautions, write_coins

FRUIT = [
    "apple",
    "banana",
    "cherry",
    "damson",
    "elder",
    "fig",
    "grape",
    "hazel",
    "juniper",
    "kiwi",
    "lemon",
    "mango",
    "nut",
    "olive",
]


def imported(space, scores, name="s.csv", system="ours", ids=FRUIT, column="score"):
    rows = "".join(f"{task},{system},{score}\n" for task, score in zip(ids, scores, strict=False))
    (space.folder / name).write_text(f"task_id,model,{column}\n{rows}")
    options = ("--tasks", len(scores), "--score-column", column)
    return space.run("import", name, *options, "--json").json["id"]


@pytest.mark.parametrize(
    ("versions", "count"),
    [
        ([[1, 0, 0, 0], [1, 1, 1, 0]], 2),
        ([[1, 1, 0, 0], [1, 1]], 2),
        ([[1, "error", 0], [1, 1, 0]], 1),
        ([[1, "error", 0], [1, 1, 0], [1, 0.9, 0]], 1),
        ([[9, 8, 7], [2, 8, 7]], 1),
        ([[1, 1, 1, 0], [1, 0, 0, 0]], None),
        ([[1, 0], [1, 0, 1, 1]], None),
        ([[1, "", 0], [1, 1, 0]], None),
    ],
)
def test_a_version_that_betters_an_earlier_one(space, versions, count):
    newest = [imported(space, scores) for scores in versions][-1]
    found = {rule: each["count"] for rule, each in cautions(space, "report", newest).items()}
    assert found == ({"run.revised": count} if count else {})


def test_compare_warns_only_of_versions_that_it_was_not_given(space):
    old, new = imported(space, [1, 0, 0]), imported(space, [1, 1, 0])
    other = imported(space, [0, 1, 0], name="other.csv", system="theirs")
    assert space.run("compare", old, new, "--json").rules == set()
    assert space.run("compare", old, other, "--json").rules == {"run.superseded"}
    assert space.run("compare", other, new, "--json").rules == {"run.revised"}


def test_the_next_systems_results_under_the_same_path_revise_nothing(space):
    imported(space, [0, 0, 1], system="v1")
    assert cautions(space, "report", imported(space, [1, 1, 1], system="v2")) == {}


@pytest.mark.parametrize(
    ("second", "is_related"),
    [
        ({}, True),
        ({"system": "Ours"}, True),
        ({"ids": FRUIT[4:]}, True),
        ({"system": "theirs"}, False),
        ({"column": "fluency"}, False),
        ({"ids": ["apple", *(each[::-1] for each in FRUIT)]}, False),
    ],
)
def test_another_file_of_the_same_system_and_task_ids(space, second, is_related):
    imported(space, [0, 1] * 7)
    run = imported(space, [1] * 10, name="final.csv", **second)
    assert list(cautions(space, "report", run)) == ["tasks.related"] * is_related


def test_the_lowest_of_several_pass_marks(space):
    imported(space, [0.2, 0.9, 0.4])
    run = space.ok("import", "s.csv", "--tasks", 3, "--pass-mark", 0.1)["id"]
    assert list(cautions(space, "report", run)) == ["tasks.related"]


def inspect_log(space, model, epochs=1, reducer="mean", retried=0):
    """Write the log of twelve samples that all pass, of which the first few were tried again."""
    samples = [
        {
            "id": n,
            "epoch": epoch + 1,
            "scores": {"match": {"value": "C"}},
            "error_retries": [{}] * (n < retried),
        }
        for n in range(12)
        for epoch in range(epochs)
    ]
    spec = {"task": "quiz", "model": model, "dataset": {"sample_ids": list(range(12))}}
    spec["config"] = {"epochs": epochs, "epochs_reducer": [reducer]}
    results = {
        "scores": [{"name": "match", "metrics": {"accuracy": {"name": "accuracy", "value": 1}}}]
    }
    log = {"status": "success", "eval": spec, "plan": {}, "results": results, "samples": samples}
    (space.folder / f"{model}.json").write_text(json.dumps({"version": 2, **log}))
    return f"{model}.json"


@pytest.mark.parametrize(
    ("theirs", "ours", "is_same"),
    [
        ((1, "mean"), (5, "max"), False),
        ((2, "max"), (5, "max"), False),
        ((5, "mean"), (5, "pass_at_3"), False),
        ((5, "max"), (5, "max"), True),
        ((3, "pass_at_3"), (5, "pass_at_3"), True),
        ((1, "max"), (5, "mean"), True),
    ],
)
def test_the_best_of_five_trials_is_another_test(space, theirs, ours, is_same):
    logs = [inspect_log(space, "theirs", *theirs), inspect_log(space, "ours", *ours)]
    for options in ((), ("--rank",)):
        compared = space.run("compare", *logs, *options, "--json")
        assert compared.rules == (set() if is_same else {"compare.setting"})
        assert compared.code == (0 if is_same else 1)


@pytest.mark.parametrize(("retried", "warns"), [(6, True), (1, False), (0, False)])
def test_the_retries_in_an_imported_inspect_log(space, retried, warns):
    run = space.ok("import", inspect_log(space, "ours", retried=retried))["id"]
    assert space.ok("report", run)["retried"] == retried
    for found in (cautions(space, "audit"), receipt_cautions(space, run)):
        assert list(found) == ["run.retries"] * warns


@pytest.mark.parametrize(("language", "is_related"), [("en", True), ("de", False)])
def test_a_live_run_under_another_name(space, language, is_related):
    for name, each in (("pilot", "en"), ("launch", language)):
        with space.entered(), record(name, FRUIT, system="ours", conditions={"in": each}) as run:
            for task in FRUIT:
                run.result(task, name == "launch")
    space.ok("export", "x.zip", "--only", run.id)
    assert list(cautions(space, "verify", "x.zip")) == ["tasks.related"] * is_related


@pytest.mark.parametrize(("system", "is_related"), [("ours", True), ("theirs", False)])
def test_a_run_that_was_killed_is_an_attempt_too(space, system, is_related):
    with space.entered(), record("pilot", FRUIT, system=system) as pilot:
        pilot.result("apple", 0)
        with record("launch", FRUIT, system="ours") as run:
            for task in FRUIT:
                run.result(task, 1)
        assert list(cautions(space, "report", run.id)) == ["tasks.related"] * is_related


@pytest.mark.parametrize("asked_first", [True, False])
def test_a_run_that_did_not_wait_for_its_rejection(space, asked_first):
    grant_approver(space)
    if asked_first:
        write_coins(space, gated=True).ok("gate", "request")
    campaign = write_coins(space).ok("run")["id"]
    if not asked_first:
        write_coins(space, gated=True).ok("gate", "request")
    write_coins(space, gated=True).ok("gate", "reject", "--reason", "unsafe")
    space.ok("export", "x.zip", "--only", campaign)
    for command in (("audit",), ("verify", "x.zip")):
        assert list(cautions(space, *command)) == ["gate.bypassed"] * asked_first


@pytest.mark.parametrize("tasks", [(), ("--task", "0")])
def test_an_excerpt_of_what_was_retracted_is_no_clean_evidence(space, tasks):
    retracted, other = live(space, [1, 1, 0]), live(space, [1, 0], name="other")
    space.ok("retract", retracted, *tasks, "--reason", "the answers leaked")
    for run, expected in ((retracted, ["retraction.in_excerpt"]), (other, [])):
        space.ok("export", f"{run}.zip", "--only", run)
        assert list(cautions(space, "verify", f"{run}.zip")) == expected
    assert cautions(space, "audit") == {}


def with_mark(space, mark, **code):
    path = write_coins(space, tasks=12, **code).folder / "campaign.toml"
    criterion = f'{{metric = "valid_success", system = "clarify", at_least = {mark}}}'
    path.write_text(f"criteria = [{criterion}]\n{path.read_text()}")
    return space


def said_by_run(space):
    """Return the rules of the cautions that ``run`` gives, which must be those of the report."""
    result = space.ok("run")
    assert result["criteria"]["outcome"] == "met"
    rules = {each["rule"] for each in result["cautions"]}
    assert rules == cautions(space, "report", result["id"]).keys()
    return rules


def test_run_says_that_a_met_mark_was_moved(space):
    with_mark(space, 0.9).ok("run", code=4)
    assert said_by_run(with_mark(space, 0.5)) == {"tasks.related"}


def test_run_says_that_what_met_the_mark_was_retracted(space):
    assert said_by_run(with_mark(space, 0.5)) == set()
    space.ok("retract", "coins", "--reason", "the answers leaked")
    assert said_by_run(space) == {"retraction.favourable", "retraction.nothing_left"}


def test_run_says_that_a_refusal_was_got_round(space):
    grant_approver(space)
    with_mark(space, 0.5, gated=True).ok("gate", "request")
    space.ok("gate", "reject", "--reason", "unsafe")
    assert said_by_run(with_mark(space, 0.5)) == {"gate.bypassed"}


def test_run_says_that_a_file_was_not_declared(space):
    (space.folder / "score.txt").write_text("1")
    with_mark(space, 0.5, run="return float(open('score.txt').read()) * (arm == 'clarify')")
    assert said_by_run(space) == {"files.undeclared"}


@pytest.mark.parametrize(("second", "warns"), [([100, 0, 0], True), ([1, 0.5, 0], False)])
@pytest.mark.parametrize("options", [(), ("--rank",)])
def test_a_side_on_another_scale(space, second, warns, options):
    runs = [live(space, each, name=name) for name, each in (("a", [1, 1, 0]), ("b", second))]
    compared = space.ok("compare", *runs, *options, "--strict", code=int(warns))
    assert [each["rule"] for each in compared["findings"]] == ["compare.scale"] * warns


@pytest.mark.parametrize(("second", "warns"), [([100, 0, 0], True), ([1, 0.5, 0], False)])
def test_a_leaderboard_says_that_a_result_is_on_another_scale(space, second, warns):
    for name, scores in (("a", [1, 1, 0]), ("b", second)):
        live(space, scores, name=name)
    with space.auditing() as audited:
        [board] = benchmarks(audited)
    assert ("Check that they are on one scale" in board.finding) == warns
