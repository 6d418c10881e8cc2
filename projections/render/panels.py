"""Where a report's links lead: to a task, to an event, or to a panel that lists several.

A single file holds its tasks and events itself, and a site has pages for them. ``Destinations``
hides that difference. The lines of all lists are dealt out in turn, so that however large the
ledger is, a page stays small and every figure leads to some.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Protocol

from ...ledger.audit.audited import Audited
from ...ledger.findings import Finding
from ...ledger.format.names import StreamName
from ..common.document import Block
from ..common.events import short_stream
from ..common.links import Linked, SourceEvents, at, events_of_streams
from ..common.pictures import Grid
from ..tasks.catalog import TaskCatalog
from ..tasks.model import TaskPlace
from ..tasks.runs import RunTasks
from . import charts, graphs
from .events import read_cards, stream_at
from .grids import tiling_of

MOST_LINES = 2500
MOST_LISTED = 150


class Destinations(Protocol):
    """Gives the address of each thing that a report can link to, or None if there is none."""

    def event(self, index: int) -> str | None:
        """Return the address of an event."""
        ...

    def task(self, subject_id: str, place: TaskPlace) -> str | None:
        """Return the address of one round of a task."""
        ...

    def task_list(self, subject_id: str) -> str | None:
        """Return the address of the list of all a subject's tasks."""
        ...

    def subject(self, subject_id: str) -> str | None:
        """Return the address of a subject's report. Any other text has none."""
        ...


@dataclass(frozen=True)
class ListLine:
    """One line of a list. It leads to a task where it is about one, and else to its event."""

    text: str
    address: str | None
    index: int | None
    event_address: str | None


@dataclass(frozen=True)
class ListPanel:
    """The part of a page that lists the tasks or events behind a figure."""

    name: str
    about: str
    count: int
    lines: Sequence[ListLine]
    named: Sequence[int]
    """The events that would come next."""
    all_tasks: str | None


@dataclass(frozen=True)
class _Entry:
    index: int | None
    task: tuple[str, TaskPlace] | None
    note: str


class Panels:
    """Collects a page's links while it is written, then supplies the lists that they open."""

    def __init__(
        self,
        audited: Audited,
        catalog: TaskCatalog,
        destinations: Destinations,
        may_quote: Callable[[str], bool],
    ) -> None:
        self._audited, self._catalog, self._may_quote = audited, catalog, may_quote
        self._destinations = destinations
        self._lists: dict[SourceEvents, str] = {}
        self._streams: dict[str, SourceEvents] = {}

    def helpers(self, blocks: Sequence[Block] = ()) -> dict[str, object]:
        """Return what the templates need in order to show blocks with their links."""
        grids = sum(isinstance(block, Grid) for block in blocks)
        return {
            "address": self.address,
            "draw_chart": partial(charts.draw_chart, href=self.href),
            "draw_graph": partial(graphs.draw_graph, href=self.href),
            "gather_lists": self.gather,
            "href": self.href,
            "place_of": self.place_of,
            "tiling_of": partial(tiling_of, grids=grids),
        }

    def address(self, text: str) -> str | None:
        """Return where a text leads: to what it is linked to, or to the subject that it names."""
        if isinstance(text, Linked):
            return self.href(text.behind)
        return self._destinations.subject(text)

    def place_of(self, finding: Finding) -> str | None:
        """Return where a finding leads: to its event, or else to those of its stream."""
        if finding.index is not None:
            return self.href(at(finding.index))
        if not (stream := finding.stream):
            return None
        if stream not in self._streams:
            self._streams[stream] = events_of_streams(self._audited, short_stream(stream), [stream])
        return self.href(self._streams[stream])

    def href(self, behind: SourceEvents | None) -> str | None:
        """Return the address for some events, and note any list that the page then needs."""
        if behind is not None and behind.subject is not None:
            return self._destinations.subject(behind.subject)
        if behind is None or not behind.indexes:
            return None
        if behind.is_square:
            task = self._entries(behind, 1)[1][0].task
            if task and (address := self._destinations.task(*task)):
                return address
        if len(behind.indexes) > 1 or behind.notes or behind.records:
            return "#" + self._lists.setdefault(behind, f"list-{len(self._lists)}")
        if behind.indexes[0] >= self._audited.count:
            return None
        return self._destinations.event(behind.indexes[0])

    def gather(self) -> list[ListPanel]:
        """Make the lists that were linked to. They share the page's limit on lines."""
        found = [self._entries(behind, MOST_LISTED) for behind in self._lists]
        dealt: list[list[_Entry]] = [[] for _ in found]
        for turn in range(MOST_LISTED):
            if sum(map(len, dealt)) >= MOST_LINES:
                break
            for own, (_, entries) in zip(dealt, found, strict=True):
                own += entries[turn : turn + 1]
        plain = (e.index for own in dealt for e in own if e.index is not None and not e.note)
        cards = read_cards(self._audited, plain, self._may_quote)
        summaries = {index: card.summary for index, card in cards.items()}
        # Addresses are asked for in turn too, since a single file has room for only so many.
        lines: list[list[ListLine]] = [[] for _ in found]
        for entries in zip_longest(*dealt):
            for own, entry in zip(lines, entries, strict=True):
                if entry is not None:
                    own.append(self._line(entry, summaries))
        return [
            ListPanel(name, behind.about, count, own, *self._beyond(entries, len(own)))
            for (behind, name), (count, entries), own in zip(
                self._lists.items(), found, lines, strict=True
            )
        ]

    def _entries(self, behind: SourceEvents, most: int) -> tuple[int, list[_Entry]]:
        """Return how many tasks or events stand behind a figure, and the first of them."""
        if behind.records is not None:
            run_id = StreamName(stream_at(self._audited, behind.indexes[0]) or "").without_kind
            if isinstance(tasks := self._catalog.tasks(run_id), RunTasks):
                count, lines = tasks.behind(behind.records, most)
                return count, [_Entry(None, (run_id, place), note) for place, note in lines]
        return len(behind.indexes), list(self._event_entries(behind, most))

    def _event_entries(self, behind: SourceEvents, most: int) -> Iterator[_Entry]:
        for turn, index in enumerate(behind.indexes[:most]):
            note = behind.notes[turn] if turn < len(behind.notes) else ""
            yield _Entry(index, self._catalog.cell_place(stream_at(self._audited, index)), note)

    def _line(self, entry: _Entry, summaries: dict[int, str]) -> ListLine:
        text, address, event = entry.note, None, None
        if entry.index is not None:
            text, event = text or summaries[entry.index], self._destinations.event(entry.index)
        if entry.task and (tasks := self._catalog.tasks(entry.task[0])):
            address = self._destinations.task(*entry.task)
            if not entry.note:
                text = f"{tasks.rows[entry.task[1].task].name}: {text}"
        return ListLine(text, address or event, entry.index, event)

    def _beyond(self, entries: Sequence[_Entry], shown: int) -> tuple[list[int], str | None]:
        """Return the next events of a list, and the address of all its subject's tasks."""
        named = [each.index for each in entries[shown:] if each.index is not None]
        subjects = {each.task[0] for each in entries if each.task}
        if len(subjects) != 1:
            return named, None
        return named, self._destinations.task_list(subjects.pop())
