"""Comparing systems from the command line: results, failures and bad files."""

import json
from collections import Counter

import pytest

from evalledger.domain.campaign.trial_events import parse_transcript
from support.campaigns import small_campaign, types
from support.forger import Forger
from support.systems import CRITERION, NEW, small_comparison, solved, write_comparison

FASTER = CRITERION.replace("accuracy", "latency").replace("at_least", "at_most")


def edit(space, name, old, new):
    path = space.folder / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def aborts(space):
    return [each.data for each in Forger(space).all("cell.aborted")]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    space = small_comparison(tmp_path_factory.mktemp("finished"), keys="trials = 2")
    space.printed = space.run("run")
    return space


def test_a_run_ends_with_its_decision_and_its_spend(finished):
    assert finished.printed.code == 0
    assert "It spent $4.00 and 160 tokens" in finished.printed.out
    assert finished.printed.out.splitlines()[-1].startswith(
        f"Met: {NEW} is at least 50 points better"
    )
    rows = finished.ok("report", "quiz")["systems"]
    means = {(row["system"], row["metric"]): (row["n"], row["mean"]) for row in rows}
    assert means["old", "accuracy"] == (8, 0.5)
    assert means[NEW, "latency"] == (8, 1.5)


def test_each_cell_is_solved_once_and_systems_take_turns(finished):
    assert finished.ok("run")["criteria"]["outcome"] == "met"
    calls = [line.split() for line in solved(finished)]
    assert len(calls) == len(set(map(tuple, calls))) == 16
    assert Counter(system for _, system, _ in calls[::2]) == {"old": 4, NEW: 4}
    assert [task for task, *_ in calls[::2]] == [task for task, *_ in calls[1::2]]


def test_a_transcript_has_what_grading_again_needs(finished):
    with finished.auditing() as audited:
        recorded = [each for each in audited.events("cell/") if each.fact.TYPE == "output.recorded"]
        text = audited.context.read(recorded[2].attachments["transcript"], parse_transcript)
    assert (text.input, text.target, text.output) == ({"query": "1+1"}, 2, 2)


def test_receipts_excerpts_erasure_and_retraction(tmp_path):
    space = small_comparison(tmp_path, keys="trials = 2")
    # Without its spaces, the erased text would turn up now and then in a signature's base64.
    edit(space, "quiz.py", "{n}+1", "{n} + 1")
    space.ok("run")
    space.ok("receipt", "quiz", "-o", "receipt.json")
    assert space.run("verify", "receipt.json", "--trust", space.fingerprint).code == 0
    space.ok("export", "one.zip", "--only", "quiz")
    assert space.ok("audit", "one.zip", "--trust", space.fingerprint)["verdict"] == "passed"
    assert b"3 + 1" in space.ledger.read_bytes()
    space.ok("erase", "--containing", "3 + 1", "--reason", "asked")
    assert b"3 + 1" not in space.ledger.read_bytes()
    space.ok("retract", "quiz", "--task", "t01", "--reason", "leaked")
    assert space.ok("audit")["verdict"] == "passed"
    assert space.run("report", "quiz", "--json").json["retractions"][0]["tasks"] == ["t01"]


def test_another_mark_is_another_campaign_with_no_stream_in_common(finished, tmp_path):
    space = finished.copy(tmp_path / "copy")
    first = space.ok("list")[0]["id"]
    before = {each["stream"] for each in space.ok("log")}
    size = len(space.ok("log"))
    edit(space, "campaign.toml", "at_least = 0.5", "at_least = 0.51")
    result = space.ok("run", code=4)
    assert (result["verdict"], result["criteria"]["outcome"]) == ("passed", "not_met")
    assert not before & {each["stream"] for each in space.ok("log")[size:]}
    assert "at_least" in space.run("diff", first, result["id"]).out


def test_shards_add_up_and_criteria_are_unknown_until_then(space):
    write_comparison(space)
    part = space.ok("run", "--shard", "0/2", code=3)
    assert (part["verdict"], part["criteria"]["outcome"]) == ("passed", "unknown")
    assert space.ok("run", "--shard", "1/2")["status"] == "closed"
    assert len(solved(space)) == 8


def test_an_anchor_comes_before_every_start(tmp_path, outside):
    space = outside.serve(small_comparison(tmp_path))
    anchors = space.ok("run")["anchors"]
    assert anchors
    assert all(each.refs["anchor"] == anchors for each in Forger(space).all("trial.started"))


def test_a_gated_comparison_runs_nothing_before_its_approval(space):
    write_comparison(space, evaluation_keys="gated = true")
    assert "gated" in space.ok("run", code=1)["blockers"][0]
    assert "0.5" in space.run("gate", "request").out
    assert solved(space) == []


def test_a_failed_grader_buys_no_second_answer(space):
    write_comparison(space, grade="if first_time(task.id): raise OSError('the judge is down')")
    assert space.ok("run")["aborted_now"] == 4
    assert len(solved(space)) == types(space).count("output.recorded") == 8


