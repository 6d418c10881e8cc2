"""The demo's exploration: four roles tune the toy agent's memory."""

from ....ledger.format import strictjson
from ....projections.common.document import counted
from ...exploration import example
from ...runners.exploration.schedule import follow
from ...runners.exploration.spec import Budget, Exploration, plan_for
from ...runners.exploration.wiring import hosted
from .stage import Stage

HELPDESK = Exploration(
    id="helpdesk-memory",
    tasks=[f"batch-{number}" for number in range(1, 7)],
    branches=["left", "right"],
    budget=Budget(rounds=8, tokens=20_000, tool_calls=8, wall_clock_ms=600_000, no_gain=4),
    runner=example.run,
    grader=example.grade,
    merger=example.merge,
    evaluator=example.evaluate,
    tools={"helpdesk.work": example.work_batch},
    broad_rounds=2,
    deep_rounds=2,
    overlap=False,
)


def tune_memory(stage: Stage) -> list[str]:
    plan, memory = plan_for(HELPDESK)
    with hosted(HELPDESK, plan, memory, stage.writer, stage.home, isolate=False) as host:
        rounds = [attempt for attempt in follow(host, HELPDESK) if attempt.task]
        notes = len(host.memory().splitlines())
        with host.repository.reading() as view:
            status = view.live.status
            verdict = view.role_events("evaluation-1")["evaluator"].fact.payload.plain()
        result = strictjson.loads(
            host.repository.content(verdict["evaluationDigest"]) or b"", "the result"
        )
    accepted = sum(attempt.outcome == "accept" for attempt in rounds)
    return [
        f"Exploration {host.id}: {accepted} of {counted(len(rounds), 'round')} accepted, {status}.",
        f"A memory of {counted(notes, 'note')} takes success from {result['before']:.1%} to "
        f"{result['after']:.1%} on {result['tickets']} unseen synthetic tasks.",
    ]
