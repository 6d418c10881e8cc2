"""Each step of an exploration in one row, whether it was recorded live or read from a case file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...domain.exploration.events import (
    MergeCompleted,
    RoundCompleted,
    RoundExecuted,
    RoundStarted,
    StepAbandoned,
)
from ...domain.exploration.outcomes import reason_behind
from ...domain.exploration.state import ExplorationStep
from ...domain.exploration.view import ExplorationView
from ...domain.formats.chainlesschain.case import Case
from ...domain.formats.chainlesschain.journal import Round
from ...domain.formats.chainlesschain.receipts import (
    EvaluationPayload,
    ExecutionPayload,
    GradePayload,
    MergePayload,
    ReceiptPayload,
)
from ...domain.formats.chainlesschain.settlement import Bill
from ...domain.formats.chainlesschain.values import Metrics

_ABANDONED = {"interrupted": "interrupted", "stopped": "it ended after the stop"}


@dataclass(frozen=True)
class Attempt:
    """One round, merge or evaluation, whatever came of it."""

    step: str
    """The step's name."""
    kind: str
    """``broad``, ``deep``, ``merge`` or ``evaluation``."""
    branch: str | None
    """The branch of a broad round."""
    task: str | None
    """The task of a round."""
    outcome: str
    """``accept``, ``reject``, ``unsafe``, ``rejected-budget``, ``merged``, ``failed``,
    ``abandoned`` or ``running``."""
    score: int | None
    """In basis points."""
    memory: str | None
    """The digest of the memory that it gave or judged."""
    tokens: int
    """The tokens that it used."""
    tool_calls: int
    """The tool calls that it made."""
    wall_clock_ms: int
    """The time that it took."""
    cost_usd: float | None
    """Its estimated cost, if it was billed."""
    problems: list[str]
    """Each handler that did not complete, and why."""


def attempt_of(view: ExplorationView, step: ExplorationStep) -> Attempt:
    """Summarise one step of a live exploration."""
    facts_by_role = {role: fact for role in step.roles if (fact := view.role_fact(step, role))}
    payloads = [fact.payload for fact in facts_by_role.values()]
    problems = [
        f"{role}: {fact.reason}" + (f" ({fact.message})" if fact.message else "")
        for role, fact in facts_by_role.items()
        if fact.reason != "completed"
    ]
    match closing := step.closing:
        case None:
            outcome = "running"
        case StepAbandoned():
            outcome = "abandoned"
            problems.append(_ABANDONED[closing.cause])
        case RoundCompleted():
            outcome = closing.disposition
        case MergeCompleted():
            outcome = "merged" if closing.memory else "failed"
        case _:
            outcome = next(
                each.decision for each in payloads if isinstance(each, EvaluationPayload)
            )
    start, run = step.start, facts_by_role.get("execution")
    what: Round | str = start.TYPE.partition(".")[0]
    if isinstance(start, RoundStarted):
        what = start.round
    bill = run.settlement if isinstance(run, RoundExecuted) else None
    return _attempt(step.name, what, outcome, payloads, view.used(step), bill, problems)


def _attempt(
    name: str,
    what: Round | str,
    outcome: str,
    payloads: Sequence[ReceiptPayload],
    used: Metrics,
    bill: Bill | None,
    problems: list[str],
) -> Attempt:
    score = memory = None
    for payload in payloads:
        if isinstance(payload, GradePayload | EvaluationPayload):
            score = payload.score_basis_points
        if isinstance(payload, ExecutionPayload | MergePayload) and payload.status == "succeeded":
            memory = payload.output_memory_digest
        if isinstance(payload, EvaluationPayload):
            memory = payload.final_memory_digest
    place: tuple[str, str | None, str | None]
    if isinstance(what, str):
        place = (what, None, None)
    else:
        place = (what.stage, what.branch_id, what.task_id)
    cost = bill.settlement.estimated_cost.total if bill else None
    return Attempt(name, *place, outcome, score, memory, *used.amounts, cost, problems)


def case_attempts(case: Case) -> Iterator[Attempt]:
    """Yield the attempts that a case file holds, in their order: it has no failed merge."""

    def rounds(stage: str) -> Iterator[Attempt]:
        for number, checkpoint in enumerate(case.journal.checkpoints):
            round_, result = checkpoint.round, checkpoint.result
            run, grade = case.executions[number].payload, case.grades[number].payload
            marks = {"execution": run.trace_digest, "grader": grade.result_digest}
            reasons = {role: reason_behind(mark) for role, mark in marks.items()}
            problems = [f"{role}: {reason}" for role, reason in reasons.items() if reason]
            bill = case.bills[number] if case.bills else None
            if round_.stage == stage:
                outcome, name = checkpoint.disposition, round_.round_id
                yield _attempt(name, round_, outcome, [run, grade], result.metrics, bill, problems)

    yield from rounds("broad")
    if case.merge:
        merge = case.merge.payload
        yield _attempt(merge.merge_id, "merge", "merged", [merge], merge.metrics, None, [])
    yield from rounds("deep")
    if case.evaluation:
        verdict = case.evaluation.payload
        yield _attempt("evaluation", "evaluation", "accept", [verdict], verdict.metrics, None, [])


def last_evaluation(attempts: Sequence[Attempt]) -> int | None:
    """Return the score of the last evaluation in basis points, if it has one."""
    judged = [each.score for each in attempts if each.kind == "evaluation"]
    return judged[-1] if judged else None
