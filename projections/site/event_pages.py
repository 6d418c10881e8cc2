"""Events in sentences: a hundred in the ledger's order, or those that a subject rests on."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...ledger.format.names import StreamName
from ..common.pictures import Graph
from ..render.events import EventCard, read_cards
from .contents import EVENTS_ON_A_PAGE, SiteContents
from .frame import PageFrame

_MOST_STEPS = 300
_DEEPEST = 12


def indexes_on(contents: SiteContents, number: int) -> Sequence[int]:
    """Return the indexes of the events on one page. An excerpt has gaps among them."""
    indexes, start = contents.audited.indexes(), number * EVENTS_ON_A_PAGE
    return indexes[bisect_left(indexes, start) : bisect_left(indexes, start + EVENTS_ON_A_PAGE)]


def events_page(page: PageFrame, number: int, cards: Sequence[EventCard]) -> str:
    """Show one page of events."""
    pages = page.contents.event_pages
    place = pages.index(number)

    def address(other: int) -> str | None:
        if other == place or not 0 <= other < len(pages):
            return None
        return page.to(f"events/{pages[other]}.html")

    title = f"Events {cards[0].index:,} to {cards[-1].index:,}"
    values = {
        "cards": cards,
        "about": {each.index: _about(page, each) for each in cards},
        "first": address(0),
        "before": address(place - 1),
        "after": address(place + 1),
        "last": address(len(pages) - 1),
    }
    return page.filled("events", title, values)


def _about(page: PageFrame, card: EventCard) -> tuple[str, str | None]:
    """Return the name and the address of the task or the subject that an event belongs to."""
    catalog = page.contents.catalog
    if cell := catalog.cell_place(card.stream):
        tasks = catalog.tasks(cell[0])
        assert tasks is not None
        return f"task {tasks.rows[cell[1].task].name} of {cell[0]}", page.task(*cell)
    for name in StreamName(card.stream or "").segments[1:2]:
        if address := page.subject(name):
            return name, address
    return "", None


@dataclass(frozen=True)
class LineageStep:
    """One event of a lineage, or the first of a stretch of routine work."""

    card: EventCard
    stretch: str = ""
    """What the stretch is, such as "1,080 events in 120 cells"."""


def lineage_page(page: PageFrame, folder: str) -> str:
    """Show a subject's own steps, and the events of other work that those cite, however far."""
    contents = page.contents
    report = contents.report(contents.subjects[folder])
    timeline = report.provenance.timeline
    own = {step.indexes[0]: step for step in timeline[:_MOST_STEPS]}
    within = contents.indexes_of(contents.subjects[folder])
    cards, is_cut = _reached(contents, list(own), within)
    steps = [
        LineageStep(cards[index], step.what if len(step.indexes) > 1 else "")
        for index, step in own.items()
    ]
    values = {
        **page.heading(folder, "Lineage"),
        "earlier": [LineageStep(cards[index]) for index in sorted(cards.keys() - own.keys())],
        "steps": steps,
        "about": {index: _about(page, card) for index, card in cards.items()},
        "drawn": [each for each in report.figures.provenance if isinstance(each, Graph)],
        "is_cut": is_cut or len(timeline) > _MOST_STEPS,
    }
    return page.filled("lineage", f"Lineage of {report.name}", values)


def _reached(
    contents: SiteContents, start: Sequence[int], within: Sequence[int]
) -> tuple[Mapping[int, EventCard], bool]:
    """Follow citations out of a subject's events. Also say whether the limits ended the search."""

    def is_outside(index: int) -> bool:
        place = bisect_left(within, index)
        return place == len(within) or within[place] != index

    cards: dict[int, EventCard] = {}
    wanted = set(start)
    for _ in range(_DEEPEST):
        found = read_cards(contents.audited, wanted, contents.may_quote)
        cards |= found
        # Notices have nothing to do with one another, so the one before is no part of a lineage.
        cited = (
            index
            for card in found.values()
            for name, index in card.rests_on
            if (name, card.stream) != ("previous", "notices")
        )
        wanted = set(filter(is_outside, cited)) - cards.keys()
        if not wanted or len(cards) > 2 * _MOST_STEPS:
            break
    return cards, bool(wanted)
