"""Scripted roles for an exploration, and a clock that moves only when it is told to."""

import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from evalledger.domain.formats.chainlesschain.digests import plain_digest, with_digest
from evalledger.tools.runners.exploration.api import Budget, Clock, Exploration
from evalledger.tools.runners.exploration.spec import plan_for
from evalledger.tools.runners.exploration.wiring import hosted

OPAQUE = plain_digest(b"opaque")
BUDGET = Budget(rounds=8, tokens=1000, tool_calls=10, wall_clock_ms=60_000)
PATIENCE = 120
"""Seconds after which a test that waits for another thread or process gives up."""


class StillClock(Clock):
    def __init__(self):
        self.ms = 0

    def monotonic(self):
        return self.ms / 1000

    def now(self):
        return datetime(2027, 1, 5, tzinfo=UTC) + timedelta(milliseconds=self.ms)


def bill(request, tokens):
    """A sound settlement of ``tokens`` input tokens for a run request."""
    none = {"outputTokens": 0, "cacheReadTokens": 0, "cacheCreationTokens": 0}
    rate = {"in": 2, "out": 3, "cacheReadMultiplier": 1, "cacheCreationMultiplier": 1}
    cost = tokens / 1e6 * 2
    fields = {
        "provider": "volcengine",
        "model": "toy",
        "operationId": "op",
        "executionRequestDigest": request["requestDigest"],
        "requestDigest": OPAQUE,
        "responseDigest": OPAQUE,
        "usage": {"inputTokens": tokens, **none, "totalTokens": tokens},
        "estimatedCost": {
            "currency": "USD",
            "input": cost,
            "output": 0,
            "cacheRead": 0,
            "cacheCreation": 0,
            "total": cost,
            "rate": {**rate, "pattern": "toy"},
        },
    }
    settlement = with_digest("provider-settlement/v1", "settlementDigest", fields)
    return {"settlement": settlement, "persistence": None}


class Troupe:
    """Four handlers that follow ``scripts[role]`` or ``scripts[role, round id]``.

    A script may have ``before(request, runtime)``, ``ms``, ``tokens``, ``tools``, ``then``
    (throw, hang, leave-tool-running), ``decision``, ``billed``, and ``returns``: a value, or a
    function of the request.
    """

    def __init__(self, **changes):
        self.clock, self.scripts, self.requests = StillClock(), {}, {}
        tools = {"pm.read": lambda given: {"echo": given}, "pm.write": self._write}
        spec = Exploration(
            id="play",
            tasks=["task-a", "task-b"],
            branches=["a", "b"],
            budget=BUDGET,
            memory=[],
            tools=tools,
            **{name: self._handler(name) for name in ("runner", "grader", "merger", "evaluator")},
        )
        self.spec = replace(spec, **changes)

    @contextmanager
    def hosting(self, space, plan=None):
        own_plan, memory = plan_for(self.spec)
        with space.writing() as writer:
            given = (self.spec, plan or own_plan, None if plan else memory, writer, space.home)
            with hosted(*given, clock=self.clock, isolate=False) as host:
                yield host

    def _write(self, given):
        if given == "stall":
            return _forever()
        return None

    def _handler(self, role):
        def handler(request, runtime):
            self.requests[role, request.get("roundId")] = request
            script = self.scripts.get((role, request.get("roundId")), self.scripts.get(role, {}))
            script.get("before", lambda *_: None)(request, runtime)
            self.clock.ms += script.get("ms", 0)
            runtime.record_tokens(script.get("tokens", 10))
            for tool in script.get("tools", ()):
                runtime.invoke_tool(tool, {"by": role})
            match script.get("then"):
                case "throw":
                    raise RuntimeError("scripted fault")
                case "hang":
                    self.clock.ms += self.spec.budget.wall_clock_ms + 1
                    runtime.signal.wait(PATIENCE)
                case "leave-tool-running":
                    runtime.start_tool("pm.write", "stall")
            if "returns" not in script:
                return _usual_answer(role, request, runtime, script)
            returns = script["returns"]
            return returns(request) if callable(returns) else returns

        return handler


async def _forever():
    import asyncio

    await asyncio.sleep(PATIENCE)


def _usual_answer(role, request, runtime, script):
    verdict = {"decision": script.get("decision", "accept"), "scoreBasisPoints": 7500}
    if role == "grader":
        return {**verdict, "resultDigest": OPAQUE}
    if role == "evaluator":
        return {**verdict, "evaluationDigest": OPAQUE}
    if role == "merger":
        heads = [runtime.load(head["memoryDigest"]) for head in request["branchCheckpoints"]]
        memory = runtime.keep([note for notes in heads for note in notes])
        return {"outputMemoryDigest": memory, "conflictResolutionDigest": OPAQUE}
    notes = runtime.load(request["inputMemoryDigest"])
    answer = {"outputMemoryDigest": runtime.keep([*notes, request["roundId"]])}
    if "billed" not in script:
        return {**answer, "traceDigest": runtime.keep({"steps": 1})}
    settled = bill(request, script["billed"])
    trace = settled["settlement"]["settlementDigest"]
    return {**answer, "traceDigest": trace, "providerSettlement": settled}


def meeting(parties):
    """A ``before`` that holds each handler until all of them are running."""
    barrier = threading.Barrier(parties)
    return lambda *_: barrier.wait(PATIENCE)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def budget(**changes):
    return replace(BUDGET, **changes)


def findings(space):
    with space.auditing() as audited:
        return [finding.rule.id for finding in audited.findings]
