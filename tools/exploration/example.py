"""Handlers that tune the toy help desk agent's memory. Its tasks are synthetic.

A task is ``batch-N``: some training tickets. The agent has no model, so a word counts as a token.
"""

from typing import Any

from ..example.tasks import make_tasks
from ..example.tuning import learn, score
from .runtime import Runtime

Json = dict[str, Any]

BATCH = 24
JUDGED = 90


def work_batch(order: Json) -> list[Json]:
    """The runner's one tool: let the agent work a batch with a memory, and return its traces."""
    seed = int(order["batch"].removeprefix("batch-"))
    outcomes = score(make_tasks(BATCH, seed, "discovery_train"), order["memory"]).outcomes
    return [outcome.trace for outcome in outcomes.values()]


def run(request: Json, runtime: Runtime) -> Json:
    memory = runtime.load(request["inputMemoryDigest"])
    traces = runtime.invoke_tool("helpdesk.work", {"batch": request["taskId"], "memory": memory})
    runtime.record_tokens(sum(len(trace["heard"]) for trace in traces))
    lessons = learn(memory, traces)
    return {"outputMemoryDigest": runtime.keep(lessons), "traceDigest": runtime.keep(traces)}


def grade(request: Json, runtime: Runtime) -> Json:
    """Accept a memory that does better than its parent on tickets that the runner never sees."""
    before, after = (runtime.load(request[f"{end}MemoryDigest"]) for end in ("input", "output"))
    verdict, result = _compare(before, after, "discovery_calibration")
    return verdict | {"resultDigest": runtime.keep(result)}


def merge(request: Json, runtime: Runtime) -> Json:
    memories: list[str] = [runtime.load(b["memoryDigest"]) for b in request["branchCheckpoints"]]
    notes = dict.fromkeys(line for memory in memories for line in memory.splitlines(keepends=True))
    return {
        "outputMemoryDigest": runtime.keep("".join(notes)),
        "conflictResolutionDigest": runtime.keep("every distinct note, in branch order"),
    }


def evaluate(request: Json, runtime: Runtime) -> Json:
    """Accept a memory that beats having none on tickets that the grader never saw either."""
    verdict, result = _compare("", runtime.load(request["finalMemoryDigest"]), "test")
    return verdict | {"evaluationDigest": runtime.keep(result)}


def _compare(before: str, after: str, split: str) -> tuple[Json, Json]:
    tickets = list(make_tasks(JUDGED, 1, split))
    old, new = score(tickets, before).success, score(tickets, after).success
    verdict = {
        "decision": "accept" if new > old else "reject",
        "scoreBasisPoints": round(new * 10_000),
    }
    return verdict, {"split": split, "tickets": JUDGED, "before": old, "after": new}
