"""Finding the events of whatever a user names: an event, a stream, a subject or a digest."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.format.names import StreamName
from ..common.events import find_event
from ..common.resolver import ambiguous, matching, not_found
from .kinds import all_subjects

_DIGEST = re.compile("(?:(?:hmac-)?sha256:)?([0-9a-f]{8,64})")


@dataclass(frozen=True)
class Reference:
    """The events that a typed name stands for."""

    indexes: Sequence[int]
    """In order, and never empty."""
    streams: Sequence[str] = ()
    """The streams that were meant whole; none if one event was."""

    @property
    def last(self) -> int:
        """The index of the newest of them."""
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
    if audited.newest(typed)[1]:
        return _whole_streams(audited, [typed])
    if typed.endswith("/") and (under := _in_effect(audited.replay.streams_under(typed), audited)):
        return _whole_streams(audited, under)
    subjects = {subject.id: subject for _, subject in all_subjects(audited)}
    if typed in subjects:
        own = f"{subjects[typed].kind}/{typed}"
        if audited.newest(own)[1]:
            return _whole_streams(audited, [own])
        if found := _event_stating(audited, typed, subjects[typed].streams):
            return found
    # Only a name that is cut short needs the names of all streams.
    streams = list(map(StreamName, audited.replay.streams))
    if typed and typed not in subjects:
        meant = _candidates(typed, streams, subjects, audited)
        if len(meant) > 1:
            raise ambiguous(typed, meant)
        if meant:
            return find_reference(audited, meant[0])
        if found := _event_stating(audited, typed, ()):
            return found
    if no_event and typed.isdigit():
        raise no_event
    raise not_found(typed, [*subjects, *streams], "event, stream or id", "evalledger log")


def _candidates(
    typed: str, streams: Sequence[StreamName], subjects: Iterable[str], audited: Audited
) -> Sequence[str]:
    """Return the streams or subjects that could be meant. A whole name beats a shortened one."""
    fitting = _in_effect(matching(typed, streams, _names_of), audited)
    if fitting and typed in _names_of(StreamName(fitting[0])):
        return fitting
    return matching(typed, subjects) or fitting


def _in_effect(streams: Iterable[str], audited: Audited) -> list[str]:
    """Leave out the streams of which no event passed."""
    return [name for name in streams if audited.newest(name)[1]]


def _names_of(stream: StreamName) -> list[str]:
    if stream.without_kind:
        return [stream.last, stream.without_kind, stream]
    return [stream]


def _event(audited: Audited, index: int) -> Reference:
    if audited.stream_at(index) is None:
        raise InputError(f"event {index} did not pass; see why with: evalledger audit")
    return Reference([index])


def _whole_streams(audited: Audited, streams: Sequence[str]) -> Reference:
    return Reference(audited.indexes_in(*streams), streams)


def _event_stating(audited: Audited, typed: str, streams: Sequence[str]) -> Reference | None:
    """Find the first event that states a digest, or ``<stream's name>/<one of its values>``."""
    digest = _DIGEST.fullmatch(typed.lower())
    for event in audited.events(*streams):
        values = [each for each in vars(event.fact).values() if isinstance(each, str)]
        if digest and any(
            each.startswith(digest[1]) for each in _digests(values, event.attachments.values())
        ):
            return Reference([event.index])
        for name in (event.stream, event.stream.without_kind):
            if typed.startswith(f"{name}/") and typed[len(name) + 1 :] in values:
                return Reference([event.index])
    return None


def _digests(*groups: Iterable[str]) -> Iterator[str]:
    return (found[1] for group in groups for each in group if (found := _DIGEST.fullmatch(each)))
