"""The audit: bytes, signatures, chains, attachments, every rule, then seals and trust.

It reads each event once, holds none, and keeps going after a finding.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from . import checks, signatures
from .aggregate import Catalog, Undecidable
from .attachments import content_of, is_erasable
from .audited import Audited
from .erasures import ERASURES, NOTICES
from .errors import InputError
from .judge import authenticate, check_place, judge
from .keys import KEYS, STREAM, SUSPECT, Keys
from .leaf import Leaf
from .merkle import leaf_hash
from .replay import Replay
from .rules import Finding, Rule
from .seal import Seal
from .sealing import check_extends, open_seal
from .signing import PublicKey
from .source import Columns, Row, Source

LISTED_PER_RULE = 50


@dataclass(frozen=True)
class Trust:
    """What the reader brings. None of it comes from the evidence."""

    fingerprints: Collection[str] = ()
    insisted: bool = False
    """The reader named a fingerprint, so another one is an error and not merely unknown."""
    since: Seal | None = None


def audit(
    source: Source,
    catalog: Catalog,
    trust: Trust,
    *,
    until: int | None = None,
    jobs: int = 1,
    progress: Callable[[int], None] | None = None,
) -> Audited:
    """Audit a ledger. With ``until``, later events are authenticated but not replayed.

    Raises:
        InputError: The source cannot be read, or has fewer events than ``until``.
    """
    # Seals come first: the events that a writer adds meanwhile are then merely unsealed.
    seals = source.seals()
    run = _Run(source, catalog, until)
    for row, signature_checked in signatures.ahead(source.rows(), run.public_keys, jobs):
        run.take(row, signature_checked)
        if progress and run.replay.size % 1000 == 0:
            progress(run.replay.size)
    if until is not None and until > run.replay.size:
        raise InputError(f"the ledger has {run.replay.size} events, so it never had {until}")
    return run.finish(seals, trust)


class _Findings:
    """Lists the first findings of each rule, and counts the rest."""

    def __init__(self) -> None:
        self.listed: list[Finding] = []
        self.counts: Counter[Rule] = Counter()
        self.failed_streams: set[str] = set()

    def add(self, found: Iterable[Finding], index: int | None, stream: str | None) -> None:
        for finding in found:
            self.counts[finding.rule] += 1
            if finding.fails and stream is not None:
                self.failed_streams.add(stream)
            if self.counts[finding.rule] <= LISTED_PER_RULE:
                self.listed.append(
                    finding.at(index if finding.index is None else finding.index, stream)
                )

    def all(self) -> list[Finding]:
        return self.listed + [
            rule.broken(f"and {count - LISTED_PER_RULE:,} more findings of this rule")
            for rule, count in self.counts.items()
            if count > LISTED_PER_RULE
        ]


class _Run:
    def __init__(self, source: Source, catalog: Catalog, until: int | None) -> None:
        self.replay = Replay(source)
        self._source = source
        self._catalog = catalog
        self._until = until
        self._found = _Findings()
        self._sound: set[str] = set()
        self._absent: dict[str, tuple[int, str]] = {}
        self._keys_then: Keys | None = None
        self._heads_later: dict[str, tuple[int, str | None]] = {}

    def public_keys(self) -> dict[str, PublicKey]:
        return {key_id: grant.key for key_id, grant in self.replay.keys.grants.items()}

    def take(self, row: Row, signature_checked: bool) -> None:
        replay, index = self.replay, self.replay.size
        if index == self._until:
            self._keys_then = replay.keys
        try:
            leaf = Leaf.parse(row.leaf)
        except InputError as error:
            self._found.add([checks.FORM.broken(str(error))], index, None)
            replay.add_hash(leaf_hash(row.leaf), None)
            return
        if index == 0:
            replay.origin = leaf.body.origin
        if self._until is None or index < self._until:
            findings = self._check_attachments(leaf, index)
            judgement = judge(
                leaf, index, replay, self._catalog, signature_checked=signature_checked
            )
            findings += judgement.findings
            replay.put(leaf.body.stream, judgement.stream)
            effective = judgement.event is not None
        else:
            findings, effective = self._authenticate(leaf, index, signature_checked), False
        completed = replay.add_hash(leaf.hash, leaf if effective else None)
        if row.columns is not None and row.columns != (due := Columns.of(leaf, index, completed)):
            wrong = [n for n, a, b in zip(due._fields, due, row.columns, strict=True) if a != b]
            findings.append(checks.INDEX.broken(f"the stored {', '.join(wrong)} differs from it"))
        if findings:
            self._found.add(findings, index, leaf.body.stream)

    def _authenticate(self, leaf: Leaf, index: int, signature_checked: bool) -> list[Finding]:
        """Take an event after ``until``. Keys and erasures still count, for the seal and files."""
        replay, body = self.replay, leaf.body
        stream = replay.stream(body.stream)
        version, head = self._heads_later.get(body.stream, (stream.version, stream.head))
        self._heads_later[body.stream] = (body.version, leaf.id)
        findings = list(check_place(body, index, version, head, replay.root))
        outcome = authenticate(
            leaf,
            index,
            replay.origin,
            replay.keys,
            self._catalog,
            signature_checked=signature_checked,
        )
        if isinstance(outcome, Finding):
            findings += [outcome] if outcome.rule in checks.INTEGRITY else []
        elif outcome.aggregate in (KEYS, ERASURES):
            replay.put(body.stream, stream.evolved(outcome.aggregate, outcome.event))
        return findings

    def _check_attachments(self, leaf: Leaf, index: int) -> list[Finding]:
        findings: list[Finding] = []
        for name in leaf.body.attachments.values():
            if name in self._sound:
                continue
            if (stored := self.replay.stored(name)) is None:
                self._absent.setdefault(name, (index, leaf.body.stream))
            elif content_of(name, stored) is None:
                findings.append(checks.BYTES.broken(f"attachment {name} has other bytes"))
            elif not is_erasable(name):
                self._sound.add(name)
        return findings

    def finish(self, seals: Iterable[bytes], trust: Trust) -> Audited:
        replay, found = self.replay, self._found
        count = replay.size if self._until is None else self._until
        self._settle_absent()
        self._review()
        keys = self._keys_then or replay.keys
        for finding in _suspects(replay, keys):
            found.add([finding], finding.index, finding.stream)
        seal = self._newest(seals, count)
        behind = trust.since and check_extends(trust.since, replay.origin, replay.root)
        fingerprint = replay.id_at(0) if replay.size else None
        found.add([*([behind] if behind else []), *check_trust(fingerprint, trust)], None, None)
        return Audited(
            source=self._source,
            catalog=self._catalog,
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
        )

    def _settle_absent(self) -> None:
        erased = self.replay.state(ERASURES, NOTICES)
        for name, (index, stream) in self._absent.items():
            if name in erased:
                finding = checks.ERASED.broken(
                    f"attachment {name} was erased at event {erased[name]}, so it was not checked"
                )
            else:
                finding = checks.PRESENT.broken(f"attachment {name} is absent; ask for it")
            self._found.add([finding], index, stream)

    def _review(self) -> None:
        for name, stream in self.replay.streams.items():
            for aggregate, state in () if stream.opaque else stream.states.items():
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


def _suspects(replay: Replay, keys: Keys) -> Iterator[Finding]:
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
