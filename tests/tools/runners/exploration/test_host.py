"""The host's budgets, broker and recovery, with handlers in threads and a still clock."""

import asyncio
import threading

import pytest

from evalledger.domain.formats.chainlesschain.case_check import verify_case
from evalledger.ledger.errors import InputError, RefusedError
from evalledger.ledger.rules.keys import KeyRevoked
from evalledger.ledger.write.writer import EventDraft
from evalledger.tools.runners.exploration.api import StoppedError, ToolError
from evalledger.tools.runners.exploration.schedule import follow
from support.explorations import (
    OPAQUE,
    PATIENCE,
    Troupe,
    bill,
    budget,
    findings,
    meeting,
    wait_until,
)


def facts(space, kind):
    with space.auditing() as audited:
        return [event.fact for event in audited.events() if kind == event.fact.TYPE]


def one_round(space, troupe):
    with troupe.hosting(space) as host:
        attempt = host.round("task-a", "a")
    assert findings(space) == []
    return attempt


def test_each_tool_call_and_refusal_is_an_event_with_its_text_apart(space):
    troupe = Troupe()
    troupe.scripts["runner"] = {"tools": ["pm.read", "Secret Tool!"]}
    assert one_round(space, troupe).tool_calls == 1
    with space.auditing() as audited:
        calls = [e for e in audited.events() if e.fact.TYPE.startswith("tool.")]
        texts = [audited.context.read(*e.attachments.values(), bytes) for e in calls]
    assert [e.fact.TYPE for e in calls] == ["tool.called", "tool.returned", "tool.refused"]
    assert (calls[2].fact.tool, calls[2].fact.reason) == (None, "tool-not-allowed")
    assert texts[1:] == [
        b'{"output":{"echo":{"by":"runner"}}}',
        b'{"input":{"by":"runner"},"tool":"Secret Tool!"}',
    ]


def cycle():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("tool", "given", "words"),
    [
        (lambda _: 1 / 0, None, "ZeroDivisionError"),
        (lambda _: {1, 2}, None, "the output is not finite JSON"),
        (lambda _: "x" * (2**20 + 1), None, "1 MiB"),
        (str, float("nan"), "the input is not finite JSON"),
        (str, cycle(), "the input is not finite JSON"),
        (str, [[]] * 20_000, "20000 lists"),
    ],
    ids=["raises", "set", "long", "nan", "cycle", "wide"],
)
def test_a_failed_tool_call_is_counted_and_can_be_caught(space, tool, given, words):
    def before(_, runtime):
        with pytest.raises(ToolError, match=words):
            runtime.invoke_tool("try", given)

    troupe = Troupe(tools={"try": tool})
    troupe.scripts["runner"] = {"before": before}
    attempt = one_round(space, troupe)
    assert (attempt.outcome, attempt.tool_calls) == ("accept", 1)
    assert [fact.failed for fact in facts(space, "tool.returned")] == [True]


def test_an_async_handler_can_await_async_tools_together(space):
    async def double(number):
        await asyncio.sleep(0)
        return 2 * number

    async def runner(request, runtime):
        doubled = await asyncio.gather(*(runtime.start_tool("double", n) for n in (1, 2, 3)))
        memory = runtime.keep([*doubled, runtime.snapshot()["toolCalls"]])
        return {"outputMemoryDigest": memory, "traceDigest": OPAQUE}

    with Troupe(runner=runner, tools={"double": double}).hosting(space) as host:
        host.round("task-a", "a")
        assert host.memory("a") == [2, 4, 6, 3]


def test_an_async_handler_that_overruns_is_cancelled(space):
    cancelled = threading.Event()

    async def runner(request, runtime):
        troupe.clock.ms += 60_001
        try:
            await asyncio.sleep(PATIENCE)
        except asyncio.CancelledError:
            cancelled.set()

    troupe = Troupe(runner=runner)
    assert one_round(space, troupe).problems[0] == "execution: max-wall-clock-ms"
    assert cancelled.wait(PATIENCE)


def test_the_first_stop_wins_even_if_the_handler_catches_it(space):
    def runner(request, runtime):
        with pytest.raises(StoppedError):
            runtime.record_tokens(1001)
        return {"outputMemoryDigest": OPAQUE, "traceDigest": OPAQUE}

    attempt = one_round(space, Troupe(runner=runner))
    assert (attempt.problems[0], attempt.memory) == ("execution: max-tokens", None)


