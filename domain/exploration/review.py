"""Warnings about a live exploration as a whole, such as retrying until a result is liked."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ...ledger.findings import Finding
from ...ledger.format.names import StreamName
from . import rules
from .events import EvaluationStarted, StepAbandoned, short
from .state import LiveExploration


def review(live: LiveExploration, others: Mapping[str, LiveExploration]) -> Iterator[Finding]:
    """Report unfinished and interrupted steps, and memories that were evaluated again.

    ``others`` are the ledger's other live explorations, by stream.
    """
    for step in live.open_steps:
        yield rules.UNFINISHED.broken(
            f"{step.name} is running, or its host died; evalledger explore resumes it"
        )
    closings = (step.closing for step in live.steps.values())
    interrupted = [
        closing.step
        for closing in closings
        if isinstance(closing, StepAbandoned) and closing.cause != "stopped"
    ]
    if interrupted:
        yield rules.ABANDONED.broken(
            f"{', '.join(interrupted)}: interrupted, on the host's word. A receipt that it was "
            "given and did not record would look the same"
        )
    asked = Counter(_evaluated_memories(live))
    for memory, times in asked.items():
        if times > 1:
            yield rules.ASKED_AGAIN.broken(
                f"the memory {short(memory)} was put to the evaluator {times} times"
            )
    # Touching a handler's file is enough to make a new exploration, which has asked nothing yet.
    if live.acceptance and asked:
        accepted = _evaluated_memories(live)[-1]
        for stream, other in others.items():
            not_accepted = _evaluated_memories(other)
            if other.acceptance:
                not_accepted = not_accepted[:-1]
            if accepted in not_accepted:
                yield rules.ASKED_AGAIN.broken(
                    f"the memory {short(accepted)} was also put to the evaluator of "
                    f"{StreamName(stream).subject}, and not accepted"
                )


def _evaluated_memories(live: LiveExploration) -> list[str]:
    starts = (step.start for step in live.steps.values())
    return [start.memory for start in starts if isinstance(start, EvaluationStarted)]
