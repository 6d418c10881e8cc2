"""The pictures and tables of an exploration's report."""

from collections.abc import Callable, Iterator, Sequence

from ...domain.exploration.events import short
from ...domain.formats.chainlesschain.digests import Json
from ..common.document import Table
from ..common.links import SourceEvents, all_linked
from ..common.pictures import Graph, Grid, Node, Plot, Point, Series, Square, State
from .attempts import Attempt

EventsOfStep = Callable[[str | None], SourceEvents | None]
"""Returns the events of a step, or of the whole exploration."""


_STATES: dict[str, State] = {
    "accept": "completed",
    "merged": "completed",
    "failed": "errored",
    "abandoned": "aborted",
    "running": "running",
}


def score_plot(attempts: Sequence[Attempt], events_of: EventsOfStep) -> Iterator[Plot]:
    """Yield the plot of each step's score, if any has one."""
    points: dict[str, list[Point]] = {
        "round not accepted": [],
        "round accepted": [],
        "evaluation": [],
    }
    for place, each in enumerate(attempts, 1):
        if each.score is not None:
            name = "round accepted" if each.outcome == "accept" else "round not accepted"
            point = Point(
                place, each.score / 100, f"{each.step}: {each.outcome}", events_of(each.step)
            )
            points[name if each.task else "evaluation"].append(point)
    if any(points.values()):
        yield Plot("Scores", "step", "score (%)", [Series(*each) for each in points.items()])


def step_grid(attempts: Sequence[Attempt], events_of: EventsOfStep) -> Iterator[Grid]:
    """Yield the grid of every step that was begun, if there is any."""
    squares = [
        Square(f"{a.step} ({a.outcome})", _STATES.get(a.outcome, "rejected"), behind.indexes)
        for a in attempts
        if (behind := events_of(a.step))
    ]
    if squares:
        yield Grid("Every step that was begun", "step", squares)


def lineage_graph(lineage: Sequence[Json], events_of: EventsOfStep) -> Graph:
    """Draw which memory came from which."""
    made_by: dict[str, str] = {}
    nodes: list[Node] = []
    for link in lineage:
        step, parents = link["step"], [made_by.get(memory, "") for memory in link["from"]]
        nodes.append(Node(step, step, short(link["memory"]), parents, events_of(step)))
        made_by[link["memory"]] = step
    return Graph("Lineage of the memory", nodes, "Only the steps that were accepted are drawn.")


def attempt_table(attempts: Sequence[Attempt], events_of: EventsOfStep) -> Table:
    """List some attempts, without the columns that all of them leave empty."""
    columns = {
        "Step": [each.step for each in attempts],
        "Task": [each.task or "" for each in attempts],
        "Outcome": [each.outcome for each in attempts],
        "Score": ["" if each.score is None else f"{each.score / 100:.2f}%" for each in attempts],
        "Memory": [short(each.memory or "") for each in attempts],
        "Tokens": [f"{each.tokens:,}" for each in attempts],
        "Tool calls": [f"{each.tool_calls:,}" for each in attempts],
        "ms": [f"{each.wall_clock_ms:,}" for each in attempts],
        "USD": ["" if each.cost_usd is None else f"{each.cost_usd:.6f}" for each in attempts],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    rows = zip(*shown.values(), strict=True)
    return Table(
        list(shown), [[step, *all_linked(cells, events_of(step))] for step, *cells in rows]
    )


def budget_row(name: str, used: int, limit: int) -> tuple[str, ...]:
    """Write one budget: its name, what was used, its limit and what is left."""
    left = f"{limit - used:,}" if used <= limit else f"over by {used - limit:,}"
    return name.replace("_", " "), f"{used:,}", f"{limit:,}", left
