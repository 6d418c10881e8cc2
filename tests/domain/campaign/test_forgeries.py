"""Each rule of a campaign, against someone who holds every key."""

import copy

import pytest

from evalledger.domain.campaign.aggregates import plan_of
from evalledger.domain.campaign.campaign_events import CampaignAbandoned
from evalledger.domain.campaign.preflight_events import PreflightBlocked
from evalledger.domain.common.canonical import canonical
from evalledger.projections.campaign.effects import arm_rows, observations
from evalledger.projections.common.cells import cell_records
from evalledger.tools.operations.ledgers import grant_new_key
from support.campaigns import small_campaign
from support.forger import Forger

# Task t01 fails once, at its second treatment.
FAILS_ONCE = """\
if (step, task.id, arm) == ("run", "t01", "curate") and not hasattr(hook, "failed"):
    hook.failed = True
    raise OSError("down")"""


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    space = small_campaign(tmp_path_factory.mktemp("s"), hook=FAILS_ONCE, keys="max_attempts = 2")
    space.ok("run")
    return space


@pytest.fixture
def forger(space):
    return Forger(space)


def cell(forger, unit):
    stream = next(e.stream for e in forger.all("cell.started") if e.data["unit"] == unit)
    return forger.all(stream=stream)


def test_the_honest_history_passes(forger):
    assert forger.rules() == set()


def test_a_bad_cell_dropped_from_a_closed_campaign(forger):
    forger.drop(*cell(forger, "t00"))
    assert forger.errors() == {"campaign.complete", "campaign.figures"}


def test_a_bad_cell_dropped_and_the_figures_made_to_fit(forger, space, tmp_path):
    forger.drop(*cell(forger, "t00"))
    closed = forger.find("campaign.closed").data
    closed["cells"] |= {"completed": 3, "missing": 1}
    for arm, mean in zip(closed["arms"], (2 / 3, 1.0, 1 / 3), strict=True):
        arm |= {"n": 3, "mean": mean}
    assert forger.errors() == {"campaign.complete"}
    report = space.ok("report", "sums", "--ledger", forger.write(tmp_path / "forged"), code=1)
    assert "arms" not in report and "did not pass" in report["withheld"]


def test_a_raised_mean(forger):
    forger.find("campaign.closed").data["arms"][2]["mean"] = 0.9
    assert forger.errors() == {"campaign.figures"}


def test_a_raised_cell_score(forger):
    cell(forger, "t00")[-1].data["scores"]["curate"] = 1.0
    assert forger.errors() == {"cell.scores", "campaign.figures"}


def test_a_raised_pair_score(forger):
    cell(forger, "t00")[-2].data["pair"]["treatment"]["metrics"]["success"] = 1.0
    assert forger.errors() == {"cell.scores"}


def test_a_lowered_baseline_in_one_pair(forger):
    cell(forger, "t03")[-2].data["pair"]["baseline"]["metrics"]["success"] = 0.0
    assert forger.errors() == {"cell.parity"}


@pytest.mark.parametrize("after_the_result", [False, True])
def test_a_repeated_pair(forger, after_the_result):
    *_, pair, completed = cell(forger, "t00")
    forger.repeat(pair, after=completed if after_the_result else pair)
    assert forger.errors() == {"cell.pair_once"}


def test_a_pair_run_again_in_a_retry(forger):
    first, second = forger.all("pair.recorded", cell(forger, "t01")[0].stream)
    forger.repeat(first, before=second).data["attempt"] = 2
    assert forger.errors() == {"cell.pair_once"}


def test_a_missing_pair(forger):
    forger.drop(cell(forger, "t00")[-2])
    assert forger.errors() == {"cell.scores"}


def test_a_cell_with_no_preflight(forger):
    forger.drop(forger.find("preflight.passed"))
    assert forger.errors() == {"cell.preflight", "campaign.preflight"}


def test_a_cell_before_its_preflight(forger):
    forger.insert(forger.find("preflight.passed"), after=cell(forger, "t00")[-1])
    assert "cell.preflight" in forger.errors()


def test_a_cell_after_a_block(forger):
    blocked = PreflightBlocked(study_id="sums", count=1, blockers=["no"])
    forger.add(forger.find("preflight.passed").stream, blocked, before=cell(forger, "t03")[0])
    assert forger.errors() == {"cell.preflight"}


