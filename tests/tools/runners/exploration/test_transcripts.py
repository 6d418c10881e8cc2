"""Our host, given the scripts that upstream's host ran."""

import copy
import json

import pytest

from evalledger.domain.formats.chainlesschain.case_check import verify_case
from evalledger.domain.formats.chainlesschain.digests import own_digest
from evalledger.domain.formats.chainlesschain.journal import Round
from evalledger.domain.formats.chainlesschain.plan import ExplorationPlan
from evalledger.ledger.errors import RefusedError
from support.explorations import Troupe, budget, findings, meeting
from support.shared import data

# These follow from keys, clocks or the code of the tools.
OURS_ALONE = {
    "executionManifestDigest",
    "toolPolicyDigest",
    "requestDigest",
    "executionRequestDigest",
    "executionReceiptDigest",
    "checkpointDigest",
    "mergeDigest",
    "mergeReceiptDigest",
    "finalCheckpointDigest",
    "issuedAt",
    "wallClockMs",
}
RECEIPTS = {
    "executionReceipt": "execution",
    "graderReceipt": "grader",
    "mergeReceipt": "merge",
    "evaluatorReceipt": "evaluator",
}


def without(names, value):
    if isinstance(value, dict):
        return {key: without(names, item) for key, item in value.items() if key not in names}
    return [without(names, item) for item in value] if isinstance(value, list) else value


def rebound(returns):
    """Tie a scripted settlement to our run request."""

    def answer(request):
        ours = copy.deepcopy(returns)
        bill = ours["providerSettlement"]
        settlement = bill["settlement"]
        settlement["executionRequestDigest"] = request["requestDigest"]
        digest = own_digest(settlement, "settlementDigest")
        ours["traceDigest"] = settlement["settlementDigest"] = digest
        if bill["persistence"]:
            bill["persistence"]["settlementDigest"] = digest
        return ours

    return answer if "providerSettlement" in returns else returns


class Replay:
    def __init__(self, name):
        transcript = json.loads(data("chainlesschain", "transcripts", f"{name}.json").read_bytes())
        self.steps, self.projection = transcript["steps"], transcript["projection"]
        self.plan = ExplorationPlan.parse(transcript["plan"], name)
        self.troupe = Troupe(budget=budget(wall_clock_ms=self.plan.max_wall_clock_ms))
        self.their_merge = None

    def hosting(self, space):
        return self.troupe.hosting(space, self.plan)

    def script(self, step, **more):
        for role, script in step.get("handlers", {}).items():
            ours = {**script, "returns": rebound(script["returns"]), **more.get(role, {})}
            self.troupe.scripts[role, step["input"].get("roundId")] = ours

    def take(self, host, step):
        self.troupe.requests.clear()
        self.script(step)
        given = step["input"]
        match step["op"]:
            case "round":
                return host.play([Round.parse(given, "the round")])[0]
            case "merge":
                self.their_merge = (step.get("result") or {}).get("merge")
                return host.merge(given["mergeId"])
            case "enter-deep":
                right = given["mergeDigest"] == self.their_merge["mergeDigest"]
                return host.enter_deep(None if right else given["mergeDigest"])
        return host.evaluate(given["finalMemoryDigest"])

    def follow(self, host, steps):
        """Take steps, and insist on upstream's requests, receipts, refusals and states."""
        for step in steps:
            if "refused" in step:
                before = host.repository.writer.store.size()
                with pytest.raises(RefusedError):
                    self.take(host, step)
                assert (self.troupe.requests, host.repository.writer.store.size()) == ({}, before)
            elif attempt := self.take(host, step):
                self.compare(host, step, attempt)
            live = host.repository.live
            assert step["after"] == {
                "stage": live.journal.stage,
                "stopReason": live.stop,
                "consecutiveNoGain": live.journal.no_gain,
                "activeRoundCount": len(live.open_steps),
            }

    def compare(self, host, step, attempt):
        result = step["result"]
        ignored = OURS_ALONE | ({"traceDigest"} if result.get("providerSettlement") else set())
        asked = {role: request for (role, _), request in self.troupe.requests.items()}
        assert without(ignored, asked) == without(ignored, step["requests"])
        with host.repository.reading() as view:
            signed = view.role_events(attempt.step)
        ours = {role: event.fact.payload.plain() for role, event in signed.items()}
        theirs = {role: result[key]["payload"] for key, role in RECEIPTS.items() if key in result}
        assert without(ignored, ours) == without(ignored, theirs)
        if "checkpoint" in result:
            assert attempt.outcome == result["checkpoint"]["disposition"]


