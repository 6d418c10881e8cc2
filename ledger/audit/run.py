"""The audit: bytes, signatures, chains, attachments, every rule, then seals and trust.

It reads each event once, holds one page, and keeps going after a finding.
"""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from ..errors import EvalledgerError, InputError
from ..findings import Finding, Weight
from ..format.names import StreamName
from ..format.note import NoteError
from ..format.seal import Seal
from ..rules import checks
from ..rules.aggregate import Catalog, Undecidable
from ..rules.erasures import ERASURES, NOTICES
from ..rules.keys import STREAM, SUSPECT, Keys
from ..rules.seals import check_extends, open_seal
from ..store import cache as caching
from ..store.cache import Cache
from ..store.source import LedgerSource
from .audit_pass import PAGE, AuditPass, pages
from .audited import Audited
from .replay import AuditHistory
from .resume import load_pass, save_pass
from .workers import AuditWorkers, Diverged, share_pages

# Starting a process costs about as much as checking this many events.
_WORTH_WORKERS = 2048


@dataclass(frozen=True)
class Trust:
    """What the reader expects of the ledger. None of it comes from the evidence."""

    fingerprints: Collection[str] = ()
    insisted: bool = False
    """The reader named a fingerprint, so another one is an error and not merely unknown."""
    since: Seal | None = None


