"""What an audit says of a live exploration as a whole: ways in which a host could fish."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ...ledger.findings import Finding
from . import rules
from .events import EvaluationStarted, StepAbandoned, short
from .state import PREFIX, LiveExploration


def review(live: LiveExploration, others: Mapping[str, LiveExploration]) -> Iterator[Finding]:
    """``others`` are the ledger's other live explorations, by stream."""
    for step in live.open_steps:
        yield rules.UNFINISHED.broken(
            f"{step.name} is running, or its host died; evalledger explore resumes it"
        )
    closings = (step.closing for step in live.steps.values())
    interrupted = [
        c.step for c in closings if isinstance(c, StepAbandoned) and c.cause != "stopped"
    ]
    if interrupted:
        yield rules.ABANDONED.broken(
            f"{', '.join(interrupted)}: interrupted, on the host's word. A receipt that it was "
            "given and did not record would look the same"
        )
    asked = Counter(_asked(live))
    for memory, times in asked.items():
        if times > 1:
            yield rules.ASKED_AGAIN.broken(
                f"the memory {short(memory)} was put to the evaluator {times} times"
            )
    # Touching a handler's file is enough to make a new exploration, which has asked nothing yet.
    if live.acceptance and asked:
        accepted = _asked(live)[-1]
        for stream, other in others.items():
            if accepted in _asked(other)[: -1 if other.acceptance else None]:
                yield rules.ASKED_AGAIN.broken(
                    f"the memory {short(accepted)} was also put to the evaluator of "
                    f"{stream.removeprefix(PREFIX)}, and not accepted"
                )


def _asked(live: LiveExploration) -> list[str]:
    starts = (step.start for step in live.steps.values())
    return [start.memory for start in starts if isinstance(start, EvaluationStarted)]