@pytest.mark.parametrize(
    "name", ["full", "over-tokens", "over-tools", "over-time", "exact-budget", "settlements"]
)
def test_the_same_scripts_give_upstreams_requests_decisions_and_counts(space, name):
    replay = Replay(name)
    with replay.hosting(space) as host:
        replay.follow(host, replay.steps)
        with host.repository.reading() as view:
            case = verify_case(view.case().file())
    journal, theirs = case.journal, replay.projection
    assert without(OURS_ALONE, journal.totals.plain()) == without(
        OURS_ALONE, theirs["aggregateMetrics"]
    )
    assert (journal.stop, journal.head(None)) == (theirs["stopReason"], theirs["deepHead"])
    assert (case.bills is not None) == (name == "settlements")
    assert findings(space) == (["exploration.asked_again"] if name == "full" else [])


def test_asking_until_the_evaluator_accepts_shows_in_the_report(space):
    replay = Replay("full")
    with replay.hosting(space) as host:
        replay.follow(host, replay.steps)
    report = space.ok("report", host.id)
    others = [(each["step"], each["outcome"]) for each in report["attempts"] if not each["task"]]
    assert others == [
        ("merge-11", "failed"),
        ("merge-12", "merged"),
        ("evaluation-1", "reject"),
        ("evaluation-2", "accept"),
    ]
    assert report["budgets"]["tokens"] == {"used": 607 + 30 + 30 + 20 + 20, "limit": 10_000}
    lineage = [link["step"] for link in report["lineage"]]
    assert lineage == ["(initial)", "r1", "r4", "merge-12", "r5", "(frozen)"]
    exported = space.ok("exploration", "export", host.id, "-o", "case.json")
    assert exported["left_out"] == ["merge-11", "evaluation-1"]


def test_faults_match_and_a_merger_that_calls_a_tool_is_recorded(space):
    replay = Replay("faults")
    *rounds, lost, merge, enter_deep = replay.steps
    with replay.hosting(space) as host:
        replay.follow(host, rounds)
        attempt = replay.take(host, lost)
        replay.follow(host, [merge, enter_deep])
    assert (attempt.outcome, attempt.tokens) == ("failed", 30)
    assert attempt.problems == ["merge: tool-not-allowed"]
    assert findings(space) == []


def test_an_evaluation_before_any_deep_round_is_refused_before_the_evaluator_runs(space):
    replay = Replay("evaluate-too-early")
    assert "evaluator" in replay.steps[-1]["requests"]
    with replay.hosting(space) as host:
        replay.follow(host, replay.steps)
    assert replay.troupe.requests == {}


def test_a_restart_does_not_forget_what_the_merge_spent(space):
    replay = Replay("restart-overspend")
    *before, _, deep_round, _ = replay.steps
    with replay.hosting(space) as host:
        replay.follow(host, before)
    with replay.hosting(space) as host:
        attempt = replay.take(host, deep_round)
        assert host.repository.live.stop == "budget-exhausted"
    assert deep_round["result"]["checkpoint"]["accepted"]
    assert (attempt.outcome, attempt.problems[0]) == ("unsafe", "execution: max-tokens")
    assert findings(space) == []


def test_overlapping_rounds_do_not_each_get_the_whole_budget(space):
    replay = Replay("concurrent-overspend")
    together = {"before": meeting(2)}
    for step in replay.steps:
        replay.script(step, runner=together)
    with replay.hosting(space) as host:
        attempts = host.play([Round.parse(step["input"], "round") for step in replay.steps])
        shares = [step.start.reserved.tokens for step in host.repository.live.steps.values()]
    assert shares == [500, 500]
    assert [each.problems[0] for each in attempts] == ["execution: max-tokens"] * 2
    assert findings(space) == []
