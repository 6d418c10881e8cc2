"""Check a ledger's events a page at a time.

The findings and states of this pass follow only from the rows and attachments that it reads, and
not from what the reader trusts. So several processes can share the pages (``workers.py``), and a
later audit can continue where this one ended (``resume.py``).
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
    """Yield ``items`` in lists of ``size``. The last list may be shorter."""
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
        """Record findings about the event at ``index``, unless they name their own index."""
        for finding in found:
            self.counts[finding.rule] += 1
            if finding.fails and stream is not None:
                self.failed_streams.add(stream)
            if self.counts[finding.rule] <= LISTED_PER_RULE:
                position = index if finding.index is None else finding.index
                self.listed.append(finding.at(position, stream))

    def extend(self, later: "Findings") -> None:
        """Merge in the findings of later events."""
        for finding in later.listed:
            self.add([finding], finding.index, finding.stream)
        self.counts += later.counts - Counter(finding.rule for finding in later.listed)
        self.failed_streams |= later.failed_streams
        for name, place in later.absent.items():
            self.absent.setdefault(name, place)

    def all(self) -> list[Finding]:
        """Return the listed findings, and a count of the others for each rule."""
        return self.listed + [
            rule.broken(
                f"and {count - LISTED_PER_RULE:,} more findings of this rule",
                count - LISTED_PER_RULE,
            )
            for rule, count in self.counts.items()
            if count > LISTED_PER_RULE
        ]


class RowDigest:
    """A running SHA-256 of rows as they were read, index columns included."""

    def __init__(self) -> None:
        self._state = sha256()

    def add(self, page: Iterable[StoredLeaf]) -> None:
        """Hash the next rows."""
        for leaf, columns in page:
            row = (leaf, *(columns or ()))
            try:
                # Version 2 has no back references, so equal rows give equal bytes.
                self._state.update(marshal.dumps(row, 2))
            except ValueError:  # Someone has given a column another type.
                self._state.update(marshal.dumps(ascii(row), 2))

    def value(self) -> bytes:
        """Return the digest of all the rows so far."""
        return self._state.digest()


class AuditPass:
    """One pass over a ledger's events, with the states and findings reached so far.

    With ``until``, the events from that index on are authenticated but not replayed.
    """

    def __init__(
        self,
        source: LedgerSource,
        catalog: Catalog,
        until: int | None,
        replay: AuditHistory | None = None,
    ) -> None:
        self.source, self.catalog, self.until = source, catalog, until
        self.replay = replay or AuditHistory(source)
        self.found = Findings()
        self.digest = RowDigest()
        self.attachments = Names()
        """The attachments that the replayed events name."""
        self.keys_at_until: Keys | None = None
        """The keys at ``until``, once that is past."""
        self._checked_attachments: set[str] = set()
        self._heads_past_until: dict[str, tuple[int, str | None]] = {}

    def check(self, page: Sequence[StoredLeaf]) -> Findings:
        """Apply every check to the next rows, and return what they find."""
        replay, found = self.replay, Findings()
        # Doing one kind of work for the whole page keeps its code in the processor's caches.
        leaves = self._parse_page(page)
        signed = [isinstance(leaf, Leaf) and self._has_valid_signature(leaf) for leaf in leaves]
        names = (
            n
            for leaf in leaves
            if isinstance(leaf, Leaf)
            for n in self._unchecked_attachments(leaf)
        )
        with replay.fetching(names):
            for row, leaf, signature_checked in zip(page, leaves, signed, strict=True):
                index = replay.size
                self._begin_row(row, leaf)
                if isinstance(leaf, Finding):
                    found.add([leaf], index, None)
                elif findings := self._check_event(row, leaf, signature_checked, found):
                    found.add(findings, index, leaf.body.stream)
        return found

    def follow(self, page: Sequence[StoredLeaf]) -> None:
        """Apply rows that another process checks, without checking them here.

        This reaches the same state as :meth:`check`, provided that every signature is valid.
        """
        replay = self.replay
        for row, leaf in zip(page, self._parse_page(page), strict=True):
            self._begin_row(row, leaf)
            if isinstance(leaf, Finding):
                continue
            if self._is_past_until:
                self._authenticate(leaf, signature_checked=True)
                replay.add_hash(leaf.hash, None)
            else:
                outcome = follow(leaf, replay.size, replay, self.catalog)
                replay.put(leaf.body.stream, outcome.stream)
                replay.add_hash(leaf.hash, leaf if outcome.event else None)

    @property
    def _is_past_until(self) -> bool:
        return self.until is not None and self.replay.size >= self.until

    def _parse_page(self, page: Sequence[StoredLeaf]) -> list[Leaf | Finding]:
        self.digest.add(page)
        return [_parse(row.leaf) for row in page]

    def _has_valid_signature(self, leaf: Leaf) -> bool:
        """Verify the signature ahead of ``judge``, if its key is known already.

        False does not mean forged: the key may be granted earlier in this same page, so ``judge``
        checks those events again.
        """
        grant = self.replay.keys.grants.get(leaf.body.key)
        return grant is not None and leaf.signed_by(grant.key)

    def _unchecked_attachments(self, leaf: Leaf) -> list[str]:
        if self._is_past_until:
            return []
        names = leaf.body.attachments.values()
        return [name for name in names if name not in self._checked_attachments]

    def _begin_row(self, row: StoredLeaf, leaf: Leaf | Finding) -> None:
        """Do the bookkeeping for the next row. A malformed row only joins the tree."""
        replay = self.replay
        if replay.size == self.until:
            self.keys_at_until = replay.keys
        if isinstance(leaf, Finding):
            replay.add_hash(leaf_hash(row.leaf), None)
            return
        if replay.size == 0:
            replay.origin = leaf.body.origin
        self.attachments.extend(leaf.body.attachments.values())

    def _check_event(
        self, row: StoredLeaf, leaf: Leaf, signed: bool, found: Findings
    ) -> list[Finding]:
        replay, index = self.replay, self.replay.size
        if self._is_past_until:
            findings, effective = self._authenticate(leaf, signature_checked=signed), False
        else:
            findings = self._check_attachments(leaf, found)
            judgement = judge(leaf, index, replay, self.catalog, signature_checked=signed)
            findings += judgement.findings
            replay.put(leaf.body.stream, judgement.stream)
            effective = judgement.event is not None
        completed = replay.add_hash(leaf.hash, leaf if effective else None)
        if row.columns is not None:
            expected = IndexColumns.of(leaf, index, completed)
            if row.columns != expected:
                columns = zip(expected._fields, expected, row.columns, strict=True)
                wrong = ", ".join(name for name, right, stored in columns if right != stored)
                findings.append(checks.INDEX.broken(f"the stored {wrong} differs from it"))
        return findings

    def _authenticate(self, leaf: Leaf, *, signature_checked: bool) -> list[Finding]:
        """Check the signature and position of an event after ``until``.

        Events about keys and erasures are still applied, because the checks of the seal and of
        absent attachments need them.
        """
        replay, body, index = self.replay, leaf.body, self.replay.size
        stream = replay.stream(body.stream)
        version, head = self._heads_past_until.get(body.stream, (stream.version, stream.head))
        self._heads_past_until[body.stream] = (body.version, leaf.id)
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
            if outcome.rule in checks.INTEGRITY:
                findings.append(outcome)
        elif outcome.aggregate in (KEYS, ERASURES):
            replay.put(body.stream, stream.evolved(outcome.aggregate, outcome.event))
        return findings

    def _check_attachments(self, leaf: Leaf, found: Findings) -> list[Finding]:
        findings: list[Finding] = []
        for name in self._unchecked_attachments(leaf):
            if self.replay.content(name) is not None:
                if not is_erasable(name):
                    self._checked_attachments.add(name)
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
