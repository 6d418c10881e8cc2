"""Going through a ledger a page at a time: the part of an audit that depends on nothing else.

What it finds, and the states that it reaches, follow from the rows and attachments that it reads.
That lets processes share the pages (``workers``), and a later audit go on from here (``resume``).
"""

import marshal
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import islice
from typing import TypeVar

from ..errors import InputError
from ..findings import Finding, Rule
from ..format.attachments import Names, is_erasable
from ..format.leaf import Leaf
from ..format.merkle import leaf_hash
from ..rules import checks
from ..rules.aggregate import Catalog
from ..rules.erasures import ERASURES
from ..rules.judge import authenticate, check_place, follow, judge
from ..rules.keys import KEYS, Keys
from ..store.source import IndexColumns, LedgerSource, StoredLeaf
from .replay import AuditHistory

T = TypeVar("T")

LISTED_PER_RULE = 50
PAGE = 256


def pages(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while page := list(islice(remaining, size)):
        yield page


class Findings:
    """Lists the first findings of each rule, and counts the rest."""

    def __init__(self) -> None:
        self.listed: list[Finding] = []
        self.counts: Counter[Rule] = Counter()
        self.failed_streams: set[str] = set()
        self.absent: dict[str, tuple[int, str]] = {}
        """Where each absent attachment was first named. A later event may have erased it."""

    def add(self, found: Iterable[Finding], index: int | None, stream: str | None) -> None:
        for finding in found:
            self.counts[finding.rule] += 1
            if finding.fails and stream is not None:
                self.failed_streams.add(stream)
            if self.counts[finding.rule] <= LISTED_PER_RULE:
                self.listed.append(
                    finding.at(index if finding.index is None else finding.index, stream)
                )

    def extend(self, later: "Findings") -> None:
        for finding in later.listed:
            self.add([finding], finding.index, finding.stream)
        self.counts += later.counts - Counter(finding.rule for finding in later.listed)
        self.failed_streams |= later.failed_streams
        for name, place in later.absent.items():
            self.absent.setdefault(name, place)

    def all(self) -> list[Finding]:
        return self.listed + [
            rule.broken(f"and {count - LISTED_PER_RULE:,} more findings of this rule")
            for rule, count in self.counts.items()
            if count > LISTED_PER_RULE
        ]


class RowDigest:
    """A running SHA-256 of rows as they were read, index columns included."""

    def __init__(self) -> None:
        self._state = sha256()

    def add(self, page: Iterable[StoredLeaf]) -> None:
        for leaf, columns in page:
            row = (leaf, *(columns or ()))
            try:
                # Version 2 has no back references, so equal rows give equal bytes.
                self._state.update(marshal.dumps(row, 2))
            except ValueError:  # Someone has given a column another type.
                self._state.update(marshal.dumps(ascii(row), 2))

    def value(self) -> bytes:
        return self._state.digest()


class AuditPass:
    """With ``until``, later events are authenticated but not replayed."""

    def __init__(self, source: LedgerSource, catalog: Catalog, until: int | None) -> None:
        self.source, self.catalog, self.until = source, catalog, until
        self.replay = AuditHistory(source)
        self.found = Findings()
        self.digest = RowDigest()
        self.attachments = Names()
        """Those that the replayed events name."""
        self.keys_then: Keys | None = None
        """The keys at ``until``, once that is past."""
        self._sound: set[str] = set()
        self._heads_later: dict[str, tuple[int, str | None]] = {}

    def check(self, page: Sequence[StoredLeaf]) -> Findings:
        """Apply every check to the next rows, and return what they find."""
        replay, found = self.replay, Findings()
        # Doing one kind of work for the whole page keeps its code in the processor's caches.
        leaves = self._read(page)
        signed = [isinstance(leaf, Leaf) and self._is_signed(leaf) for leaf in leaves]
        names = (n for leaf in leaves if isinstance(leaf, Leaf) for n in self._unchecked(leaf))
        with replay.fetching(names):
            for row, leaf, signature_checked in zip(page, leaves, signed, strict=True):
                index = replay.size
                self._begin(row, leaf)
                if isinstance(leaf, Finding):
                    found.add([leaf], index, None)
                elif findings := self._check(row, leaf, signature_checked, found):
                    found.add(findings, index, leaf.body.stream)
        return found

    def follow(self, page: Sequence[StoredLeaf]) -> None:
        """Reach the state that :meth:`check` would if it found no bad signature. Check nothing."""
        replay = self.replay
        for row, leaf in zip(page, self._read(page), strict=True):
            self._begin(row, leaf)
            if isinstance(leaf, Finding):
                continue
            if self._is_later:
                self._authenticate(leaf, signature_checked=True)
                replay.add_hash(leaf.hash, None)
            else:
                outcome = follow(leaf, replay.size, replay, self.catalog)
                replay.put(leaf.body.stream, outcome.stream)
                replay.add_hash(leaf.hash, leaf if outcome.event else None)

    @property
    def _is_later(self) -> bool:
        return self.until is not None and self.replay.size >= self.until

    def _read(self, page: Sequence[StoredLeaf]) -> list[Leaf | Finding]:
        self.digest.add(page)
        return [_parse(row.leaf) for row in page]

    def _is_signed(self, leaf: Leaf) -> bool:
        """Only a pass counts. A key that this very page grants is left to ``judge``."""
        grant = self.replay.keys.grants.get(leaf.body.key)
        return grant is not None and leaf.signed_by(grant.key)

    def _unchecked(self, leaf: Leaf) -> list[str]:
        names = () if self._is_later else leaf.body.attachments.values()
        return [name for name in names if name not in self._sound]

    def _begin(self, row: StoredLeaf, leaf: Leaf | Finding) -> None:
        """Take up the next row. One that is malformed is only counted."""
        replay = self.replay
        if replay.size == self.until:
            self.keys_then = replay.keys
        if isinstance(leaf, Finding):
            replay.add_hash(leaf_hash(row.leaf), None)
            return
        if replay.size == 0:
            replay.origin = leaf.body.origin
        self.attachments.extend(leaf.body.attachments.values())

    def _check(self, row: StoredLeaf, leaf: Leaf, signed: bool, found: Findings) -> list[Finding]:
        replay, index = self.replay, self.replay.size
        if self._is_later:
            findings, effective = self._authenticate(leaf, signature_checked=signed), False
        else:
            findings = self._check_attachments(leaf, found)
            judgement = judge(leaf, index, replay, self.catalog, signature_checked=signed)
            findings += judgement.findings
            replay.put(leaf.body.stream, judgement.stream)
            effective = judgement.event is not None
        completed = replay.add_hash(leaf.hash, leaf if effective else None)
        if row.columns is not None and row.columns != (
            due := IndexColumns.of(leaf, index, completed)
        ):
            wrong = [n for n, a, b in zip(due._fields, due, row.columns, strict=True) if a != b]
            findings.append(checks.INDEX.broken(f"the stored {', '.join(wrong)} differs from it"))
        return findings

    def _authenticate(self, leaf: Leaf, *, signature_checked: bool) -> list[Finding]:
        """Take an event after ``until``. Keys and erasures still count, for the seal and files."""
        replay, body, index = self.replay, leaf.body, self.replay.size
        stream = replay.stream(body.stream)
        version, head = self._heads_later.get(body.stream, (stream.version, stream.head))
        self._heads_later[body.stream] = (body.version, leaf.id)
        findings = list(check_place(body, index, version, head, replay.root))
        outcome = authenticate(
            leaf,
            index,
            replay.origin,
            replay.keys,
            self.catalog,
            signature_checked=signature_checked,
        )
        if isinstance(outcome, Finding):
            findings += [outcome] if outcome.rule in checks.INTEGRITY else []
        elif outcome.aggregate in (KEYS, ERASURES):
            replay.put(body.stream, stream.evolved(outcome.aggregate, outcome.event))
        return findings

    def _check_attachments(self, leaf: Leaf, found: Findings) -> list[Finding]:
        findings: list[Finding] = []
        for name in self._unchecked(leaf):
            if self.replay.content(name) is not None:
                if not is_erasable(name):
                    self._sound.add(name)
            elif self.replay.stored(name) is None:
                found.absent.setdefault(name, (self.replay.size, leaf.body.stream))
            else:
                findings.append(checks.BYTES.broken(f"attachment {name} has other bytes"))
        return findings


def _parse(raw: bytes) -> Leaf | Finding:
    try:
        return Leaf.parse(raw)
    except InputError as error:
        return checks.FORM.broken(str(error))
