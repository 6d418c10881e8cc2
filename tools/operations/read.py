"""Reading audited events, for projections of your own.

This module is public; ``docs/notebooks.md`` is its guide.
"""

import copy
import json
import os
from bisect import bisect_left
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InconclusiveError, InputError
from ...ledger.findings import Verdict, Weight
from ...ledger.rules.aggregate import Undecidable
from ...projections.common.events import event_json
from ...projections.render.flat_table import FlatTable
from ...projections.report.build import Report, build_report
from ...projections.report.kinds import campaigns_of_study
from ...projections.report.overview import build_overview
from .home import Home
from .ledgers import auditing
from .locations import locate

if TYPE_CHECKING:
    from ...ledger.store.notifications import VerifiedNotificationLog

__all__ = ["Event", "EvidenceError", "FollowedEvent", "InputError", "Ledger", "open_ledger"]


@dataclass(frozen=True)
class Event:
    """An event that passed the audit. Its fields are those of ``evalledger show --json``."""

    index: int
    id: str
    stream: str
    type: str
    schema: int
    summary: str
    time: str
    key: str
    role: str
    holder: str | None
    refs: Mapping[str, Sequence[str]]
    attachments: Mapping[str, str]
    data: dict[str, Any]


@dataclass(frozen=True)
class FollowedEvent:
    """The domain event that a follower of :meth:`Ledger.notification_log` is given."""

    originator_id: str
    """The event's stream."""
    originator_version: int
    text: str
    """The event as JSON. The library's transcoder would take some users' keys for its own."""

    @cached_property
    def event(self) -> Event:
        """The event itself."""
        return _event_of(json.loads(self.text))


_TOPIC = "evalledger.tools.read:FollowedEvent"


def _event_of(fields: Mapping[str, Any]) -> Event:
    return Event(**{name: fields[name] for name in Event.__annotations__})


class Ledger:
    """An audited ledger, as :func:`open_ledger` yields it. Use it inside that block."""

    def __init__(self, audited: Audited) -> None:
        self._open: Audited | None = audited
        self.verdict: Verdict = audited.verdict()
        self.fingerprint = audited.fingerprint
        self.findings: list[dict[str, Any]] = [each.as_json() for each in audited.findings]

    @property
    def _audited(self) -> Audited:
        if self._open is None:
            raise InputError("the ledger is closed; read it inside `with open_ledger(...)`")
        return self._open

    def close(self) -> None:
        """End the reading. :func:`open_ledger` calls this when its block ends."""
        self._open = None

    def events(self, *streams: str, type: str | None = None) -> Iterator[Event]:
        """Stream events in order: all, or those of some streams and prefixes ending in ``/``."""
        for event in self._audited.events(*streams):
            if type in (None, event.fact.TYPE):
                yield _event_of(event_json(event, self._audited))

    def attachment(self, event: Event, name: str) -> bytes | None:
        """Return what an event carries under a name, checked. None if it has no such thing now."""
        if name not in event.attachments:
            return None
        try:
            return self._audited.context.read_if_kept(event.attachments[name], bytes)
        except Undecidable:
            return None

    def report(self, subject: str | None = None) -> dict[str, Any]:
        """Return what ``evalledger report --json`` prints, for one id or the whole ledger.

        A study's name means its newest campaign, here and in :meth:`table`.
        """
        return copy.deepcopy(dict(self._report(subject).data))

    def table(self, subject: str | None = None, name: str | None = None) -> FlatTable:
        """Return a table of a report, by default its first, for pandas, Polars or DuckDB.

        It iterates as dicts, and stays usable after the ledger is closed.

        Raises:
            InputError: There is no such subject or table.
            InconclusiveError: The subject's figures are withheld.
        """
        built = self._report(subject)
        if (reason := built.data.get("withheld")) and name not in ("findings", "cautions"):
            raise InconclusiveError(f"{built.name} has no figures: {reason}")
        return FlatTable(built, name)

    def notification_log(self) -> "VerifiedNotificationLog":
        """Return the verified events as a notification log of the ``eventsourcing`` library.

        A notification's id is its event's index plus 1, and it maps to a :class:`FollowedEvent`.
        The log ends where the audit did: open the ledger again for later events.
        """
        from ...ledger.store.notifications import VerifiedNotificationLog, VerifiedRecord

        def read_from(position: int) -> Iterator[VerifiedRecord]:
            indexes = self._audited.indexes()
            for event in self._audited.events_at(indexes[bisect_left(indexes, position - 1) :]):
                state = {"text": json.dumps(event_json(event, self._audited))}
                yield VerifiedRecord(
                    event.index + 1, str(event.stream), event.version, json.dumps(state).encode()
                )
                _ = self._audited  # The ledger may have been closed between two pages.

        return VerifiedNotificationLog(_TOPIC, read_from)

    def _report(self, subject: str | None) -> Report:
        if subject is None:
            return build_overview(self._audited)
        newest, *_ = campaigns_of_study(self._audited, subject) or [subject]
        return build_report(self._audited, newest)


@contextmanager
def open_ledger(
    source: str | os.PathLike[str] | None = None,
    *,
    trust: str | None = None,
    at: int | None = None,
    allow_inconclusive: bool = False,
) -> Generator[Ledger]:
    """Audit a ledger or an archive, and yield it only if it passed.

    ``source``, ``trust`` and ``at`` are the commands' ``--ledger``, ``--trust`` and ``--at``.

    Raises:
        EvidenceError: The audit failed, or was inconclusive and that was not allowed.
        InputError: The source cannot be read.
    """
    if at is not None and at < 1:
        raise InputError(f"at={at}: a ledger has at least 1 event")
    location = locate(None if source is None else os.fspath(source))
    with auditing(location, Home(), trust=() if trust is None else [trust], until=at) as audited:
        barred = [Weight.FAILS] if allow_inconclusive else [Weight.FAILS, Weight.INCONCLUSIVE]
        if grave := [f for weight in barred for f in audited.findings if f.rule.weight is weight]:
            first = f"[{grave[0].rule.id}] {grave[0].message}"
            raise EvidenceError(f"the audit's verdict is {audited.verdict()}: {first}", grave)
        ledger = Ledger(audited)
        try:
            yield ledger
        finally:
            ledger.close()
