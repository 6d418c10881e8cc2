"""What a search found, in plain words."""

from collections.abc import Mapping, Sequence

from ...domain.formats.agent_evolve.fields import Objective
from ..common.document import counted
from ..common.plain_words import Scale, listed, sentences, task_count
from .pictures import ScoredCandidate


def stated_tasks(parameters: Mapping[str, object]) -> int | None:
    """Return the number of tasks, if a workload gives it as its parameter ``tasks``."""
    tasks = parameters.get("tasks")
    return tasks if type(tasks) is int and tasks >= 0 else None


def search_finding(
    members: Sequence[ScoredCandidate],
    front: Sequence[ScoredCandidate],
    goals: Sequence[Objective],
    tasks: int | None,
    *,
    synthetic: bool,
) -> str:
    """Set the best candidate in the first goal beside the best that the search began with."""
    if not front:
        return "This is a search for a system's best settings, and none has been scored."
    name, wants_more = goals[0].name, goals[0].goal == "max"
    scale, best = Scale(in_points=False, higher_is_better=wants_more), front[0].scores[name]
    on = "" if tasks is None else f" on {task_count(tasks, synthetic=synthetic)}"
    result = (
        f"A search tried {counted(len(members), 'combination')} of a system's settings{on}: "
        f"the best {name} was {scale.number(best)}"
    )
    if seeds := [each.scores[name] for each in members if not each.parents]:
        start = max(seeds) if wants_more else min(seeds)
        result += f", against {scale.number(start)} at the start, which is "
        # An objective states no range, so the sentence says what it means by a point.
        if wants_more and best != start and all(0 <= each.scores[name] <= 1 for each in members):
            result += f"{Scale().difference(best - start)} (a point is 0.01)"
        else:
            result += scale.difference(best - start)
    trade_offs = ""
    if len(goals) > 1:
        trade_offs = (
            f"It weighed {listed([each.name for each in goals])}, and {len(front):,} of the "
            "combinations cannot be beaten in one of those without losing in another."
        )
    return sentences(
        f"{result}.",
        trade_offs,
        "The winner was picked by these same scores, so it may do less well on new tasks.",
        "The record does not say how many tasks there were." if tasks is None else "",
    )