def audit(
    source: LedgerSource,
    catalog: Catalog,
    trust: Trust,
    *,
    until: int | None = None,
    workers: AuditWorkers | None = None,
    cache: Cache | None = None,
    progress: Callable[[int], None] | None = None,
) -> Audited:
    """Audit a ledger. With ``until``, later events are authenticated but not replayed.

    Neither ``workers`` nor ``cache`` changes the outcome.

    Raises:
        InputError: The source cannot be read, or has fewer events than ``until``.
    """
    # Seals come first: the events that a writer adds meanwhile are then merely unsealed.
    seals = source.seals()

    def run_pass(workers: AuditWorkers | None) -> AuditPass:
        audit_pass = None
        if cache is not None:
            audit_pass = load_pass(source, catalog, until, cache)
        if audit_pass is None:
            audit_pass = AuditPass(source, catalog, until)
        known = audit_pass.replay.size
        with closing(_check_pages(audit_pass, workers, _claimed_size(seals))) as steps:
            for _ in steps:
                if progress:
                    progress(audit_pass.replay.size)
        # Writing the states out costs as much as checking some 1% of the events.
        if cache and audit_pass.replay.size >= max(caching.SMALLEST, known + known // 50):
            save_pass(audit_pass, cache)
        return audit_pass

    try:
        audit_pass = run_pass(workers)
    except Diverged:
        audit_pass = None
    # Outside the handler, whose traceback would keep the first pass in memory.
    audit_pass = audit_pass or run_pass(None)
    size = audit_pass.replay.size
    if until is not None and until > size:
        raise InputError(f"the ledger has {size} events, so it never had {until}")
    if size < caching.SMALLEST:
        cache = None
    return FinalChecks(audit_pass).finish(seals, trust, cache)


def _claimed_size(seals: Sequence[bytes]) -> int:
    """Return the last seal's size, unverified. It only decides when workers start."""
    with suppress(NoteError, IndexError):
        return Seal.parse(seals[-1]).size
    return 0


def _check_pages(
    audit_pass: AuditPass, workers: AuditWorkers | None, expected: int
) -> Generator[None]:
    """Check the remaining pages, with workers if there are many, and yield after each."""
    known = audit_pass.replay.size
    # A worker begins at event 0, and would not catch up during a short tail.
    alone_until = known + max(_WORTH_WORKERS, known // 4)
    if expected >= alone_until + _WORTH_WORKERS:
        alone_until = known
    rest = pages(audit_pass.source.rows(known), PAGE)
    for page in rest:
        audit_pass.found.extend(audit_pass.check(page))
        yield
        workers_pay_off = audit_pass.replay.size >= alone_until and len(page) == PAGE
        if workers and workers_pay_off and checks.SIGNATURE not in audit_pass.found.counts:
            yield from share_pages(audit_pass, rest, workers, PAGE)


class FinalChecks:
    """The checks that need every event, or that depend on what the reader trusts."""

    def __init__(self, audit_pass: AuditPass) -> None:
        self.replay = audit_pass.replay
        self._pass = audit_pass
        self._found = audit_pass.found

    def finish(self, seals: Iterable[bytes], trust: Trust, cache: Cache | None) -> Audited:
        """Run the final checks, and return the audit's result."""
        audit_pass, replay, found = self._pass, self.replay, self._found
        count = replay.size if audit_pass.until is None else audit_pass.until
        self._report_absent_attachments()
        self._review_streams()
        keys = audit_pass.keys_at_until or replay.keys
        for finding in _check_suspect_keys(replay, keys):
            found.add([finding], finding.index, finding.stream)
        seal = self._check_seals(seals, count)
        not_extended = trust.since and check_extends(trust.since, replay.origin, replay.root)
        fingerprint = replay.id_at(0) if replay.size else None
        if not_extended:
            found.add([not_extended], None, None)
        found.add(check_trust(fingerprint, trust), None, None)
        return Audited(
            source=audit_pass.source,
            catalog=audit_pass.catalog,
            replay=replay,
            findings=found.all(),
            fingerprint=fingerprint,
            trusted=fingerprint in trust.fingerprints,
            seal=seal,
            since=None if not_extended else trust.since,
            count=count,
            keys=keys,
            intact=checks.INTEGRITY.isdisjoint(found.counts) and STREAM not in found.failed_streams,
            failed_streams=found.failed_streams,
            cache=cache,
        )

    def _report_absent_attachments(self) -> None:
        erased = self.replay.state(ERASURES, NOTICES)
        for name, (index, stream) in self._found.absent.items():
            if name in erased:
                finding = checks.ERASED.broken(
                    f"attachment {name} was erased at event {erased[name]}, so it was not checked"
                )
            else:
                finding = checks.PRESENT.broken(f"attachment {name} is absent; ask for it")
            self._found.add([finding], index, stream)

    def _review_streams(self) -> None:
        for name, stream in self.replay.streams.items():
            if stream.opaque:
                continue
            for aggregate, state in stream.states:
                if aggregate.review is not None:
                    try:
                        self._add_review(aggregate.review(name, state, self.replay), name)
                    except (Undecidable, InputError) as reason:
                        finding = checks.DECIDABLE.broken(f"it could not be reviewed: {reason}")
                        self._found.add([finding], None, name)
                    except (EvalledgerError, MemoryError, ImportError, OSError):
                        raise
                    except Exception as error:
                        # Events that broke a rule can leave a state that makes no sense.
                        if not self._found.failed_streams:
                            raise
                        finding = checks.DECIDABLE.broken(f"it could not be reviewed: {error!r}")
                        self._found.add([finding], None, name)

    def _add_review(self, findings: Iterable[Finding], stream: str) -> None:
        """List every warning about a subject, since its own report must show it."""
        for finding in findings:
            if finding.rule.weight is Weight.WARNS and stream != NOTICES:
                self._found.listed.append(finding.at(finding.index, stream))
            else:
                self._found.add([finding], None, stream)

    def _check_seals(self, seals: Iterable[bytes], count: int) -> Seal | None:
        """Report bad seals and unsealed events, and return the newest valid seal."""
        opened = [open_seal(each, self.replay, self.replay.size) for each in seals]
        bad = [each for each in opened if isinstance(each, Finding)]
        good = [each for each in opened if isinstance(each, Seal)]
        newest = max(reversed(good), key=lambda seal: seal.size, default=None)
        sealed = newest.size if newest else 0
        self._found.add(bad, None, None)
        if sealed < count and not bad:
            message = (
                f"{count - sealed:,} of {count:,} events are not sealed; "
                "whoever has the log key can run: evalledger seal"
            )
            self._found.add([checks.SEALED.broken(message)], sealed, None)
        return newest


def _check_suspect_keys(replay: AuditHistory, keys: Keys) -> Iterator[Finding]:
    for key_id, start in keys.suspects().items():
        if indexes := list(replay.signed_by(key_id, start)):
            streams = (StreamName(replay.stream_at[index]) for index in indexes)
            subjects = dict.fromkeys(StreamName.of(*stream.segments[:2]) for stream in streams)
            yield SUSPECT.broken(
                f"key {key_id[:8]} is suspect from event {start}, and signed {len(indexes):,} "
                f"events from there, in {', '.join(list(subjects)[:20])}. "
                f"List them with: evalledger log --key {key_id[:8]} --from {start}"
            ).at(indexes[0], replay.stream_at[indexes[0]])


def check_trust(fingerprint: str | None, trust: Trust) -> Iterator[Finding]:
    """Yield a finding unless the reader trusts this fingerprint."""
    if fingerprint in trust.fingerprints:
        return
    if trust.insisted:
        yield checks.TRUSTED.broken(f"this is another ledger: its fingerprint is {fingerprint}")
    else:
        yield checks.TRUST_GIVEN.broken(
            "nothing says that this is the ledger you mean. Get its fingerprint from its owner, "
            "not from these files, and pass it as --trust"
        )