@pytest.mark.parametrize("count", [-1, True, 1.0, "1", 2**53])
def test_tokens_are_whole_numbers(space, count):
    troupe = Troupe()
    troupe.scripts["runner"] = {"tokens": count}
    assert "record_tokens takes a whole number" in one_round(space, troupe).problems[0]


def test_a_time_limit_past_a_32_bit_timer_is_no_limit_at_once(space):
    troupe = Troupe(budget=budget(wall_clock_ms=2**53 - 1))
    troupe.scripts["runner"] = {"ms": 2**31 + 5}
    attempt = one_round(space, troupe)
    assert (attempt.outcome, attempt.wall_clock_ms) == ("accept", 2**31 + 5)


def test_the_runner_pays_for_the_graders_hook(space):
    def prepare(request, runtime):
        assert request["schema"].endswith("run-request/v1")
        troupe.clock.ms += 40
        runtime.record_tokens(5)
        return object()

    troupe = Troupe(prepare=prepare)
    troupe.scripts["runner"] = {"ms": 2}
    assert one_round(space, troupe).outcome == "accept"
    assert facts(space, "round.executed")[0].payload.metrics.amounts == (15, 0, 42)


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (lambda request, runtime: 1 / 0, "operation-failed"),
        (lambda request, runtime: runtime.record_tokens(1001), "max-tokens"),
        (lambda request, runtime: runtime.invoke_tool("pm.read"), "tool-not-allowed"),
    ],
)
def test_a_hook_that_fails_is_the_runners_failure(space, prepare, reason):
    troupe = Troupe(prepare=prepare)
    assert one_round(space, troupe).problems[0].startswith(f"execution: {reason}")
    assert ("runner", "round-1") not in troupe.requests


def test_a_failure_is_redacted_in_its_event(space):
    def runner(request, runtime):
        raise ValueError("Authorization: Bearer " + "abc123" * 6 + "\nmore" * 1000)

    (problem, _) = one_round(space, Troupe(runner=runner)).problems
    assert "ValueError" in problem
    assert "abc123" not in problem


def tampered(change):
    def answer(request):
        settled = bill(request, 10)
        trace = settled["settlement"]["settlementDigest"]
        given = {"outputMemoryDigest": OPAQUE, "traceDigest": trace, "providerSettlement": settled}
        change(given, request)
        return given

    return {"returns": answer}


def for_another_request(given, _):
    given["providerSettlement"] = bill({"requestDigest": OPAQUE}, 10)
    given["traceDigest"] = given["providerSettlement"]["settlement"]["settlementDigest"]


def cheaper(given, _):
    given["providerSettlement"]["settlement"]["estimatedCost"]["total"] = 0


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ({"billed": 11}, "bills 11 tokens, but 10 were recorded"),
        (tampered(for_another_request), "names another run request"),
        (tampered(cheaper), "total cost is 0"),
        (tampered(lambda given, _: given.update(traceDigest=OPAQUE)), "traceDigest is not"),
    ],
)
def test_an_unsound_settlement_fails_the_execution(space, script, words):
    troupe = Troupe()
    troupe.scripts["runner"] = script
    attempt = one_round(space, troupe)
    assert words in attempt.problems[0]
    assert (attempt.outcome, attempt.cost_usd) == ("unsafe", None)


def test_a_failed_round_does_not_lose_the_costs_of_the_others(space):
    troupe = Troupe()
    troupe.scripts = {("runner", "round-1"): {"billed": 10}, "runner": {"then": "throw"}}
    with troupe.hosting(space) as host:
        host.round("task-a", "a")
        host.round("task-a", "b")
    costs = [attempt["cost_usd"] for attempt in space.ok("report", host.id)["attempts"]]
    assert costs == [10 / 1e6 * 2, None]
    exported = space.ok("exploration", "export", host.id, "-o", "case.json")
    assert exported["left_out"] == ["the settlement of round-1"]


def test_overlapping_rounds_cannot_pass_the_limit_on_rounds(space):
    with Troupe(budget=budget(rounds=2)).hosting(space) as host:
        host.round("task-a", "a")
        with pytest.raises(RefusedError, match="every round of the plan is used or reserved"):
            host.rounds([("task-a", "a"), ("task-a", "b")])
        with pytest.raises(RefusedError, match="round-2 is still open"):
            host.rounds([("task-a", "a"), ("task-b", "a")])
        assert len(host.repository.live.steps) == 1


