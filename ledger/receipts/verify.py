"""Verifying a receipt: offline, with no database, by the checks that the audit applies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..anchors.check import AnchorReport, AnchorTrust, check_anchors
from ..anchors.consistency import ConsistencyProof
from ..audit.trust import Trust, check_trust
from ..errors import EvidenceError, InputError
from ..findings import Finding, Rulebook, Scope, Weight
from ..format import merkle
from ..format.attachments import content_of
from ..format.leaf import Leaf
from ..format.note import NoteError
from ..format.seal import Seal
from ..rules import checks
from ..rules.aggregate import Catalog, Event, Fact
from ..rules.judge import authenticate, check_place, check_refs
from ..rules.keys import KEYS, SUSPECT, Keys, admit
from ..rules.seals import check_extends
from .receipt import Proof, Receipt

RULES = Rulebook("Receipts", scope=Scope.VERIFY)
PROOF = RULES.add("receipt.proof", "Each entry's proof leads from its leaf to its seal's root.")
ONE_SEAL = RULES.add("receipt.one_seal", "All the proofs of a receipt end in the same seal.")
ORDER = RULES.add("receipt.order", "Entries begin with event 0, and stand in the order of index.")
FORK = RULES.add(
    "receipt.fork", "Receipts of one ledger that are verified together show one history."
)
TIED = RULES.add(
    "receipt.since",
    "If the reader names a kept seal, the receipt's proofs show whether its own seal extends that.",
    Weight.INCONCLUSIVE,
)


@dataclass(frozen=True)
class VerifiedReceipt:
    """What a receipt shows. If any finding fails, it holds nothing but the findings."""

    findings: Sequence[Finding]
    fingerprint: str | None = None
    seal: Seal | None = None
    keys: Keys = field(default_factory=Keys)
    events: Sequence[Event[Fact]] = ()
    roots: Mapping[int, bytes] = field(default_factory=dict[int, bytes])
    """The roots that its proofs give, by size."""
    anchors: AnchorReport = field(default_factory=AnchorReport)
    since: Seal | None = None
    """The reader's kept seal, if the receipt's was shown to extend it."""


def verify_receipt(
    receipt: Receipt, catalog: Catalog, trust: Trust, anchor_trust: AnchorTrust | None = None
) -> VerifiedReceipt:
    """Apply the checks of ``docs/receipts.md``, in their order."""
    tree = _ProvenLeaves(receipt)  # 1. These bytes stand at these indexes of one tree.
    if tree.findings:
        return VerifiedReceipt(tree.findings)
    first, seal = tree.leaves[0], next(iter(tree.seals.values()))
    # 2. Role keys signed them, in chains.
    findings, keys, events = _check_events(tree, catalog, partial=receipt.skips_notices)
    findings += _check_seals(tree, keys)  # 3. A log key signed that tree.
    findings += _check_attachments(receipt, tree)
    findings += _check_suspects(events, keys)
    findings += check_trust(first.id, trust)  # 4. It is the ledger that the reader means.
    if any(each.fails for each in findings):
        return VerifiedReceipt(findings)
    # 5. The reader, or others, saw that history.
    not_extended = trust.since and _check_since(trust.since, seal, tree.roots, receipt.anchors)
    anchors = check_anchors(
        receipt.anchors,
        seal,
        anchor_trust or AnchorTrust(),
        root_at=tree.roots.get,
        needed=max(tree.leaves) + 1,
    )
    if not_extended:
        findings.append(not_extended)
    findings += anchors.findings
    if any(each.fails for each in findings):
        return VerifiedReceipt(findings)
    since = None if not_extended else trust.since
    return VerifiedReceipt(findings, first.id, seal, keys, events, tree.roots, anchors, since)


class Histories:
    """The roots of the receipts seen so far. Two at one size are proof of a fork."""

    def __init__(self) -> None:
        self._roots: dict[tuple[str | None, int], tuple[bytes, str]] = {}

    def compare(self, checked: VerifiedReceipt, name: str) -> Finding | None:
        """Remember this receipt's roots. Return a finding if an earlier receipt disagrees."""
        for size, root in sorted(checked.roots.items()):
            known, other = self._roots.setdefault((checked.fingerprint, size), (root, name))
            if known != root:
                return FORK.broken(
                    f"its first {size:,} events are not those of {other}: "
                    "the ledger's keys sealed two histories"
                )
        return None


