"""Choose the events of an excerpt: a subject, all that it rests on, and the notices about those.

The choice starts from the subject's streams, and follows ``prev`` and ``refs``. A stream comes
whole, with the streams under it and those of any subject that it belongs to. The exception is a
stream that several subjects share, which ends where the chosen events stop reading it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...ledger.anchors.recorded import ANCHORS
from ...ledger.audit.audited import Audited
from ...ledger.format.leaf import Body, Leaf
from ...ledger.format.names import StreamName
from ...ledger.rules.erasures import ERASURES, NOTICES
from ...ledger.rules.keys import STREAM as KEYS_STREAM
from ...ledger.rules.losses import LOSSES
from ..common.retracted import retractions
from ..common.subjects import Subject
from ..report.kinds import all_subjects

PREFLIGHT = "preflight"
SELECTOR = "selector"
SHARED_KINDS = (PREFLIGHT, SELECTOR)


@dataclass(frozen=True)
class ShownEvent:
    """What cutting an excerpt needs to know of an event that it shows."""

    stream: StreamName
    seen: int
    attachments: tuple[str, ...]


class ExcerptSelection:
    """The events among the first ``size`` that an excerpt of ``subject`` shows."""

    def __init__(self, audited: Audited, subject: Subject, size: int) -> None:
        self.subject = subject
        self.events: dict[int, ShownEvent] = {}
        """By index, in no order."""
        self._audited = audited
        self._size = size
        self._members = _indexes_by_stream(audited, size)
        self._subjects = {f"{each.kind}/{each.id}": each for _, each in all_subjects(audited)}
        self._taken: dict[str, int] = {}
        """How many events of each stream are chosen."""
        self._entered: set[str] = set()
        self._unread: list[int] = []
        self._shared: set[str] = set()

        self._take(KEYS_STREAM, size)
        self._enter_subject(subject)
        self._follow_citations()
        # An imported campaign rests on its selectors without citing them.
        while uncited := self._shared - self._taken.keys():
            for stream in uncited:
                self._take(stream, size)
            self._follow_citations()
        self._unread += self._touching_notices()
        self._follow_citations()

    def heads(self) -> dict[str, str]:
        """Return the id of the last chosen event of each stream but ``notices``."""
        return {
            stream: self._audited.replay.id_at(self._members[stream][count - 1])
            for stream, count in sorted(self._taken.items())
            if count
        }

    def notices(self) -> list[int]:
        """Return the indexes of the chosen notices, in order."""
        return sorted(index for index, each in self.events.items() if each.stream == NOTICES)

    def _enter_subject(self, subject: Subject) -> None:
        for name in map(StreamName, subject.streams):
            if name.kind not in SHARED_KINDS:
                self._enter(name)
            elif name in self._members:
                self._shared.add(name)
        if subject.kind == SELECTOR:
            # It is one event, in a stream that holds every revision of its kind.
            for event in self._audited.events(f"{SELECTOR}/{subject.id.partition('/')[0]}"):
                if getattr(event.fact, "name", None) == subject.id:
                    self._take(event.stream, min(event.index + 1, self._size))
                    return

    def _enter(self, name: StreamName) -> None:
        """Take the stream that is named by the first two segments, and all streams under it."""
        top = StreamName.of(*name.segments[:2])
        if top in self._entered:
            return
        self._entered.add(top)
        for stream in (top, *self._audited.replay.streams_under(top.prefix)):
            self._take(stream, self._size)
        if top in self._subjects:
            self._enter_subject(self._subjects[top])

    def _take(self, stream: str, stop: int) -> None:
        """Take a stream's events before index ``stop``."""
        members, taken = self._members.get(stream, []), self._taken.get(stream, 0)
        count = max(taken, bisect_left(members, stop))
        self._taken[stream] = count
        self._unread += members[taken:count]

    def _follow_citations(self) -> None:
        while unread := [index for index in self._unread if index not in self.events]:
            self._unread = []
            for index, raw in self._audited.leaves(unread):
                body = Leaf.parse(raw).body
                attachments = tuple(body.attachments.values())
                stream = StreamName(body.stream)
                self.events[index] = ShownEvent(stream, body.seen.size, attachments)
                for reference in _references(body):
                    self._take_cited(reference, index)

    def _take_cited(self, reference: str, citing: int) -> None:
        if reference.endswith("/"):
            for stream in self._audited.replay.streams_under(reference):
                self._enter(StreamName(stream))
            return
        cited = self._audited.replay.index_of(reference)
        if cited is None or cited >= self._size:
            return
        stream = StreamName(_stream_at(self._audited, cited))
        if stream == NOTICES:
            self._unread.append(cited)
        elif stream.kind == PREFLIGHT:
            # A block between a pass and the event that cites it would undo the pass.
            self._take(stream, citing)
        elif stream.kind == SELECTOR:
            self._take(stream, cited + 1)
        else:
            self._enter(stream)

    def _touching_notices(self) -> list[int]:
        """Return the retractions, erasures and anchors that concern the chosen events."""
        notices = self._audited.replay.stream(NOTICES)
        found = [e.index for e in retractions(self._audited) if self._taken.get(e.fact.stream)]
        erased = notices.state(ERASURES)
        named = (name for event in self.events.values() for name in event.attachments)
        found += [erased[name] for name in named if name in erased]
        found += [loss.index for loss in notices.state(LOSSES)]  # Any work may have lost events.
        found = [index for index in found if index < self._size]

        work = [index for index, event in self.events.items() if event.stream != KEYS_STREAM]
        first, last = min(work, default=0), max([*work, *found], default=0)
        anchors = [each for each in notices.state(ANCHORS) if each.index < self._size]
        # These cover some of the work, up to the first that covers it all. The newest comes too.
        for anchor in anchors:
            if anchor.fact.size > first:
                found.append(anchor.index)
            if anchor.fact.size > last:
                break
        return found + [anchor.index for anchor in anchors[-1:]]


def _references(body: Body) -> Iterator[str]:
    for references in body.refs.values():
        yield from references


def _stream_at(audited: Audited, index: int) -> str:
    return audited.replay.stream_at[index] or dict(_streams_in_bodies(audited, [index]))[index]


def _indexes_by_stream(audited: Audited, size: int) -> dict[str, list[int]]:
    """Include the events that took no effect, because their streams' chains run through them."""
    stream_at = audited.replay.stream_at
    ineffective = (index for index in range(size) if stream_at[index] is None)
    named = dict(_streams_in_bodies(audited, ineffective))
    members: defaultdict[str, list[int]] = defaultdict(list)
    for index in range(size):
        members[stream_at[index] or named[index]].append(index)
    return dict(members)


def _streams_in_bodies(audited: Audited, indexes: Iterable[int]) -> Iterator[tuple[int, str]]:
    for index, raw in audited.leaves(indexes):
        yield index, Leaf.parse(raw).body.stream
