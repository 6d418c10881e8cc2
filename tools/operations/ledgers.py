"""Where the real parts are wired together: opening, writing to and auditing a ledger."""

import getpass
import secrets
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...domain.catalog import CATALOG
from ...ledger.anchors.check import AnchorTrust
from ...ledger.audit.anchors import with_anchors
from ...ledger.audit.audited import Audited
from ...ledger.audit.excerpt_audit import audit_excerpt
from ...ledger.audit.lookahead import NeedsWholeHistory
from ...ledger.audit.replay import AuditHistory
from ...ledger.audit.resume import SavedAudit
from ...ledger.audit.run import Trust, audit
from ...ledger.audit.workers import AuditWorkers
from ...ledger.errors import EvalledgerError, InputError
from ...ledger.findings import Finding
from ...ledger.format.merkle import leaf_hash
from ...ledger.format.note import is_name
from ...ledger.format.seal import Seal
from ...ledger.format.signing import Signer
from ...ledger.rules.aggregate import Aggregate, Catalog, Context, Event, Role
from ...ledger.rules.excerpts import EXCERPTS, ExcerptIssued
from ...ledger.rules.keys import STREAM, KeyGranted
from ...ledger.store.archive import Archive
from ...ledger.store.postgres_url import may_hold_password
from ...ledger.store.source import LedgerSource
from ...ledger.write.writer import EventDraft, Writer
from ...projections.cautions.gather import with_cautions
from .caches import cache_for
from .home import Home, parse_fingerprint, read_seal
from .locations import creating, open_source, open_store, shown

_MAX_ORIGIN = 200


def create_ledger(
    location: str, home: Home, origin: str | None = None, holder: str | None = None
) -> str:
    """Open a new ledger with an admin, a log, an operator and a runner key, and trust it.

    Returns its fingerprint. It appears whole or not at all.
    """
    origin = f"evalledger/{secrets.token_hex(8)}" if origin is None else origin
    if may_hold_password(origin):
        raise InputError(
            "the origin is a public name, and this one may hold a password; "
            "give the database's URL with --ledger"
        )
    if not is_name(origin) or not origin.isprintable() or len(origin) > _MAX_ORIGIN:
        raise InputError(
            f"the origin {origin[:_MAX_ORIGIN]!r} must have 1 to {_MAX_ORIGIN} characters, and no "
            "white space or +; for example evals.example.org/2027"
        )
    with creating(location) as store:
        writer = Writer(store, CATALOG, home)
        fingerprint = writer.open_ledger(origin, home.new_key(), home.new_key())
        for role in ("operator", "runner"):
            grant_new_key(writer, home, role, holder or user_name())
        writer.seal()
        home.trust(fingerprint, origin)
    return fingerprint


def grant_new_key(writer: Writer, home: Home, role: Role, holder: str) -> Signer:
    """Make a key, keep it in ``home``, and grant it a role."""
    admin = writer.signer("admin")
    signer = home.new_key()
    granted = KeyGranted(public_key=str(signer.public), role=role, holder=holder)
    writer.append(EventDraft(STREAM, granted, signer=admin))
    return signer


