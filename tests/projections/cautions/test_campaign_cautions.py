"""Each way to a flattering campaign draws a caution, and its honest twin draws none."""

import pytest

from evalledger.domain.campaign.task_content import content_digest, merged_groups
from evalledger.ledger.write.writer import Writer
from support.cautions import cautions, grant_approver, live, receipt_cautions, write_coins
from support.reports import written

# The arm is no better than the baseline, but gets a second draw wherever it would score 0.
ARM_REDRAWS = """\
if arm == "clarify" and n % 2 == 0:
    fail_once(task)
return 1 if arm == "clarify" else n % 2"""
BASELINE_REDRAWS = """\
if arm == "no_op" and n % 2 == 0:
    fail_once(task)
return 1 if arm == "clarify" else n % 2"""
ONE_MISHAP = """\
if arm == "clarify" and n == 0:
    fail_once(task)
return float(arm == "clarify")"""


@pytest.mark.parametrize(("run", "who"), [(ARM_REDRAWS, "clarify"), (BASELINE_REDRAWS, "no_op")])
def test_an_effect_that_rests_on_retries_is_a_caution_in_every_form(space, run, who):
    write_coins(space, tasks=12, run=run).run("run")
    [caution] = cautions(space, "report", "coins").values()
    assert (caution["rule"], caution["count"]) == ("campaign.retries", 6)
    assert f"{who} failed 6 times" in caution["message"]
    assert "+0.000 in place of +0.500" in caution["message"]
    assert cautions(space, "audit") == {"campaign.retries": caution}
    forms = written(space, "coins")
    assert all("campaign.retries" in text for text in forms.values())
    assert forms["terminal"].splitlines()[4].startswith("Caution [campaign.retries]")


def test_a_retry_that_changes_no_conclusion_is_only_a_note(space):
    write_coins(space, tasks=12, run=ONE_MISHAP).ok("run")
    assert cautions(space, "audit") == {}
    [note] = space.ok("report", "coins")["findings"]
    assert "clarify failed 1 time" in note["message"] and "+0.917" in note["message"]


QUIZ = """\
from evalledger import Evaluation, Task

failed = set()

class Quiz(Evaluation):
    def tasks(self):
        return [Task(f"q{{n}}", f"Toss coin {{n}}.") for n in range(12)]

    def solve(self, task, system, trial):
        n = int(task.id[1:])
        if system.name == "new" and n in range(0, {failing}, 2) and n not in failed:
            failed.add(n)
            raise OSError("try again")
        return 1 if system.name == "new" else n % 2

    def grade(self, task, output):
        return output
"""
SYSTEMS = """\
study = "quiz"
evaluation = { class = "quiz.py:Quiz" }
systems = [{ name = "old" }, { name = "new" }]
criteria = [{ metric = "score", system = "new", at_least = 0.7, on = "estimate" }]
"""


@pytest.mark.parametrize("failing", [12, 0])
def test_retries_are_judged_where_systems_are_compared_too(space, failing):
    (space.folder / "quiz.py").write_text(QUIZ.format(failing=failing))
    (space.folder / "campaign.toml").write_text(SYSTEMS)
    space.run("run")
    found = cautions(space, "report", "quiz")
    assert list(found) == (["campaign.retries"] if failing else [])
    for words in ("new failed 6 times", "is not met", "+0.000 in place of +0.500"):
        assert all(words in each["message"] for each in found.values())
    space.ok("export", "one.zip", "--only", "quiz")
    assert cautions(space, "audit", "one.zip") == found


def test_one_task_under_twelve_ids_is_one_group(space):
    write_coins(space, tasks=12, query='"Toss."').ok("run")
    assert cautions(space, "report", "coins")["tasks.copies"]["count"] == 11
    arm = space.ok("report", "coins")["arms"][1]
    assert arm["groups"] == 1 and (arm["p"] is None or arm["p"] > 0.05)


@pytest.mark.parametrize("honest", [{"group": '"tosses"'}, {"world": '{"n": n}'}])
def test_copies_in_one_group_and_tasks_with_other_answers_are_no_caution(space, honest):
    write_coins(space, query='"Toss."', **honest).ok("run")
    assert cautions(space, "audit") == {}


def test_copies_join_their_whole_groups():
    groups = {"a": "g3", "b": "g2", "c": "g2", "d": "g1", "e": "g4"}
    merged = merged_groups(groups, {"b": "a", "d": "c"})
    assert merged == {"a": "g1", "b": "g1", "c": "g1", "d": "g1", "e": "g4"}


def test_labels_and_unset_fields_are_no_content():
    labels = {"id": "x", "group": "g", "split": "s", "tags": {"a": "b"}, "target": None}
    assert content_digest({"query": "q"}) == content_digest({"query": "q", **labels})
    assert content_digest({"query": "q"}) != content_digest({"query": "q", "world": 0})


@pytest.mark.parametrize(
    ("change", "shared"),
    [
        ({"study": "other", "id": 'f"T{n}"'}, [2]),
        ({"id": 'f"u{n}"', "query": 'f"Toss coin {n}!"'}, [0]),
        ({"study": "dice", "query": 'f"Roll die {n}."'}, []),
    ],
    ids=["same content", "same study", "only numbered alike"],
)
def test_an_earlier_try_is_found_by_content_or_study(space, change, shared):
    write_coins(space).ok("run")
    second = write_coins(space, **change).ok("run")["id"]
    assert [each["shared_tasks"] for each in space.ok("report", second)["related"]] == shared
    assert list(cautions(space, "report", second)) == ["tasks.related"] * len(shared)


