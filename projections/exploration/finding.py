"""What an exploration came to, in plain words."""

from collections.abc import Sequence

from ..common.document import counted
from ..common.plain_words import Scale, task_count
from .attempts import Attempt, last_evaluation


def finding_of(attempts: Sequence[Attempt], *, is_frozen: bool, synthetic: bool) -> str:
    """Say in plain words what the rounds did, and what the last evaluation made of it."""
    rounds = [each for each in attempts if each.task]
    kept = sum(each.outcome == "accept" for each in rounds)
    tasks = task_count(len({each.task for each in rounds}), synthetic=synthetic)
    tried = (
        f"An agent's notes were revised in {counted(len(rounds), 'round')} on {tasks}, and "
        f"{counted(kept, 'revision')} passed the grader"
    )
    if (score := last_evaluation(attempts)) is None:
        return f"{tried}; no evaluation has scored the outcome."
    ending = "The notes were then frozen (fixed for good)." if is_frozen else "They are not final."
    return (
        f"{tried}; the last evaluation gave the notes {Scale().score(score / 10_000)}. {ending} "
        "That score alone does not show whether the revisions helped."
    )


def headline_of(attempts: Sequence[Attempt]) -> str:
    """Give the number of rounds and the last score, for a list."""
    rounds = counted(sum(bool(each.task) for each in attempts), "round")
    if (score := last_evaluation(attempts)) is None:
        return f"It ran {rounds}."
    return f"It ran {rounds}; the last evaluation scored {score / 100:.2f}%."
