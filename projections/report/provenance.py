"""In what order things happened, and who held which role."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from ...ledger.audit.anchors import recorded_anchors
from ...ledger.audit.audited import Audited
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Event, Fact
from ..common.document import Block, Heading, Note, Table, counted
from ..common.events import signer_of
from ..common.links import SourceEvents, event_number, indexes_of
from ..common.retracted import Retracted

# Each event of these streams is a step of its own. Of any other, only the first and last are.
_MILESTONES = ("campaign/", "gate/", "preflight/", "selector/", "discovery/", "keys", "notices")


@dataclass(frozen=True)
class TimelineStep:
    """One event, or the routine work between two that matter."""

    first: Event[Fact]
    indexes: Sequence[int]
    what: str
    signer: str

    @property
    def behind(self) -> SourceEvents:
        """The events that this step links to."""
        return SourceEvents(self.what, self.indexes)

    @property
    def place(self) -> str:
        """The index of its event, or the range of its events."""
        first, last = self.indexes[0], self.indexes[-1]
        return str(first) if first == last else f"{first}–{last}"

    @property
    def time(self) -> str:
        """When its first event was signed, by the signer's clock."""
        return self.first.time[:19].replace("T", " ")


@dataclass(frozen=True)
class KeyHolding:
    """A key that signed some of the report's events, or the admin's or the log's key."""

    role: str
    """The role that it was granted."""
    holder: str | None
    """Who holds it, on the admin's word."""
    key: str
    """The key's id."""
    granted_at: int
    """The event that granted it."""
    revoked_at: int | None
    """The event that revoked it, if any."""
    signed: int
    """How many it signed of the events that the report covers."""


@dataclass(frozen=True)
class Provenance:
    """The timeline of a report's events, and the keys that signed them."""

    timeline: Sequence[TimelineStep]
    holdings: Sequence[KeyHolding]
    signers: Mapping[str, int]
    """By key id, how many of the events it signed."""

    def as_json(self) -> dict[str, object]:
        """Return the report's ``timeline`` and ``keys`` fields."""
        timeline = [
            {
                "index": each.indexes[0],
                "last": each.indexes[-1],
                "events": len(each.indexes),
                "time": each.first.time,
                "what": each.what,
                "signer": each.signer,
            }
            for each in self.timeline
        ]
        return {"timeline": timeline, "keys": list(self.holdings)}

    def roles(self) -> list[Block]:
        """Return the section on who held which role."""
        rows = [
            [
                each.role,
                each.holder or "not named",
                each.key[:12],
                f"{each.signed:,}",
                event_number(each.granted_at),
                "" if each.revoked_at is None else event_number(each.revoked_at),
            ]
            for each in self.holdings
        ]
        if not rows:
            return []
        columns = ["Role", "Holder", "Key", "Signed here", "Granted at", "Revoked at"]
        if not any(row[-1] for row in rows):
            columns.pop()
        return [
            Heading("Who held which role"),
            Table(columns, [row[: len(columns)] for row in rows]),
            Note("Holders are named on the admin's word. The log key signs seals, not events."),
        ]


def provenance_of(audited: Audited, streams: Sequence[str], *, sound: bool = True) -> Provenance:
    """Describe these streams. Unless they are ``sound``, only count their signers."""
    indexes = indexes_of(audited, streams)
    signers = audited.replay.signers_of(indexes)
    if not indexes or not sound:
        return Provenance([], [], signers)
    notices = [each.index for each in Retracted.of(audited, *streams).events]
    for anchor in recorded_anchors(audited):
        if anchor.fact.size > indexes[0]:
            notices.append(anchor.index)
        if anchor.fact.size > indexes[-1]:
            break
    timeline = list(_timeline(audited, sorted({*indexes, *notices})))
    return Provenance(timeline, list(_holdings(audited, signers)), signers)


def _timeline(audited: Audited, indexes: Sequence[int]) -> Iterator[TimelineStep]:
    marked: set[int] = set()
    last: dict[str, int] = {}
    stream_at = {index: audited.replay.stream_at[index] or "" for index in indexes}
    for index, stream in stream_at.items():
        if stream.startswith(_MILESTONES):
            marked.add(index)
        elif len(StreamName(stream).segments) == 2:
            if stream not in last:
                marked.add(index)
            last[stream] = index
    marked.update(last.values())
    stretches = [list(run) for _, run in groupby(indexes, lambda i: i if i in marked else None)]
    firsts = audited.events_at(stretch[0] for stretch in stretches)
    for first, stretch in zip(firsts, stretches, strict=True):
        what = first.fact.summary()
        if len(stretch) > 1:
            streams = {stream_at[index] for index in stretch}
            cells = sum(name.startswith("cell/") for name in streams)
            work = f"in {counted(cells, 'cell')}" if cells else "of the work itself"
            what = f"{counted(len(stretch), 'event')} {work}"
        yield TimelineStep(first, stretch, what, signer_of(first, audited))


def _holdings(audited: Audited, signers: Mapping[str, int]) -> Iterator[KeyHolding]:
    for key, grant in audited.keys.grants.items():
        signed = signers.get(key, 0)
        if signed or grant.role in ("admin", "log"):
            yield KeyHolding(
                grant.role, grant.holder, key, grant.granted_at, grant.revoked_at, signed
            )