class _ProvenLeaves:
    """The leaves whose proofs hold, by index. Nobody's signature has been checked."""

    def __init__(self, receipt: Receipt) -> None:
        self.leaves: dict[int, Leaf] = {}
        self.seals: dict[bytes, Seal] = {}
        self.roots: dict[int, bytes] = {}
        self.findings: list[Finding] = []
        self._last: int | None = None
        for number, entry in enumerate(receipt.entries, 1):
            try:
                proof = Proof.parse(entry.proof.encode())
                if proof.seal not in self.seals:
                    self.seals[proof.seal] = Seal.parse(proof.seal)
            except (merkle.ProofError, NoteError) as error:
                self.findings.append(PROOF.broken(f"entry {number}: {error}"))
                self._last = self._last or 0
                continue
            found = self._add(entry.leaf.encode(), proof)
            self.findings += [each.at(proof.index, None) for each in found]

    def _add(self, raw: bytes, proof: Proof) -> Iterator[Finding]:
        index, seal = proof.index, self.seals[proof.seal]
        if self._last is None and index != 0:
            yield ORDER.broken("it comes first, so event 0 and the fingerprint are missing")
        elif self._last is not None and index <= self._last:
            yield ORDER.broken(f"it stands after event {self._last}")
        self._last = index
        if seal.note.text != next(iter(self.seals.values())).note.text:
            yield ONE_SEAL.broken("its proof ends in another seal than the first one does")
        try:
            merkle.verify_inclusion(raw, index, proof.path, seal.size, seal.root)
        except merkle.ProofError as error:
            yield PROOF.broken(str(error))
        else:
            before = merkle.TreeEdge.before(index, proof.path, seal.size)
            self.roots[index] = before.root()
            before.append(merkle.leaf_hash(raw))
            self.roots |= {index + 1: before.root(), seal.size: seal.root}
        try:
            self.leaves[index] = Leaf.parse(raw)
        except InputError as error:
            yield checks.FORM.broken(str(error))


def _check_events(
    tree: _ProvenLeaves, catalog: Catalog, *, partial: bool
) -> tuple[list[Finding], Keys, list[Event[Fact]]]:
    origin, keys = tree.leaves[0].body.origin, Keys()
    findings: list[Finding] = []
    events: list[Event[Fact]] = []
    heads: dict[str, tuple[int, str]] = {}
    indexes: dict[str, int] = {}
    for index, leaf in tree.leaves.items():
        body = leaf.body
        # A root that no proof gives cannot be checked here, and is left to the audit.
        root = tree.roots.get(body.seen.size, bytes.fromhex(body.seen.root))
        version, head = heads.get(body.stream, (0, None))
        roots = {body.seen.size: root}
        found = list(check_place(body, index, version, head, roots.get, partial=partial))
        found += check_refs(body, indexes.get)
        outcome = authenticate(leaf, index, origin, keys, catalog)
        if isinstance(outcome, Finding):
            found.append(outcome)
        else:
            events.append(outcome.event)
            if outcome.aggregate is KEYS:
                found += admit(outcome.event, keys)  # pyright: ignore[reportArgumentType]
                keys = KEYS.evolve(keys, outcome.event)
        findings += [each.at(index, body.stream) for each in found]
        heads[body.stream], indexes[leaf.id] = (body.version, leaf.id), index
    return findings, keys, events


def _check_seals(tree: _ProvenLeaves, keys: Keys) -> Iterator[Finding]:
    for seal in tree.seals.values():
        try:
            log_keys = (grant.key for grant in keys.valid("log", seal.size))
            seal.verify(tree.leaves[0].body.origin, log_keys)
        except NoteError as error:
            yield checks.SEAL_SIGNED.broken(f"the seal is not good: {error}")


def _check_since(
    kept: Seal, seal: Seal, roots: Mapping[int, bytes], anchors: Mapping[str, bytes]
) -> Finding | None:
    if kept.origin != seal.origin or kept.size in roots:
        return check_extends(kept, seal.origin, roots.get)
    if kept.size > seal.size or (proof := anchors.get(f"{kept.size}.proof")) is None:
        return TIED.broken(
            f"no proof leads from the kept seal of {kept.size:,} events to this one of "
            f"{seal.size:,}. Send the owner the kept seal, and ask for a new receipt made with "
            "--since"
        )
    try:
        replace(ConsistencyProof.parse(proof), seal=seal).verify(kept.size, kept.root)
    except EvidenceError as error:
        return checks.SINCE.broken(f"this history does not extend the kept seal: {error}")
    return None


def _check_attachments(receipt: Receipt, tree: _ProvenLeaves) -> Iterator[Finding]:
    named = {name for leaf in tree.leaves.values() for name in leaf.body.attachments.values()}
    for name, stored in receipt.attachments.items():
        if name not in named:
            yield checks.BYTES.broken(f"no event here names the attachment {name[:80]}")
        elif content_of(name, stored) is None:
            yield checks.BYTES.broken(f"attachment {name} has other bytes")


def _check_suspects(events: Sequence[Event[Fact]], keys: Keys) -> Iterator[Finding]:
    for key_id, start in keys.suspects().items():
        if signed := [each for each in events if each.key == key_id and each.index >= start]:
            yield SUSPECT.broken(
                f"key {key_id[:8]} is suspect from event {start}, "
                f"and signed {len(signed):,} of these events from there"
            ).at(signed[0].index, signed[0].stream)
