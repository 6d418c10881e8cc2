"""A search in pictures: its scores, its attempts, and where its winners came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...domain.formats.agent_evolve.fields import Objective
from ...domain.workload.state import WorkloadState
from ..common.links import at
from ..common.pictures import Graph, Grid, Node, Plot, Point, Series, Square

_WHOLE_FAMILY = 12


@dataclass(frozen=True)
class ScoredCandidate:
    """A candidate that was evaluated."""

    id: str
    """The candidate's id."""
    generation: int
    """The generation that it was made in."""
    parents: Sequence[str]
    """The candidates that it was made from."""
    choice: str | None
    """The option that was applied to its parent, if any."""
    configuration: Any
    """What was evaluated."""
    scores: Mapping[str, float]
    """Its score for each objective."""
    tried_before: int
    """How many other phenotypes were started earlier, failed ones included."""
    event: int
    """The event that recorded its scores."""


def score_plot(
    members: Sequence[ScoredCandidate], front: Sequence[ScoredCandidate], goals: Sequence[Objective]
) -> Iterator[Plot]:
    """Plot the first two objectives against each other, or the only one against the order."""
    if not members:
        return
    axes = [f"{goal.name} ({goal.goal})" for goal in goals]

    def point(member: ScoredCandidate) -> Point:
        x = member.scores[goals[1].name] if len(goals) > 1 else member.tried_before + 1
        return Point(x, member.scores[goals[0].name], member.id[:8], at(member.event))

    best = {member.id for member in front}
    yield Plot(
        "Every candidate's score",
        axes[1] if len(goals) > 1 else "order of evaluation",
        axes[0],
        [
            Series("other candidates", [point(each) for each in members if each.id not in best]),
            Series("Pareto front" if len(goals) > 1 else "best", list(map(point, front))),
        ],
    )


def attempt_grid(state: WorkloadState) -> Iterator[Grid]:
    """Yield a grid of the evaluations, by what became of each."""
    squares = [
        *(
            Square(name[:8], "completed", (each.started.index, each.ended.index))
            for name, each in state.candidates.items()
        ),
        *(Square(e.fact.candidate[:8], "aborted", (e.index,)) for e, _ in state.aborted),
        *(Square(e.fact.candidate[:8], "running", (e.index,)) for e in state.running.values()),
    ]
    if squares:
        yield Grid("Evaluations", "attempt", sorted(squares, key=lambda each: each.events[0]))


def family_graph(
    members: Sequence[ScoredCandidate], front: Sequence[ScoredCandidate], goals: Sequence[Objective]
) -> Iterator[Graph]:
    """Yield a graph of where the best candidates came from."""
    line = {member.id for member in front}
    for member in reversed(members):
        if member.id in line:
            line.update(member.parents)
    whole = len(members) <= _WHOLE_FAMILY
    nodes = [
        Node(
            each.id,
            each.id[:8],
            ", ".join(f"{each.scores[goal.name]:.4g}" for goal in goals),
            each.parents,
            at(each.event),
            each.id in line,
        )
        for each in members
        if whole or each.id in line
    ]
    if nodes:
        rest = "A dashed one led to no winner." if whole else "Others are in the family tree."
        shown = ", ".join(goal.name for goal in goals)
        yield Graph("Descent of the winners", nodes, f"Each candidate with its {shown}. {rest}")
