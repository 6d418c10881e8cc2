"""The audit: bytes, signatures, chains, attachments, every rule, then seals and trust.

It reads each event once, holds one page, and keeps going after a finding.
"""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from ..errors import InputError
from ..findings import Finding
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
from .resume import keep, resumed
from .workers import AuditWorkers, Diverged, share

# Starting a process costs about as much as checking this many events.
_WORTH_WORKERS = 2048


@dataclass(frozen=True)
class Trust:
    """What the reader brings. None of it comes from the evidence."""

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

    def walked(workers: AuditWorkers | None) -> AuditPass:
        walk = (cache and resumed(source, catalog, until, cache)) or AuditPass(
            source, catalog, until
        )
        known = walk.replay.size
        with closing(_steps(walk, workers, _claimed_size(seals))) as steps:
            for _ in steps:
                if progress:
                    progress(walk.replay.size)
        # Writing the states out costs as much as checking some 1% of the events.
        if cache and walk.replay.size >= max(caching.SMALLEST, known + known // 50):
            keep(walk, cache)
        return walk

    try:
        walk = walked(workers)
    except Diverged:
        walk = None
    # Outside the handler, whose traceback would keep the first walk in memory.
    walk = walk or walked(None)
    size = walk.replay.size
    if until is not None and until > size:
        raise InputError(f"the ledger has {size} events, so it never had {until}")
    return _Ending(walk).finish(seals, trust, cache if size >= caching.SMALLEST else None)


def _claimed_size(seals: Sequence[bytes]) -> int:
    """Return what the last seal says, unverified. It decides only when workers start."""
    with suppress(NoteError, IndexError):
        return Seal.parse(seals[-1]).size
    return 0


def _steps(walk: AuditPass, workers: AuditWorkers | None, expected: int) -> Generator[None]:
    """Walk to the end, and yield after each page."""
    known = walk.replay.size
    # A worker begins at event 0, and would not catch up during a short tail.
    alone_until = known + max(_WORTH_WORKERS, known // 4)
    if expected >= alone_until + _WORTH_WORKERS:
        alone_until = known
    rest = pages(walk.source.rows(known), PAGE)
    for page in rest:
        walk.found.extend(walk.check(page))
        yield
        due = walk.replay.size >= alone_until and len(page) == PAGE
        if workers and due and checks.SIGNATURE not in walk.found.counts:
            yield from share(walk, rest, workers, PAGE)


class _Ending:
    """What can be said only once every event is known, or only to this reader."""

    def __init__(self, walk: AuditPass) -> None:
        self.replay = walk.replay
        self._walk = walk
        self._found = walk.found

    def finish(self, seals: Iterable[bytes], trust: Trust, cache: Cache | None) -> Audited:
        walk, replay, found = self._walk, self.replay, self._found
        count = replay.size if walk.until is None else walk.until
        self._settle_absent()
        self._review()
        keys = walk.keys_then or replay.keys
        for finding in _suspects(replay, keys):
            found.add([finding], finding.index, finding.stream)
        seal = self._newest(seals, count)
        behind = trust.since and check_extends(trust.since, replay.origin, replay.root)
        fingerprint = replay.id_at(0) if replay.size else None
        found.add([*([behind] if behind else []), *check_trust(fingerprint, trust)], None, None)
        return Audited(
            source=walk.source,
            catalog=walk.catalog,
            replay=replay,
            findings=found.all(),
            fingerprint=fingerprint,
            trusted=fingerprint in trust.fingerprints,
            seal=seal,
            since=None if behind else trust.since,
            count=count,
            keys=keys,
            intact=checks.INTEGRITY.isdisjoint(found.counts) and STREAM not in found.failed_streams,
            failed_streams=found.failed_streams,
            cache=cache,
        )

    def _settle_absent(self) -> None:
        erased = self.replay.state(ERASURES, NOTICES)
        for name, (index, stream) in self._found.absent.items():
            if name in erased:
                finding = checks.ERASED.broken(
                    f"attachment {name} was erased at event {erased[name]}, so it was not checked"
                )
            else:
                finding = checks.PRESENT.broken(f"attachment {name} is absent; ask for it")
            self._found.add([finding], index, stream)

    def _review(self) -> None:
        for name, stream in self.replay.streams.items():
            for aggregate, state in () if stream.opaque else stream.states:
                if aggregate.review is not None:
                    try:
                        self._found.add(aggregate.review(name, state, self.replay), None, name)
                    except (Undecidable, InputError) as reason:
                        finding = checks.DECIDABLE.broken(f"it could not be reviewed: {reason}")
                        self._found.add([finding], None, name)

    def _newest(self, seals: Iterable[bytes], count: int) -> Seal | None:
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


def _suspects(replay: AuditHistory, keys: Keys) -> Iterator[Finding]:
    for key_id, start in keys.suspects().items():
        if indexes := list(replay.signed_by(key_id, start)):
            subjects = dict.fromkeys(
                "/".join(str(replay.stream_at[index]).split("/")[:2]) for index in indexes
            )
            yield SUSPECT.broken(
                f"key {key_id[:8]} is suspect from event {start}, and signed {len(indexes):,} "
                f"events from there, in {', '.join(list(subjects)[:20])}. "
                f"List them with: evalledger log --key {key_id[:8]} --from {start}"
            ).at(indexes[0], replay.stream_at[indexes[0]])


def check_trust(fingerprint: str | None, trust: Trust) -> Iterator[Finding]:
    if fingerprint in trust.fingerprints:
        return
    if trust.insisted:
        yield checks.TRUSTED.broken(f"this is another ledger: its fingerprint is {fingerprint}")
    else:
        yield checks.TRUST_GIVEN.broken(
            "nothing says that this is the ledger you mean. Get its fingerprint from its owner, "
            "not from these files, and pass it as --trust"
        )