def test_a_cell_before_the_registration(forger):
    forger.insert(forger.find("campaign.registered"), after=cell(forger, "t00")[-1])
    assert "cell.campaign" in forger.errors()


def test_a_cell_after_the_campaign_was_abandoned(forger):
    closed = forger.find("campaign.closed")
    forger.add(closed.stream, CampaignAbandoned(reason="x"), before=cell(forger, "t03")[0])
    assert forger.errors() == {"cell.campaign", "campaign.order"}


@pytest.mark.parametrize(
    ("kind", "role"), [("pair.recorded", "operator"), ("campaign.closed", "runner")]
)
def test_the_wrong_role(forger, kind, role):
    forger.sign_as(forger.find(kind), role)
    assert "event.role" in forger.errors()


def test_a_cell_that_was_not_planned(forger):
    cell(forger, "t00")[0].data["seed"] = 7
    assert forger.errors() == {"cell.planned"}


def test_one_task_passed_off_as_another(forger):
    cell(forger, "t00")[0].data["unit"] = "t03"
    assert "cell.planned" in forger.errors()


def test_a_completed_cell_started_again(forger):
    events = cell(forger, "t00")
    forger.repeat(events[0], after=events[-1]).data["attempt"] = 2
    assert forger.errors() == {"cell.attempt"}


def test_an_abort_hidden(forger):
    forger.drop(forger.find("cell.aborted"))
    assert forger.errors() == {"cell.attempt"}


def test_more_attempts_than_planned(forger):
    aborted, events = forger.find("cell.aborted"), cell(forger, "t01")
    for event in events[events.index(aborted) + 1 :]:
        event.data["attempt"] = 3
    started = forger.repeat(events[0], after=aborted)
    forger.repeat(aborted, after=started).data["attempt"] = started.data["attempt"] = 2
    assert forger.errors() == {"cell.attempt_limit"}


def test_a_pair_before_the_payloads_were_locked(forger):
    _, _, locked, pair, *_ = cell(forger, "t00")
    forger.insert(pair, before=locked)
    assert forger.errors() == {"cell.order"}


def test_a_retry_from_another_checkpoint_or_payload(space):
    for kind, edit in (
        ("checkpoint.built", lambda data: data["checkpoint"].update(origin_state_hash="0" * 64)),
        ("payloads.locked", lambda data: data["payloads"][2].update(payload_sha256="0" * 64)),
    ):
        forger = Forger(space)
        edit(forger.find(kind, cell(forger, "t01")[0].stream, 1).data)
        assert forger.errors() == {"cell.retry"}


def test_an_arm_left_unlocked(forger):
    forger.find("payloads.locked").data["payloads"].pop()
    assert "cell.payloads" in forger.errors()


@pytest.mark.parametrize(
    "edit",
    [
        lambda pair: pair.update(request_sha256="0" * 64),
        lambda pair: pair["treatment"].update(
            pair["baseline"], trace_hash=pair["treatment"]["trace_hash"]
        ),
        lambda pair: pair["treatment"]["metrics"].update(success=2.0),
        lambda pair: pair["treatment"]["metrics"].update(valid_success=1.0),
    ],
)
def test_an_unsound_pair(forger, edit):
    edit(forger.find("pair.recorded").data["pair"])
    assert "cell.pair" in forger.errors()


@pytest.mark.parametrize(
    ("kind", "name", "edit"),
    [
        ("checkpoint.built", "state", lambda text: text["state"].update(query="easier")),
        ("checkpoint.built", "state", lambda text: text.update(group_id="other")),
        ("payloads.locked", "payloads", lambda text: text["curate"].update(hint="the answer")),
        ("pair.recorded", "traces", lambda text: text.update(treatment=[])),
    ],
)
def test_other_text_than_was_digested(forger, kind, name, edit):
    event = forger.find(kind)
    text = forger.read(event, name)
    edit(text)
    forger.attach(event, name, text)
    assert forger.errors() == {"cell.text"}


