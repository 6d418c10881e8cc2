"""Reading audited events, for projections of your own.

This module is public; ``docs/reports.md`` is its guide.
"""

import copy
import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InputError
from ...ledger.findings import Verdict, Weight
from ...ledger.rules.aggregate import Undecidable
from ...projections.common.events import event_json
from ...projections.report.build import build_report
from ...projections.report.overview import build_overview
from .home import Home
from .ledgers import auditing
from .locations import locate

__all__ = ["Event", "EvidenceError", "InputError", "Ledger", "open_ledger"]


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
                fields: dict[str, Any] = event_json(event, self._audited)
                yield Event(**{name: fields[name] for name in Event.__annotations__})

    def attachment(self, event: Event, name: str) -> bytes | None:
        """Return what an event carries under a name, checked. None if it has no such thing now."""
        if name not in event.attachments:
            return None
        try:
            return self._audited.context.read_if_kept(event.attachments[name], bytes)
        except Undecidable:
            return None

    def report(self, subject: str | None = None) -> dict[str, Any]:
        """Return what ``evalledger report --json`` prints, for one id or the whole ledger."""
        audited = self._audited
        built = build_overview(audited) if subject is None else build_report(audited, subject)
        return copy.deepcopy(dict(built.data))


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
