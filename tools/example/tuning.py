"""Scoring a memory and settings of the toy agent, and improving the memory from failures."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...domain.common.arithmetic import mean
from ..arena import Outcome, Task
from .agent import Settings, plain_input, work
from .world import ACTIONS, ITEMS, USUAL_REMEDY


@dataclass(frozen=True)
class Score:
    """Means over the tasks, and each task's outcome by its id."""

    success: float
    cost_usd: float
    outcomes: dict[str, Outcome]


def score(
    tasks: Iterable[Task],
    memory: str = "",
    settings: Settings | None = None,
    model: str = "small",
    seed: int = 0,
) -> Score:
    """Run the agent on each task, with no treatment."""
    outcomes = {t.id: work(t, plain_input(t), model, seed, memory, settings) for t in tasks}
    if not outcomes:
        raise ValueError("there is nothing to score; give at least one task")
    return Score(
        success=mean([outcome.success for outcome in outcomes.values()]),
        cost_usd=mean([outcome.usage["cost_usd"] for outcome in outcomes.values()]),
        outcomes=outcomes,
    )


def learn(memory: str, traces: Iterable[Mapping[str, Any]]) -> str:
    """Return ``memory`` with a line for each new lesson in the traces of some runs.

    A strange word is taken to mean an action or item if, each time it was heard, the customer
    complained about that one and the agent had not heard it named. Pass the traces of successes
    too, since they rule words out. From few traces, a lesson can be wrong.
    """
    notes: set[str] = set()
    times_heard = Counter[str]()
    meanings: dict[str, set[str]] = {}
    for trace in traces:
        heard: set[str] = set(trace["heard"])
        missed: set[str] = set()
        for complaint in trace["complaints"]:
            missed |= {complaint["action"], complaint["item"]} - heard
            if complaint["action"] == "return" and complaint["status"] != USUAL_REMEDY:
                notes.add(f"policy for a faulty {complaint['item']}: {complaint['status']}")
        for word in heard.difference(ACTIONS, ITEMS):
            times_heard[word] += 1
            meanings[word] = meanings.get(word, missed) & missed
    for word, meaning in meanings.items():
        if len(meaning) == 1 and times_heard[word] > 1 and word.isalpha():
            notes.add(f"{word} means {min(meaning)}")
    known = memory.splitlines()
    return "".join(f"{line}\n" for line in [*known, *sorted(notes.difference(known))])
