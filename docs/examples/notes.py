"""An exploration with four toy handlers. Run it after ``evalledger init``."""

from evalledger import Budget, Exploration, explore, hosting


def run(request, runtime):
    notes = runtime.load(request["inputMemoryDigest"])
    runtime.record_tokens(10)
    memory = runtime.keep([*notes, request["taskId"]])
    return {"outputMemoryDigest": memory, "traceDigest": runtime.keep("took a note")}


async def grade(request, runtime):
    return {"decision": "accept", "scoreBasisPoints": 9000, "resultDigest": runtime.keep("fine")}


def merge(request, runtime):
    heads = [runtime.load(head["memoryDigest"]) for head in request["branchCheckpoints"]]
    memory = runtime.keep([note for notes in heads for note in notes])
    return {"outputMemoryDigest": memory, "conflictResolutionDigest": runtime.keep("joined")}


def evaluate(request, runtime):
    return {"decision": "accept", "scoreBasisPoints": 9000, "evaluationDigest": runtime.keep("ok")}


notes = Exploration(
    id="notes",
    tasks=["a", "b"],
    branches=["only"],
    memory=[],
    budget=Budget(rounds=4, tokens=100, tool_calls=1, wall_clock_ms=600_000),
    runner=run,
    grader=grade,
    merger=merge,
    evaluator=evaluate,
)

with hosting(notes, "evalledger.db") as host:  # Take steps yourself,
    assert host.round("a", "only").outcome == "accept"

assert explore(notes, "evalledger.db").memory == ["a", "b"]  # or let it take those that are due.