def test_an_erased_output_is_not_solved_again(space):
    stop = "if first_time('stop'): raise KeyboardInterrupt"
    write_comparison(space, grade=stop, keys="max_attempts = 2")
    assert space.run("run").code == 130
    space.ok("erase", "--containing", "0+1", "--reason", "asked")
    assert space.ok("run", code=3)["cells"]["aborted"] == 1
    assert [each["category"] for each in aborts(space)] == ["interrupted", "erased"]
    assert len(solved(space)) == 8


@pytest.mark.parametrize(
    ("step", "statement", "message"),
    [
        ("grade", "return 1.5", "accuracy is 1.5, outside its declared range of 0 to 1"),
        ("grade", "return float('nan')", "accuracy is nan; return a finite number"),
        ("grade", "return {'accuracy': 1, 'style': 1}", "'style' is not declared"),
        ("grade", "return {}", "the declared metric accuracy has no value"),
        ("grade", "return None", "accuracy is of type NoneType"),
        ("solve", "return Answer(1, metrics={'speed': 1})", "'speed' is not declared"),
        ("solve", "return Answer(1, usage={'cost_usd': -1})", "usage.cost_usd"),
        ("solve", "return {1, 2}", "should be JSON data, but holds a set"),
        ("solve", "return object()", "take the text out of a client's reply"),
        ("solve", "__import__('json').loads('')", "(char 0) (quiz.py, line"),
        ("solve", "raise SystemExit(5)", "solve() raised SystemExit: 5 (quiz.py, line"),
    ],
)
def test_a_bad_value_fails_its_attempt_in_words(space, step, statement, message):
    hook = {step: f"if task.id == 't03' and first_time('fault'): {statement}"}
    write_comparison(space, **hook)
    assert space.ok("run")["cells"]["completed"] == 8
    [abort] = aborts(space)
    assert message in abort["message"]


def mean_latency(space):
    rows = space.ok("report", "quiz")["systems"]
    return next(each["mean"] for each in rows if each["metric"] == "latency")


def test_a_latency_that_nobody_gives_is_the_time_that_solve_took(space):
    fails_once = "if first_time('grade'): raise OSError('down')"
    write_comparison(space, solve="time.sleep(0.01); return n + 1", grade=fails_once, criteria="")
    assert space.ok("run")["cells"]["completed"] == len(solved(space)) == 8
    assert mean_latency(space) >= 0.01
    assert space.ok("recheck", "quiz", "campaign.toml", "--seed", "any")["disagreed"] == []


def test_a_grade_replaces_the_runners_timing_but_not_the_systems_own(space):
    solve = "if not (task.id == 't03' and system.name != 'old'): return n + 1"
    grade = "return {'accuracy': 1, 'latency': 70}"
    write_comparison(space, solve=solve, grade=grade, keys="max_attempts = 1", criteria="")
    assert space.ok("run", code=3)["cells"]["completed"] == 7
    assert "may not give it again" in aborts(space)[0]["message"]
    assert {e.data["scores"]["latency"] for e in Forger(space).all("output.graded")} == {70}
    rows = space.run("report", "quiz", "--json").json["systems"]
    assert [each["mean"] for each in rows if each["metric"] == "latency"] == [70, 70]


def test_a_latency_in_another_unit_is_not_guessed(space):
    write_comparison(space, solve="return 1", keys="max_attempts = 1")
    edit(space, "campaign.toml", 'unit = "s"', 'unit = "ms"')
    assert "latency has no value; return it from" in space.run("run").out


def test_a_lost_cell_counts_against_the_criterion(space):
    fault = "if (task.id, system.name) == ('t00', 'old'): raise OSError('down')"
    latency = CRITERION.replace("accuracy", "latency")
    write_comparison(space, solve=fault, keys="max_attempts = 1", criteria=CRITERION + latency)
    items = space.ok("run", code=3)["criteria"]["items"]
    assert [(each["value"], each["outcome"]) for each in items] == [
        (0.25, "not_met"),
        (None, "unknown"),
    ]


@pytest.mark.parametrize(
    ("mark", "grade", "caution"),
    [
        ("-0.02", "return str(output) == task.target", "both have 0, the worst value"),
        ("-2", "pass", "any results at all would meet"),
        ("-0.02", "return True", None),
        ("-0.02", "return task.id == 't00'", None),
    ],
)
def test_a_pass_that_shows_nothing_has_a_caution(space, mark, grade, caution):
    write_comparison(space, grade=grade, criteria=CRITERION.replace("0.5", mark))
    for said in (space.ok("run"), space.ok("report", "quiz")):
        assert said["criteria"]["outcome"] == "met"
        found = [caution in each["message"] for each in said["cautions"]]
        assert found == ([True] if caution else [])


