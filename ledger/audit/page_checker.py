"""Apply every check to one page of rows.

What is found follows only from the rows, the attachments and the history before them, and not from
what the reader trusts. So any process can check a page, and a later audit need not do so again.
"""

import gc
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError
from ..findings import Finding
from ..format.attachments import is_erasable
from ..format.leaf import Leaf
from ..format.merkle import leaf_hash
from ..rules import checks
from ..rules.aggregate import Catalog
from ..rules.erasures import ERASURES
from ..rules.judge import authenticate, check_place, judge
from ..rules.keys import KEYS, Keys
from ..store.source import IndexColumns, StoredLeaf
from .replay import Outline, ReplayHistory, outline_of
from .tally import Findings


class CheckedPage(NamedTuple):
    """What the check of a page found, and what an audit remembers of its rows."""

    found: Findings
    streams: list[str | None]
    """The stream that each row names, or None if the row is malformed."""
    outlines: list[Outline | None]
    """None for an event that took no effect."""
    attachments: list[str]


class PageChecker:
    """Checks pages in turn, and applies their events to a history.

    With ``until``, the events from that index on are authenticated but not replayed.
    """

    def __init__(self, replay: ReplayHistory, catalog: Catalog, until: int | None = None) -> None:
        self._replay, self._catalog, self._until = replay, catalog, until
        self.keys_at_until: Keys | None = None
        """The keys at ``until``, once that is past."""
        self._checked_attachments: set[str] = set()
        self._heads_past_until: dict[str, tuple[int, str | None]] = {}

    def check(self, page: Sequence[StoredLeaf]) -> CheckedPage:
        """Apply every check to the rows that come next in the history."""
        # Nearly all that a page makes is freed at its end. Searching it for cycles until then
        # would take a twentieth of an audit's time.
        was_collecting = gc.isenabled()
        try:
            gc.disable()
            return self._check_page(page)
        finally:
            if was_collecting:
                gc.enable()

    def _check_page(self, page: Sequence[StoredLeaf]) -> CheckedPage:
        replay, checked = self._replay, CheckedPage(Findings(), [], [], [])
        # Doing one kind of work for the whole page keeps its code in the processor's caches.
        parsed = [_parse(row.leaf) for row in page]
        hashes = [
            leaf.hash if isinstance(leaf, Leaf) else leaf_hash(row.leaf)
            for row, leaf in zip(page, parsed, strict=True)
        ]
        if replay.tree.size == replay.size:
            replay.add_leaves(hashes)
        leaves = [leaf for leaf in parsed if isinstance(leaf, Leaf)]
        keys = replay.keys
        signed = {leaf.hash for leaf in leaves if _has_valid_signature(leaf, keys)}
        checked.attachments.extend(n for leaf in leaves for n in leaf.body.attachments.values())
        wanted = [] if self._is_past_until else checked.attachments
        with replay.fetching(name for name in wanted if name not in self._checked_attachments):
            for row, leaf, hashed in zip(page, parsed, hashes, strict=True):
                if replay.edge.size == self._until:
                    self.keys_at_until = replay.keys
                if isinstance(leaf, Leaf):
                    self._check_event(row, leaf, hashed in signed, checked)
                else:
                    checked.found.add([leaf], replay.size, None)
                    checked.streams.append(None)
                    checked.outlines.append(None)
                    replay.add_outline(replay.size, None)
                    replay.edge.append(hashed)
        return checked

    @property
    def _is_past_until(self) -> bool:
        return self._until is not None and self._replay.size >= self._until

    def _check_event(self, row: StoredLeaf, leaf: Leaf, signed: bool, checked: CheckedPage) -> None:
        replay, index, stream = self._replay, self._replay.edge.size, leaf.body.stream
        if index == 0:
            replay.origin = leaf.body.origin
        if self._is_past_until:
            findings, effective = self._authenticate(leaf, signature_checked=signed), False
        else:
            findings = self._check_attachments(leaf, checked.found) if leaf.body.attachments else []
            judgement = judge(leaf, index, replay, self._catalog, signature_checked=signed)
            findings += judgement.findings
            effective = judgement.event is not None
            replay.put(stream, judgement.stream, effective=effective)
        checked.streams.append(stream)
        checked.outlines.append(outline_of(leaf) if effective else None)
        replay.add_outline(index, checked.outlines[-1])
        completed = replay.edge.append(leaf.hash)
        if row.columns is not None:
            expected = IndexColumns.of(leaf, index, completed)
            if row.columns != expected:
                columns = zip(expected._fields, expected, row.columns, strict=True)
                wrong = ", ".join(name for name, right, stored in columns if right != stored)
                findings.append(checks.INDEX.broken(f"the stored {wrong} differs from it"))
        if findings:
            checked.found.add(findings, index, stream)

    def _authenticate(self, leaf: Leaf, *, signature_checked: bool) -> list[Finding]:
        """Check the signature and position of an event after ``until``.

        Events about keys and erasures are still applied, because the checks of the seal and of
        absent attachments need them.
        """
        replay, body, index = self._replay, leaf.body, self._replay.size
        stream = replay.stream(body.stream)
        version, head = self._heads_past_until.get(body.stream, (stream.version, stream.head))
        self._heads_past_until[body.stream] = (body.version, leaf.id)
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
            if outcome.rule in checks.INTEGRITY:
                findings.append(outcome)
        elif outcome.aggregate in (KEYS, ERASURES):
            after = stream.evolved(outcome.aggregate, outcome.event)
            replay.put(body.stream, after, effective=False)
        return findings

    def _check_attachments(self, leaf: Leaf, found: Findings) -> list[Finding]:
        replay, findings = self._replay, list[Finding]()
        names = leaf.body.attachments.values()
        for name in [each for each in names if each not in self._checked_attachments]:
            if replay.content(name) is not None:
                if not is_erasable(name):
                    self._checked_attachments.add(name)
            elif replay.stored(name) is None:
                found.absent.setdefault(name, (replay.size, leaf.body.stream))
            else:
                findings.append(checks.BYTES.broken(f"attachment {name} has other bytes"))
        return findings


def _has_valid_signature(leaf: Leaf, keys: Keys) -> bool:
    """Verify the signature ahead of ``judge``, if its key is known already.

    False does not mean forged: the key may be granted earlier in this same page, so ``judge``
    checks those events again.
    """
    grant = keys.grants.get(leaf.body.key)
    return grant is not None and leaf.signed_by(grant.key)


def _parse(raw: bytes) -> Leaf | Finding:
    try:
        return Leaf.parse(raw)
    except InputError as error:
        return checks.FORM.broken(str(error))
