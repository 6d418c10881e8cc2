"""A second try at one question draws a caution. Other work on the same tasks is only listed."""

import json

import pytest

from support.cautions import cautions, live, lose, receipt_cautions, write_coins
from support.systems import write_comparison


def edit(space, name, *changes):
    path = space.folder / name
    text = path.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)


def warned(space, subject):
    """Say whether the report warns of another attempt, having checked that its excerpt agrees."""
    found = "tasks.related" in cautions(space, "report", subject)
    space.ok("export", "one.zip", "--only", subject)
    assert ("tasks.related" in cautions(space, "audit", "one.zip")) == found
    space.ok("audit")
    return found


@pytest.mark.parametrize(
    ("changes", "is_attempt"),
    [
        ([], True),
        ([("clarify", "renamed")], True),
        ([("large", "small")], True),
        ([("clarify", "curate"), ("large", "small")], False),
    ],
    ids=["same arm", "same parameters", "same name", "another arm"],
)
def test_another_study_on_the_same_tasks_is_an_attempt_only_of_the_same_arm(
    space, changes, is_attempt
):
    write_coins(space).ok("run")
    edit(write_coins(space, study="other"), "campaign.toml", *changes)
    second = space.ok("run")["id"]
    assert len(space.ok("report", second)["related"]) == 1
    assert warned(space, second) == is_attempt


@pytest.mark.parametrize(
    ("changes", "is_attempt"),
    [
        ([], True),
        ([('"old"', '"-"'), ('"New/GPT-5.1"', '"old"'), ('"-"', '"New/GPT-5.1"')], True),
        ([("New/GPT-5.1", "third")], False),
    ],
    ids=["same systems", "places changed", "only the same baseline"],
)
def test_a_shared_baseline_makes_no_attempt(space, changes, is_attempt):
    write_comparison(space, criteria="").ok("run")
    edit(space, "campaign.toml", ('study = "quiz"', 'study = "other"'), *changes)
    assert warned(space, space.ok("run")["id"]) == is_attempt


@pytest.mark.parametrize("erase", [True, False])
def test_an_erasure_does_not_hide_an_attempt(space, erase):
    write_coins(space, query='f"Secret {n}."').ok("run")
    second = write_coins(space, study="other").ok("run")["id"]
    if erase:
        space.ok("erase", "--containing", "Secret", "--reason", "asked")
    assert warned(space, second) == erase


@pytest.mark.parametrize(("group", "count"), [("None", 3), ('"sums"', 0)])
def test_copies_in_a_comparison_are_a_caution_unless_they_are_declared(space, group, count):
    write_comparison(space, criteria="")
    edit(space, "quiz.py", ('f"{n}+1", target=n + 1', f'"1+1", target=2, group={group}'))
    found = cautions(space, "report", space.ok("run")["id"])
    assert {rule: each["count"] for rule, each in found.items()} == (
        {"tasks.copies": count} if count else {}
    )


def imported(space, name, ids, *options):
    (space.folder / name).write_text(
        "id,score\n" + "".join(f"{n},{(n + len(name)) % 2}\n" for n in ids)
    )
    return space.ok("import", name, *options)


@pytest.mark.parametrize(
    ("ids", "listed"), [(range(5), 0), (range(8), 1), ([1, 3, 5, 7], 1)], ids=str
)
def test_tables_that_count_to_different_numbers_are_not_related(space, ids, listed):
    imported(space, "first.csv", range(8))
    imported(space, "second.csv", ids)
    report = space.ok("report", "second")
    assert len(report["related"]) == listed
    assert "tasks.related" not in {each["rule"] for each in report["cautions"]}


@pytest.mark.parametrize("plan", [[], ["--tasks", "4"]])
def test_every_command_says_when_no_plan_is_stated(space, plan):
    assert imported(space, "scores.csv", range(4), *plan)["plan_stated"] == bool(plan)
    for command in (["check", "scores.csv", *plan], ["import", "scores.csv", *plan]):
        assert ("missing tasks cannot be detected" in space.run(*command).out) != bool(plan)
    assert ("?" in space.run("report", "scores").out) != bool(plan)
    space.ok("report", "scores", "-o", "report.html")
    assert ("4 of 4 planned" in (space.folder / "report.html").read_text()) == bool(plan)


def test_a_file_that_states_its_size_has_a_plan(space):
    (space.folder / "BFCL_v3_simple_score.json").write_text(
        '{"accuracy": 0.5, "correct_count": 1, "total_count": 2}\n{"id": "a", "valid": false}\n'
    )
    assert space.ok("import", "BFCL_v3_simple_score.json")["plan_stated"]
    assert cautions(space, "audit") == {}


def test_an_earlier_size_does_not_hide_a_later_attempt(space):
    first = write_coins(space).ok("run")["id"]
    then = space.ok("audit")["size"]
    write_coins(space, study="dice", query='f"Roll die {n}."').ok("run")
    assert cautions(space, "report", first, "--at", then) == {}
    second = write_coins(space, tasks=3).ok("run")["id"]
    assert second in cautions(space, "report", first, "--at", then)["report.later"]["message"]