def test_copies_of_a_task_are_one_group(space):
    write_comparison(space)
    edit(
        space,
        "quiz.py",
        'f"{n}+1", target=n + 1',
        'str(n // 2), group="g" if n in (1, 2) else None',
    )
    edit(space, "quiz.py", "range(4)", "range(6)")
    space.ok("preflight")
    forger = Forger(space)
    tasks = forger.read(forger.find("preflight.passed"), "plan")["tasks"]
    assert [each["group"] for each in tasks] == [0, 0, 0, 0, 1, 1]
    assert tasks[1]["tags"] == {"odd": "true"}


@pytest.mark.parametrize(
    ("tasks", "criterion", "warning"),
    [
        (4, CRITERION.replace('on = "estimate"', ""), "too few groups (4 task groups)"),
        (20, CRITERION.replace('on = "estimate"', ""), None),
        (4, CRITERION.replace("0.5", "50"), "outside the range of accuracy"),
        (4, CRITERION.replace("0.5", "-2"), "is met by any results. Write the mark on the scale"),
        (4, CRITERION.replace("0.5", "-0.99"), None),
        (4, FASTER.replace("estimate", "interval"), "needs 10"),
        (4, FASTER, None),
        (4, FASTER.replace("at_most", "at_least"), "is easier to meet the worse New/GPT-5.1 does"),
        (4, FASTER + FASTER.replace("at_most = ", "at_least = -"), None),
    ],
)
def test_preflight_warns_of_a_mark_that_cannot_be_met_or_missed(space, tasks, criterion, warning):
    write_comparison(space, tasks=tasks, criteria=criterion)
    warnings = space.ok("preflight")["warnings"]
    assert [warning in each for each in warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('metric = "accuracy"', 'metric = "acuracy"', "did you mean 'accuracy'?"),
        ('against = "old"', 'against = "prod"', "no system 'prod'; it has: old, New"),
        ("at_least = 0.5", "", "give either at_least or at_most"),
        ("at_least", "atleast", "did you mean at_least?"),
        ('name = "old"', 'name = "old"\nheat = 1', "systems[0]: 'heat' is not a known key. A"),
        ("[[systems]]", "[[system]]", "write [[systems]] above each system"),
        ("[[criteria]]", "[criteria]", "write each as [[criteria]]"),
        ("{ range = [0, 1] }", "[0, 1]", "accuracy = { range = [0, 1] }"),
        ("[0, 1]", "[1, 0]", "[lowest, highest]"),
        ('name = "old"', f'name = "{NEW}"', "is given twice"),
        ("[evaluation]", "[arena]", "mixes two designs"),
        ("quiz.py:Quiz", "quiz.py:Quizz", "did you mean Quiz?"),
        ('study = "quiz"', 'study = "quiz"\ntrials = 1000000000', "the limit is 1,000,000"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_recorded(space, old, new, message):
    write_comparison(space)
    edit(space, "campaign.toml", old, new)
    before = types(space)
    assert message in space.ok("run", code=2)["error"]
    assert types(space) == before


def test_a_credential_never_reaches_the_plan(space):
    write_comparison(space)
    edit(space, "campaign.toml", "max_tokens = 5", 'api_key = "hunter2-hunter2"')
    assert "looks like a credential" in space.ok("run", code=1)["blockers"][0]
    assert b"hunter2" not in space.ledger.read_bytes()


def test_an_arena_is_given_the_target_only_to_run(tmp_path):
    hook = "assert task.target == {'treat': None, 'run': 7}[step] and task.tags == {'a': 'b'}"
    space = small_campaign(tmp_path, tasks=1, hook=hook)
    edit(space, "arena.py", "world={", "target=7, tags={'a': 'b'}, world={")
    assert space.ok("run")["cells"]["completed"] == 1


def paired_criterion(**fields):
    fields = {"metric": "valid_success", "system": "curate", "on": "estimate"} | fields
    return "[[criteria]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in fields.items())


def test_a_paired_campaign_has_criteria_and_its_own_preflight(tmp_path):
    criteria = [
        paired_criterion(against="no_op", at_least=0, model="GPT 5"),
        paired_criterion(against="clarify", at_most=-0.75, model="b"),
        paired_criterion(metric="contract_preserved", at_least=1, model="b"),
    ]
    space = small_campaign(tmp_path, keys='models = ["GPT 5", "b"]\n' + "".join(criteria))
    items = space.ok("run", code=4)["criteria"]["items"]
    assert [(each["value"], each["outcome"]) for each in items] == [
        (-0.25, "not_met"),
        (-0.75, "met"),
        (1.0, "met"),
    ]
    edit(space, "campaign.toml", "at_least = 0\n", "at_least = -1\n")
    space.ok("preflight")
    assert len({each.stream for each in Forger(space).all("preflight.passed")}) == 2
    edit(space, "campaign.toml", 'model = "GPT 5"', "")
    assert "say which model" in space.ok("preflight", code=2)["error"]
