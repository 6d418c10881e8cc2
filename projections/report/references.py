"""From whatever a user calls a thing to its events."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ..common.events import find_event
from .kinds import all_subjects

_DIGEST = re.compile("(?:(?:hmac-)?sha256:)?([0-9a-f]{8,64})")


@dataclass(frozen=True)
class Reference:
    indexes: Sequence[int]
    """In order, and never empty."""
    streams: Sequence[str] = ()
    """The streams that were meant whole; none if one event was."""

    @property
    def last(self) -> int:
        return self.indexes[-1]


def find_reference(audited: Audited, typed: str) -> Reference:
    """Find an event, a stream, the streams under a prefix, a subject, a cell or a bundle.

    Raises:
        InputError: There is no such thing, or several.
    """
    no_event = None
    try:
        if (index := find_event(audited, typed)) is not None:
            return _event(audited, index)
    except InputError as error:
        no_event = error  # A cell or a digest looks like an event id too.
    streams = [name for name in dict.fromkeys(audited.replay.stream_at[: audited.count]) if name]
    if typed.endswith("/") and (under := [name for name in streams if name.startswith(typed)]):
        return _whole(audited, under)
    subjects = {subject.id: subject for _, subject in all_subjects(audited)}
    if typed in streams:
        return _whole(audited, [typed])
    if typed in subjects:
        own = f"{subjects[typed].kind}/{typed}"
        if own in streams:
            return _whole(audited, [own])
        if found := _naming(audited, typed, subjects[typed].streams):
            return found
    elif typed and (meant := _candidates(typed, streams, subjects)):
        if len(meant) > 1:
            raise InputError(f"{typed!r} could be any of {', '.join(meant[:8])}; type more of it")
        return find_reference(audited, meant[0])
    elif typed and (found := _naming(audited, typed, ())):
        return found
    if no_event and typed.isdigit():
        raise no_event
    close = get_close_matches(typed, [*subjects, *streams[:1000]], n=1, cutoff=0.5)
    hint = f"did you mean {close[0]}?" if close else "see: evalledger list, or evalledger log"
    raise InputError(f"no event, stream or id is {typed!r}; {hint}")


def _candidates(typed: str, streams: Sequence[str], subjects: Iterable[str]) -> list[str]:
    """Return what is meant by a name without its kind, a last segment, or the start of either."""
    names = {each: (each, each.partition("/")[2], each.rpartition("/")[2]) for each in streams}
    return (
        [stream for stream in streams if typed in names[stream]]
        or [each for each in subjects if each.startswith(typed) or _shortens(typed, each)]
        or [stream for stream in streams if any(_shortens(typed, n) for n in names[stream])]
    )


def _shortens(typed: str, name: str) -> bool:
    """Say whether each segment begins that of ``name``, as in the streams that ``log`` prints."""
    short, full = typed.split("/"), name.split("/")
    return len(short) == len(full) and all(map(str.startswith, full, short))


def _event(audited: Audited, index: int) -> Reference:
    if audited.replay.stream_at[index] is None:
        raise InputError(f"event {index} did not pass; see why with: evalledger audit")
    return Reference([index])


def _whole(audited: Audited, streams: Sequence[str]) -> Reference:
    wanted, stream_at = set(streams), audited.replay.stream_at
    return Reference([i for i in range(audited.count) if stream_at[i] in wanted], streams)


def _naming(audited: Audited, typed: str, streams: Sequence[str]) -> Reference | None:
    """Find the first event that states a digest, or ``<stream's name>/<one of its values>``."""
    digest = _DIGEST.fullmatch(typed.lower())
    for event in audited.events(*streams):
        values = [each for each in vars(event.fact).values() if isinstance(each, str)]
        if digest and any(
            each.startswith(digest[1]) for each in _digests(values, event.attachments.values())
        ):
            return Reference([event.index])
        for name in (event.stream, event.stream.partition("/")[2]):
            if typed.startswith(f"{name}/") and typed[len(name) + 1 :] in values:
                return Reference([event.index])
    return None


def _digests(*groups: Iterable[str]) -> Iterator[str]:
    return (found[1] for group in groups for each in group if (found := _DIGEST.fullmatch(each)))