@pytest.mark.parametrize(("name", "listed"), [("quiz2", 1), ("quiz-retry", 1), ("riddles", 0)])
def test_a_number_after_a_live_runs_name_does_not_hide_the_first(space, name, listed):
    live(space, [0, 1])
    assert len(space.ok("report", live(space, [1, 1], name=name))["related"]) == listed


def test_a_receipt_says_that_its_campaign_never_closed(space):
    campaign = write_coins(space).ok("run", "--shard", "0/2")["id"]
    assert "is open" in receipt_cautions(space, campaign)["campaign.unfinished"]["message"]
    space.ok("abandon", campaign, "--reason", "it went badly")
    (space.folder / "r.json").unlink()
    assert "abandoned" in receipt_cautions(space, campaign)["campaign.unfinished"]["message"]


@pytest.mark.parametrize("design", ["arms", "systems"])
@pytest.mark.parametrize("same_tasks", [True, False])
def test_a_new_study_and_edited_code_do_not_hide_a_refusal(space, design, same_tasks):
    space.ok("key", "grant", "approver", space.ok("key", "new")["public_key"], "--holder", "far")
    if design == "arms":
        write_coins(space, gated=True)
        code, study, query = "arena.py", '"coins"', "Toss coin"
    else:
        write_comparison(space, tasks=2, evaluation_keys="gated = true", criteria="")
        code, study, query = "quiz.py", '"quiz"', "+1"
    space.ok("gate", "request")
    space.ok("gate", "reject", "--reason", "unsafe")
    edit(space, "campaign.toml", (study, '"other"'), ("gated = true", ""))
    edit(space, code, ("\nclass ", "\n# Edited.\nclass "))
    if not same_tasks:
        edit(space, code, (query, "Another task"))
    space.ok("export", "one.zip", "--only", space.ok("run")["id"])
    for source in ([], ["one.zip"]):
        assert list(cautions(space, "audit", *source)) == ["gate.bypassed"] * same_tasks


@pytest.mark.parametrize(("kept", "expected"), [(4, []), (2, ["run.missing"])])
def test_rows_deleted_from_a_file_that_counts_them_are_a_caution(space, kept, expected):
    cases = [{"input": f"q{n}", "success": n < 2, "metricsData": []} for n in range(kept)]
    run = {"testCases": cases, "metricsScores": [], "testPassed": 2, "testFailed": 2}
    (space.folder / "run.json").write_text(json.dumps(run))
    space.run("import", "run.json")
    assert list(cautions(space, "audit")) == expected


@pytest.mark.parametrize("field", ["attempts", "refusals"])
def test_an_excerpt_that_understates_a_caution_fails_the_whole_audit(space, monkeypatch, field):
    space.ok("key", "grant", "approver", space.ok("key", "new")["public_key"], "--holder", "far")
    write_coins(space, gated=True).ok("gate", "request")
    space.ok("gate", "reject", "--reason", "unsafe")
    write_coins(space).ok("run")
    second = write_coins(space, tasks=3).ok("run")["id"]
    with monkeypatch.context() as lying:
        lying.setattr(f"evalledger.projections.excerpt.statement.count_{field}", lambda *_, **__: 0)
        space.ok("export", "one.zip", "--only", second)
    assert "excerpt.understated" in space.run("audit", "--json").rules


@pytest.mark.parametrize(("name", "expected"), [("quiz", ["report.later"]), ("other", [])])
def test_an_earlier_size_does_not_hide_a_later_run(space, name, expected):
    first, size = live(space, [1, 1]), len(space.ok("log"))
    live(space, [0, 0], name=name)
    assert list(cautions(space, "report", first, "--at", size)) == expected


def test_an_earlier_size_does_not_hide_an_attempt_under_another_study(space):
    first, size = write_coins(space).ok("run")["id"], len(space.ok("log"))
    write_coins(space, study="renamed").ok("run")
    assert list(cautions(space, "report", first, "--at", size)) == ["report.later"]


def test_lost_history_leaves_unknown_what_it_may_have_held(space):
    (space.folder / "need.toml").write_text("unretracted = true\nmax_related = 0")
    before = live(space, [1], name="early")
    space.ok("report", before, "--require", "need.toml")
    lose(space, lambda: live(space, [0]))
    for run, unretracted in ((before, "unknown"), (live(space, [1]), "met")):
        found = space.ok("report", run, "--require", "need.toml", code=3)["requirements"]
        assert [each["outcome"] for each in found] == [unretracted, "unknown"]
    assert space.run("list").out.count("1 caution") == 2


@pytest.mark.parametrize(
    ("system", "warns"), [("OURS ", True), ("o\u200burs", True), ("ours2", False)]
)
def test_a_name_that_reads_the_same_is_the_same_system(space, system, warns):
    live(space, [0, 0], system="ours")
    again = live(space, [1, 1], system=system)
    assert list(cautions(space, "report", again)) == ["tasks.related"] * warns
