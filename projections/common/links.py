"""What leads from a figure to the events behind it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...ledger.audit.audited import Audited


@dataclass(frozen=True)
class RunRecords:
    """The tasks of a run that a figure or a square stands for. One event holds many of them."""

    parts: Sequence[int]
    score: str = ""
    tasks: Sequence[str] = ()
    """Some tasks of the one part. If there are none, it is all tasks that have the score."""


@dataclass(frozen=True, eq=False)
class SourceEvents:
    """The events behind a figure, by index. Those that a reader should see first come first."""

    about: str
    indexes: Sequence[int]
    notes: Sequence[str] = ()
    """What the first few contribute, in the same order."""
    records: RunRecords | None = None
    is_square: bool = False
    """Whether these are all the events of one square of a grid."""
    subject: str | None = None
    """Set to lead to the report of this subject, in place of any events."""


class Linked(str):
    """Text that leads to events. Where there can be no link, it is just the text."""

    behind: SourceEvents


def linked(text: str, behind: SourceEvents | int | None) -> str:
    """Return text that leads to some events, or to the one at an index."""
    if behind is None:
        return text
    result = Linked(text)
    result.behind = at(behind) if isinstance(behind, int) else behind
    return result


def at(index: int) -> SourceEvents:
    """Return a link's target that is one event."""
    return SourceEvents(f"Event {index}", [index])


def event_number(index: int) -> str:
    """Write an event's index as a link to it."""
    return linked(str(index), index)


def all_linked(cells: Iterable[str], behind: SourceEvents | int | None) -> list[str]:
    """Link each of some table cells to the same events."""
    return [linked(cell, behind) for cell in cells]


def indexes_of(audited: Audited, streams: Iterable[str]) -> list[int]:
    """Return the indexes of the events in some streams and under some prefixes."""
    return audited.indexes_in(*streams)


def events_of_streams(audited: Audited, about: str, streams: Iterable[str]) -> SourceEvents:
    """Return a link's target that is all events of some streams, newest first."""
    return SourceEvents(f"The events of {about}, newest first", indexes_of(audited, streams)[::-1])
