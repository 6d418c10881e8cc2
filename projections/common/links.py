"""What leads from a figure to the events behind it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...ledger.audit.audited import Audited, selects


@dataclass(frozen=True, eq=False)
class Behind:
    """Some events, by index, with those that a reader should see first in front."""

    about: str
    indexes: Sequence[int]
    notes: Sequence[str] = ()
    """What the first few contribute, in the same order."""


class Linked(str):
    """Text that leads to events. Where there can be no link, it is just the text."""

    behind: Behind


def linked(text: str, behind: Behind | int | None) -> str:
    """Return text that leads to some events, or to the one at an index."""
    if behind is None:
        return text
    result = Linked(text)
    result.behind = at(behind) if isinstance(behind, int) else behind
    return result


def at(index: int) -> Behind:
    return Behind(f"Event {index}", [index])


def event_number(index: int) -> str:
    return linked(str(index), index)


def all_linked(cells: Iterable[str], behind: Behind | int | None) -> list[str]:
    return [linked(cell, behind) for cell in cells]


def indexes_of(audited: Audited, streams: Iterable[str]) -> list[int]:
    own, names = selects(streams), audited.replay.stream_at[: audited.count]
    return [index for index, name in enumerate(names) if name is not None and own(name)]


def behind_streams(audited: Audited, about: str, streams: Iterable[str]) -> Behind:
    return Behind(f"The events of {about}, newest first", indexes_of(audited, streams)[::-1])