def user_name() -> str:
    """Return the login name, or ``owner`` if the system has none."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "owner"


@contextmanager
def writing(location: str, home: Home) -> Generator[Writer]:
    """Yield a writer, and seal what it wrote however the block ends."""
    with closing(open_store(location)) as store:
        if store.size() == 0:
            raise InputError(f"{shown(location)} holds no event; restore its newest backup")
        writer = Writer(store, CATALOG, home)
        try:
            yield writer
        except BaseException:
            # The first error is the one to report.
            with suppress(EvalledgerError):
                writer.seal_if_written()
            raise
        writer.seal_if_written()


@contextmanager
def auditing(
    location: str,
    home: Home,
    *,
    trust: Sequence[str] = (),
    since: Path | None = None,
    anchors: AnchorTrust | None = None,
    until: int | None = None,
    jobs: int = 1,
    cached: bool = True,
    rehash: bool = True,
    progress: Callable[[int], None] | None = None,
) -> Generator[Audited]:
    """Audit a database, an archive or an excerpt, and keep it open for reading its events.

    Without ``rehash``, only what is new since the last audit is checked, if the cache has that. The
    result's ``last_check`` is then set, and reading from it may raise CacheUnusable: audit again.
    """
    named = [parse_fingerprint(each) for each in trust]
    kept = read_seal(since) if since else None
    with closing(open_source(location)) as source:
        expected = Trust(named or home.trusted(), insisted=bool(named), since=kept)
        if isinstance(source, Archive) and source.is_excerpt:
            if until is not None:
                raise InputError("an excerpt cannot be read as of an earlier event; ask its owner")
            audited = audit_excerpt(source, CATALOG, expected, progress)
            yield _with_anchors_and_cautions(audited, anchors)
            return
        expected = replace(expected, since=kept or _remembered(source, location, home))
        workers = None
        if jobs > 1:
            workers = AuditWorkers(jobs - 1, partial(_reopen, location))
        catalog, cache = whole_ledger_catalog(), cache_for(home, location)
        audited = audit(
            source,
            catalog,
            expected,
            until=until,
            workers=workers,
            cache=cache if cached else None,
            rehash=rehash,
            progress=progress,
        )
        if cache and not cached and audited.verdict() != "passed":
            SavedAudit(source, catalog, cache).withdraw_last_check()
        yield _with_anchors_and_cautions(audited, anchors)


@contextmanager
def auditing_excerpt(
    path: Path, trust: Trust, anchors: AnchorTrust | None = None
) -> Generator[Audited]:
    """Audit an excerpt's zip or folder, and keep it open. The result's ``excerpt`` is set.

    Raises:
        InputError: It cannot be read, or it is the archive of a whole ledger.
    """
    with closing(Archive(path)) as source:
        if not source.is_excerpt:
            raise InputError(f"{path} is no receipt or excerpt. For an archive: evalledger audit")
        audited = audit_excerpt(source, CATALOG, trust)
        yield _with_anchors_and_cautions(audited, anchors)


def _with_anchors_and_cautions(audited: Audited, anchors: AnchorTrust | None) -> Audited:
    """Complete an audit. No caution quotes a figure that a report would withhold."""
    audited = with_anchors(audited, anchors or AnchorTrust())
    if not audited.failed_streams:
        return _with_stored_cautions(audited)
    # This loads every protocol's report, which a sound ledger's audit has no use for.
    from ...projections.report.withholding import quotable

    return with_cautions(audited, quotable(audited))


def _with_stored_cautions(audited: Audited) -> Audited:
    """Add a sound ledger's cautions. An audit that hashed every byte works them out anew."""
    view, earlier = audited.view, len(audited.findings)
    basis = (audited.count, audited.size, audited.replay.root(audited.replay.size), audited.anchors)
    if view and audited.last_check and (stored := view.get("cautions", basis)) is not None:
        return replace(audited, findings=[*audited.findings, *stored])
    audited = with_cautions(audited, lambda _stream: True)
    if view and audited.intact:
        view.put([("cautions", basis, audited.findings[earlier:])])
    return audited


def whole_ledger_catalog() -> Catalog:
    """Return the catalog with the rule that recomputes each ``excerpt.issued``.

    That rule needs reports of all the work in a ledger, which neither a writer nor an excerpt has.
    """
    guards = {ExcerptIssued.TYPE: _understatements}
    return Catalog([*CATALOG.aggregates, Aggregate.of_guards("issued", EXCERPTS.rules, guards)])


def _understatements(event: Event[Any], context: Context) -> Iterator[Finding]:
    from ...projections.excerpt.statement import understatements

    if not isinstance(context, AuditHistory):
        raise NeedsWholeHistory("an excerpt's statement is checked against all earlier events")
    if isinstance(context.source, Archive):
        context.source.count_revisit(event.index)
    return understatements(event, Audited.so_far(context, CATALOG))


def _reopen(location: str) -> tuple[LedgerSource, Catalog]:
    return open_source(location), whole_ledger_catalog()


def _remembered(source: LedgerSource, location: str, home: Home) -> Seal | None:
    first = next(source.rows(), None)
    if first is None and not source.seals():
        raise InputError(f"{shown(location)} holds no event; restore its newest backup")
    # An archive has no index columns. It is a copy from some time, and may well be older.
    if first is None or first.columns is None:
        return None
    return home.remembered(leaf_hash(first.leaf).hex())