def test_a_round_that_runs_alone_holds_the_whole_budget(space):
    def intrude(*_):
        with pytest.raises(RefusedError, match="hold all the budget"):
            host.round("task-a", "b")

    troupe = Troupe()
    troupe.scripts["runner"] = {"before": intrude}
    with troupe.hosting(space) as host:
        assert host.round("task-a", "a").problems == []


def test_a_round_that_ends_after_the_stop_is_charged_but_not_counted(space):
    troupe = Troupe(budget=budget(no_gain=1))
    troupe.scripts = {
        "runner": {"before": meeting(2)},
        ("grader", "round-1"): {"decision": "reject"},
        ("grader", "round-2"): {"before": lambda *_: wait_until(lambda: host.repository.live.stop)},
    }
    with troupe.hosting(space) as host:
        attempts = host.rounds([("task-a", "a"), ("task-a", "b")])
        assert (host.memory("b"), host.repository.live.spent.tokens) == ([], 40)
        with host.repository.reading() as view:
            assert verify_case(view.case().file()).journal.stop == "consecutive-no-gain"
    assert [attempt.outcome for attempt in attempts] == ["reject", "abandoned"]
    assert findings(space) == []


def test_a_clock_that_fails_abandons_the_round_and_no_more(space):
    troupe = Troupe()
    with troupe.hosting(space) as host:
        troupe.clock.now = lambda: 1 / 0
        with pytest.raises(ZeroDivisionError):
            host.round("task-a", "a")
        del troupe.clock.now
        assert host.round("task-a", "a").outcome == "accept"
        assert (host.repository.live.spent.tokens, host.repository.live.free_rounds) == (30, 6)
    assert findings(space) == ["exploration.abandoned"]


def test_a_revoked_key_signs_no_further_step(space):
    with Troupe().hosting(space) as host:
        writer = host.repository.writer
        revoked = KeyRevoked(key=writer.signer("grader").id, reason="lost", suspect_from=None)
        writer.append(EventDraft("keys", revoked))
        with pytest.raises(RefusedError, match="revoked"):
            host.round("task-a", "a")
    assert [fact.charged.tokens for fact in facts(space, "step.abandoned")] == [20]
    assert findings(space) == ["exploration.abandoned"]


def test_the_time_of_a_silent_handler_is_on_record_before_it_ends(space):
    def dawdle(*_):
        troupe.clock.ms += 12_000
        wait_until(lambda: host.repository.live.steps["round-1"].meter("execution").elapsed_ms)

    troupe = Troupe()
    troupe.scripts["runner"] = {"before": dawdle}
    with troupe.hosting(space) as host:
        host.round("task-a", "a")
    first = facts(space, "usage.recorded")[0]
    assert (first.tokens, first.elapsed_ms) == (0, 12_000)


def test_a_second_host_is_refused_while_the_first_runs(space):
    troupe = Troupe()
    second = troupe.hosting(space)
    with troupe.hosting(space), pytest.raises(RefusedError, match="being run already"), second:
        pass


def test_a_host_without_a_roles_key_or_the_admins_is_told_what_to_ask_for(space):
    with space.writing() as writer:
        space.home.key_path(writer.signer("admin").id).unlink()
    with pytest.raises(InputError, match="no valid execution key"), Troupe().hosting(space):
        pass


def test_the_schedule_retries_a_failure_but_never_a_verdict(space):
    def run_again(**changes):
        troupe = Troupe(**changes)
        troupe.scripts = scripts
        with troupe.hosting(space) as host:
            return [f"{each.step} {each.outcome}" for each in follow(host, troupe.spec)]

    scripts = {"merger": {"then": "throw"}}
    assert run_again() == ["round-1 accept", "round-2 accept", "merge-1 failed"]
    scripts = {"evaluator": {"then": "throw"}}
    assert run_again() == ["merge-2 merged", "round-3 accept", "evaluation-1 unsafe"]
    scripts = {"evaluator": {"decision": "reject"}}
    assert run_again() == ["evaluation-2 reject"]
    scripts = {}
    assert run_again() == []
    assert run_again(deep_rounds=2) == ["round-4 accept", "evaluation-3 accept"]
    assert run_again(deep_rounds=3) == []