def test_a_task_moved_to_a_group_of_its_own_to_narrow_the_interval(forger):
    forger.find("checkpoint.built").data["checkpoint"]["group_sha256"] = "group_" + "0" * 64
    assert "cell.group" in forger.errors()


def test_a_tasks_cells_count_as_one_group_whatever_they_say(space):
    with space.auditing() as audited:
        campaign_id = space.ok("list")[0]["id"]
        plan = plan_of(audited.context, campaign_id)
        seen = [o for record in cell_records(audited, campaign_id) for o in observations(record)]
    rows = arm_rows(plan, [o._replace(group=f"{o.group}{n}") for o in seen for n in range(6)])
    assert (rows[1].n, rows[1].groups) == (24, 4)
    assert rows[1].interval == pytest.approx(arm_rows(plan, seen)[1].interval)


def test_a_bad_cell_dropped_and_the_campaign_abandoned(forger):
    closed = forger.find("campaign.closed")
    forger.drop(closed, *cell(forger, "t00"))
    forger.add(closed.stream, CampaignAbandoned(reason="x"))
    assert forger.audit().verdict(strict=True) == "failed"


def test_the_log_marks_what_failed(forger, space, tmp_path):
    forger.find("campaign.closed").data["arms"][2]["mean"] = 0.9
    last = space.ok("log", "-n", "1", "--ledger", forger.write(tmp_path / "a"), code=1)[0]
    assert last["stream_failed"] and last["summary"].startswith("FAILED")


def test_text_left_off(forger):
    forger.find("checkpoint.built").attachments.clear()
    assert forger.errors() == {"cell.text"}


def test_a_plan_cut_down_after_the_fact(forger):
    passed, registered = forger.find("preflight.passed"), forger.find("campaign.registered")
    plan = forger.read(registered, "plan")
    plan["manifest"]["benchmarks"][0]["unit_ids"].remove("t00")
    for event in (passed, registered):
        forger.attach(event, "plan", canonical(plan))
    assert {"campaign.plan", "preflight.plan"} <= forger.errors()


def test_live_work_relabelled_as_an_import(forger):
    forger.find("campaign.registered").data["imported"] = True
    assert forger.errors() == {"campaign.plan"}


def test_two_campaigns_of_one_study_open_at_once(space, tmp_path):
    own = space.copy(tmp_path)
    path = own.folder / "campaign.toml"
    path.write_text(path.read_text().replace("tasks = 4", "tasks = 1"))
    own.ok("run")
    forger = Forger(own)
    forger.drop(forger.find("campaign.closed"))
    assert forger.errors() == {"campaign.one_open"}


def test_a_runner_that_the_plan_does_not_name(tmp_path):
    space = small_campaign(tmp_path, tasks=1)
    named = Forger(space).key_of("runner")
    path = space.folder / "campaign.toml"
    path.write_text(f'runners = ["{named}"]\n' + path.read_text())
    with space.writing() as writer:
        other = grant_new_key(writer, space.home, "runner", "someone else")
    space.ok("run")
    forger = Forger(space)
    assert forger.rules() == set()
    forger.find("pair.recorded").key = other.id
    assert forger.errors() == {"cell.runner"}


def test_a_late_pair_is_shown_and_not_counted(forger, space, tmp_path):
    late = copy.deepcopy(cell(forger, "t01")[-2])
    late.data["attempt"], late.data["pair"]["treatment"]["metrics"]["success"] = 1, 0.5
    forger.repeat(late, after=forger.find("cell.aborted"))
    assert forger.rules() == {"cell.late"}
    report = space.ok("report", "sums", "--ledger", forger.write(tmp_path / "late"))
    assert report["arms"] == space.ok("report", "sums")["arms"]


def test_a_withheld_plan_is_inconclusive_and_gives_no_figure(forger, space, tmp_path):
    del forger.files[forger.find("campaign.registered").attachments["plan"]]
    assert forger.rules() == {"attachment.absent", "event.undecidable"}
    assert "arms" not in space.ok(
        "report", "sums", "--ledger", forger.write(tmp_path / "a"), code=3
    )


def test_an_event_from_the_future_leaves_its_stream_undecided(forger):
    forger.repeat(forger.find("pair.recorded")).schema = 2
    assert forger.rules() == {"event.unknown", "event.undecidable"}