def test_digests_are_erased_with_the_text_and_copies_stay_one_group(space):
    write_coins(space, query='"A secret."').ok("run")
    guess = content_digest({"query": "A secret."}).encode()
    assert any(guess in path.read_bytes() for path in space.folder.glob("evalledger.db*"))
    space.ok("erase", "--containing", "secret", "--reason", "asked")
    assert not any(guess in path.read_bytes() for path in space.folder.glob("evalledger.db*"))
    assert space.ok("report", "coins")["arms"][1]["groups"] == 1
    assert cautions(space, "report", "coins")["attachment.erased"]["count"] == 3
    assert "Unchecked: the digests" in space.run("report", "coins").out


@pytest.fixture
def asked(space):
    """A gated campaign whose approver has yet to answer."""
    grant_approver(space)
    write_coins(space, gated=True).ok("gate", "request")
    return space


@pytest.mark.parametrize("change", [{}, {"study": "renamed"}])
def test_a_rejection_that_was_got_round_is_a_caution(asked, change):
    asked.ok("gate", "reject", "--reason", "unsafe")
    campaign = write_coins(asked, **change).ok("run")["id"]
    assert "unsafe" in cautions(asked, "report", campaign)["gate.bypassed"]["message"]


def test_a_rejection_is_mended_by_the_same_approvers_approval(asked):
    asked.ok("gate", "reject", "--reason", "too few tasks")
    write_coins(asked, gated=True, tasks=3).ok("gate", "request")
    asked.ok("gate", "approve")
    campaign = asked.ok("run")["id"]
    assert cautions(asked, "audit") == receipt_cautions(asked, campaign) == {}


def test_a_rejection_of_other_work_is_no_caution(asked):
    asked.ok("gate", "reject", "--reason", "unsafe")
    write_coins(asked, study="dice", query='f"Roll die {n}."').ok("run")
    assert cautions(asked, "audit") == {}


def test_an_approval_that_was_withdrawn_later_shows_wherever_the_result_does(asked):
    asked.ok("gate", "approve")
    campaign = asked.ok("run")["id"]
    then = asked.ok("audit")["size"]
    asked.ok("gate", "revoke", "--reason", "I was misled")
    assert list(cautions(asked, "report", campaign)) == ["gate.withdrawn"]
    assert "misled" in receipt_cautions(asked, campaign)["gate.withdrawn"]["message"]
    assert "misled" in cautions(asked, "report", campaign, "--at", then)["report.later"]["message"]


@pytest.mark.parametrize(
    ("command", "rule"),
    [(("gate", "revoke"), "gate.withdrawn"), (("retract", "coins"), "retraction.in_receipt")],
)
def test_no_receipt_leaves_out_a_withdrawal_that_is_not_sealed_yet(asked, command, rule):
    asked.ok("gate", "approve")
    campaign = asked.ok("run")["id"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Writer, "seal_if_possible", lambda _: None)
        asked.ok("retract", live(asked, [1]), "--reason", "other work")
        assert receipt_cautions(asked, campaign) == {}
        asked.ok(*command, "--reason", "I was misled")
    refused = asked.run("receipt", campaign, "-o", "later.json")
    assert refused.code == 2 and "I was misled" in refused.err and "evalledger seal" in refused.err
    assert not (asked.folder / "later.json").exists()
    asked.ok("seal")
    assert list(receipt_cautions(asked, campaign)) == [rule]


def test_the_approver_and_the_report_see_each_arms_parameters(asked):
    assert "the-large-one" in asked.run("gate", "approve").out
    asked.ok("run")
    assert "the-large-one" in asked.run("report", "coins").out
    assert asked.ok("report", "coins")["parameters"]["clarify"] == {"model": "the-large-one"}


def test_an_earlier_size_is_named_with_what_came_later(space):
    campaign = write_coins(space).ok("run")["id"]
    then = space.ok("audit")["size"]
    assert "as of event" not in space.run("report", campaign, "--at", then).out
    grant_approver(space)
    assert f"as of event {then} of {then + 1}" in space.run("report", campaign, "--at", then).out
    assert cautions(space, "report", campaign, "--at", then) == {}

    space.ok("retract", campaign, "--reason", "a leak")
    assert "a leak" in cautions(space, "report", campaign, "--at", then)["report.later"]["message"]
    runner = space.ok("show", then - 2)["key"]
    space.ok("key", "revoke", runner, "--reason", "stolen", "--suspect-from", 5)
    assert "was declared suspect from event 5" in space.run("report", campaign, "--at", then).out


def test_a_retracted_figure_never_leads(space):
    campaign = write_coins(space, run="return float(arm == 'clarify' and n == 0)").ok("run")["id"]
    space.ok("retract", campaign, "--task", "t0", "--reason", "a leak")
    shown = space.run("report", campaign).out
    assert shown.index("no difference") < shown.index("+0.000") < shown.index("+0.500")
    shown = space.run("report").out
    assert shown.index("clarify, no difference") < shown.index("clarify, 50 points better")
    space.ok("retract", campaign, "--reason", "all leaked")
    shown = space.run("report", campaign).out
    assert shown.index("none of the figures below stands") < shown.index("+0.500")


def test_a_receipt_says_that_cells_were_lost(space):
    campaign = write_coins(space, run="return 1 / n").ok("run", code=3)["id"]
    assert receipt_cautions(space, campaign)["campaign.lost_cells"]["count"] == 1


def test_a_broken_installation_is_not_blamed_on_the_ledger(space, monkeypatch):
    write_coins(space).ok("run")

    def lacking(*_):
        raise ModuleNotFoundError("No module named 'numpy'")

    monkeypatch.setattr("evalledger.domain.campaign.campaign_rules.admit_close", lacking)
    result = space.ok("audit", code=2)
    assert result["verdict"] is None and "installation" in result["error"]
