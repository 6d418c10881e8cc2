"""The usual schedule of an exploration. What comes next follows from the ledger, so it resumes."""

from collections.abc import Iterator

from ....domain.exploration.events import EvaluationStarted, RoundStarted
from ....domain.exploration.view import ExplorationView
from ....projections.exploration.attempts import Attempt
from .host import Host
from .spec import Exploration


def follow(host: Host, spec: Exploration) -> Iterator[Attempt]:
    """Take the steps that are still due, and yield each as it ends.

    A merge or an evaluation is tried once in a call. An evaluator that gave its verdict on a
    memory is not asked about it again.
    """
    while tasks := _due(host, "broad", spec.broad_rounds):
        yield from host.rounds(tasks if spec.overlap else tasks[:1])
    live = host.repository.live
    if live.journal.stage == "broad" and not live.stop:
        yield host.merge()
    live = host.repository.live
    if live.journal.stage == "broad-complete" and not live.stop:
        host.enter_deep()
    while tasks := _due(host, "deep", spec.deep_rounds):
        yield from host.rounds(tasks)
    with host.repository.reading() as view:
        ready = _awaits_evaluation(view)
    if ready:
        yield host.evaluate()


def _due(host: Host, stage: str, rounds: int) -> list[tuple[str, str | None]]:
    """Return the rounds that can start now. The plan's tasks are taken in turn."""
    with host.repository.reading() as view:
        live, plan = view.live, view.plan
    journal = live.journal
    if journal.stage != stage or live.stop:
        return []
    branches = plan.broad_branch_ids if stage == "broad" else [None]
    done = {branch: len(journal.line(branch)) for branch in branches}
    behind = sorted((branch for branch in done if done[branch] < rounds), key=done.__getitem__)
    # More rounds than this could only end after a stop, or would have nothing to spend.
    room = min(
        live.free_rounds,
        plan.max_consecutive_no_gain - journal.no_gain,
        live.free.tokens,
        live.free.wall_clock_ms,
    )
    tasks, started = plan.training_task_ids, len(live.of_kind(RoundStarted))
    return [(tasks[(started + n) % len(tasks)], branch) for n, branch in enumerate(behind[:room])]


def _awaits_evaluation(view: ExplorationView) -> bool:
    live = view.live
    memory = live.journal.head(None)
    if memory is None or any(live.journal.why_not_freeze(memory)) or not live.free.wall_clock_ms:
        return False
    for step in live.steps.values():
        if isinstance(step.start, EvaluationStarted) and step.start.memory == memory:
            verdict = view.role_fact(step, "evaluator")
            # With no tokens left, one that failed would only overspend again.
            if verdict and (verdict.reason == "completed" or not live.free.tokens):
                return False
    return True
