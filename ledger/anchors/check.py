"""Check a set of anchors against the witnesses and authorities that the reader trusts.

Anchors are files, as in an archive's ``anchors/`` folder or a receipt's ``anchors``:

    *.seal    an earlier seal, with any cosignatures
    *.tsr     an RFC 3161 reply over the text of one of those seals, or of the newest
    *.proof   a consistency proof from one of those seals to the newest

Nothing in a name is believed, and a file of any other name counts only if it is a seal.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256, sha384, sha512
from typing import TYPE_CHECKING, Literal

from ..errors import EvidenceError
from ..findings import Finding, Rulebook, Scope, Weight
from ..format.note import NoteError
from ..format.seal import Seal
from .consistency import ConsistencyProof
from .cosignature import cosigners
from .policy import WitnessPolicy

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

RULES = Rulebook("Anchors", scope=Scope.AUDIT | Scope.VERIFY)
HISTORY = RULES.add(
    "anchor.history",
    "Every anchored seal is of an earlier state of this ledger.",
    scope=Scope.LEDGER | Scope.VERIFY | Scope.ANCHOR,
)
INTACT = RULES.add(
    "anchor.intact",
    "Every anchor is well formed, and the cosignatures and timestamps that are checked match it.",
    scope=Scope.AUDIT | Scope.VERIFY | Scope.ANCHOR,
)
REQUIRED = RULES.add(
    "anchor.required",
    "If the reader names a policy, some seal has its quorum; if a root, some seal has a timestamp.",
    Weight.INCONCLUSIVE,
)
REACH = RULES.add(
    "anchor.reach", "The anchors that the reader asked for cover every event.", Weight.WARNS
)
OBTAINED = RULES.add(
    "anchor.obtained",
    "When outside parties are asked, a quorum of the witnesses and one of the authorities answer.",
    Weight.INCONCLUSIVE,
    scope=Scope.ANCHOR,
)
ANSWERED = RULES.add(
    "anchor.answered",
    "Each witness and authority that is asked answers soundly.",
    Weight.WARNS,
    scope=Scope.ANCHOR,
)
UNCHECKED = RULES.add(
    "anchor.unchecked",
    "An anchor counts only if shown to be of this history, under a policy or root that is named.",
    Weight.NOTES,
)

Kind = Literal["witnesses", "timestamp"]
_LIMITS: dict[Kind, str] = {
    "witnesses": "A witness cosigns one history only. It may have seen more events since, which "
    "'evalledger anchor fetch' would show.",
    "timestamp": "That shows that they existed by then, not that no other or longer history does.",
}


@dataclass(frozen=True)
class AnchorTrust:
    """The witnesses and root certificates that the reader trusts, never from the evidence."""

    policy: WitnessPolicy | None = None
    roots: Sequence["Certificate"] = ()


@dataclass(frozen=True)
class Attestation:
    """Outside parties that the reader trusts had seen the first ``size`` events by ``time``."""

    kind: Kind
    size: int
    by: tuple[str, ...]
    time: datetime
    digest: str
    """``sha256:<hex>`` of the file that shows it, as an event that attaches it would name it."""

    def sentence(self) -> str:
        """Say in one sentence who vouches for how many events, and by when."""
        verb = "cosigned" if self.kind == "witnesses" else "timestamped"
        return (
            f"The first {self.size:,} events were {verb} by {', '.join(self.by)} "
            f"no later than {self.time:%Y-%m-%d %H:%M:%S} UTC."
        )

    def as_json(self) -> dict[str, object]:
        """Return the attestation as JSON output shows it."""
        time = f"{self.time:%Y-%m-%dT%H:%M:%S.%fZ}"
        return {"kind": self.kind, "size": self.size, "by": list(self.by), "time": time}


@dataclass(frozen=True)
class AnchorReport:
    """The attestations that a set of anchors gives, and the findings about those anchors."""

    attestations: tuple[Attestation, ...] = ()
    findings: tuple[Finding, ...] = ()

    def furthest(self) -> list[Attestation]:
        """Return, for each kind, the earliest attestation among those that cover most."""
        ranked = sorted(self.attestations, key=lambda each: (each.size, -each.time.timestamp()))
        return list({each.kind: each for each in ranked}.values())

    def sentences(self) -> list[str]:
        """Say what the anchors show, and their limits."""
        return [f"{each.sentence()} {_LIMITS[each.kind]}" for each in self.furthest()]


def check_anchors(
    anchors: Mapping[str, bytes],
    seal: Seal,
    trust: AnchorTrust,
    *,
    root_at: Callable[[int], bytes | None] | None = None,
    needed: int = 0,
) -> AnchorReport:
    """Say which outside parties vouch for how much of the history that ``seal`` covers.

    Args:
        anchors: Untrusted files by name. Bad ones give findings; nothing is raised.
        seal: The newest seal, already verified. Cosignatures on it count too.
        trust: The reader's own policy and roots.
        root_at: The verified root at a size up to the seal's, if it is known. Where it is not,
            an earlier seal counts only with a consistency proof among the anchors.
        needed: How many events the reader wants covered. Fewer gives a warning.
    """
    checker = _AnchorChecker(seal, trust, root_at)
    checker.attempt("the newest seal", checker.add_seal, bytes(seal))
    steps = {".proof": checker.add_proof, ".seal": checker.add_seal, ".tsr": checker.add_timestamp}
    endings = {name: _file_suffix(name, data) for name, data in sorted(anchors.items())}
    for ending, step in steps.items():
        for name in (name for name in endings if endings[name] == ending):
            checker.attempt(f"the anchor {name[:100]!r}", step, anchors[name])
    if unknown := sum(ending is None for ending in endings.values()):
        checker.skip(f"files that are no seal, *.tsr or *.proof, of which there are {unknown}")
    shortfalls = _check_coverage(checker.attestations, trust, needed)
    return AnchorReport(tuple(checker.attestations), (*checker.findings, *shortfalls))


def _file_suffix(name: str, data: bytes) -> str | None:
    if name.endswith((".proof", ".seal", ".tsr")):
        return name[name.rindex(".") :]
    try:
        Seal.parse(data)
    except NoteError:
        return None
    return ".seal"


class _ForeignSealError(EvidenceError):
    """A seal is not of the history in hand."""


class _AnchorChecker:
    """Collects attestations. Each ``add_`` method raises EvidenceError on a bad file."""

    def __init__(
        self, seal: Seal, trust: AnchorTrust, root_at: Callable[[int], bytes | None] | None
    ) -> None:
        self.attestations: list[Attestation] = []
        self.findings: dict[Finding, None] = {}
        self._newest = seal
        self._trust = trust
        self._root_at = root_at
        self._proofs: dict[int, ConsistencyProof] = {}
        # Seals by each digest that a timestamp could name; None if not shown to be ours.
        self._seals: dict[bytes, Seal | None] = {}

    def attempt(self, place: str, step: Callable[[bytes], None], data: bytes) -> None:
        """Run one ``add_`` method, and turn its error into a finding about ``place``."""
        try:
            step(data)
        except EvidenceError as error:
            rule = HISTORY if isinstance(error, _ForeignSealError) else INTACT
            self.findings[rule.broken(f"{place}: {error}")] = None

    def skip(self, reason: str) -> None:
        """Note that an anchor was not counted, and why."""
        self.findings[UNCHECKED.broken(f"not counted: {reason}")] = None

    def add_proof(self, data: bytes) -> None:
        proof = ConsistencyProof.parse(data)
        if proof.seal.note.text == self._newest.note.text:
            self._proofs[proof.old_size] = proof

    def add_seal(self, data: bytes) -> None:
        seal = Seal.parse(data)
        placed = seal if self._is_ancestor(seal) else None
        self._seals |= {each(seal.note.text).digest(): placed for each in (sha256, sha384, sha512)}
        if placed is None:
            self.skip(f"the seal of {seal.size} events, since no proof leads from it to the newest")
            return
        policy = self._trust.policy
        if policy is None:
            if any(line.name != seal.origin for line in seal.note.lines):
                self.skip("there are cosignatures; name whose you trust with --policy")
            return
        times = cosigners(seal.note, (each.verifier for each in policy.witnesses))
        if not times or not policy.met_by(times):
            return
        if policy.logs:
            try:
                seal.note.verify(log for log in policy.logs if log.name == seal.origin)
            except NoteError:
                self.skip(f"no log key in the policy signed the seal of {seal.size} events")
                return
        names = tuple(each.name for each in times)
        self._attest("witnesses", seal.size, names, max(times.values()), data)

    def add_timestamp(self, data: bytes) -> None:
        if not self._trust.roots:
            self.skip("there are timestamps; name the root that you trust with --tsa-root")
            return
        from .rfc3161 import parse_reply
        from .timestamp import UnknownAuthorityError, verify_timestamp

        token = parse_reply(data)
        seal = self._seals.get(token.imprint.value, self._newest)
        if seal is None:
            return
        try:
            stamp = verify_timestamp(token, seal.note.text, self._trust.roots)
        except UnknownAuthorityError as error:
            self.skip(f"a timestamp, since {error}")
            return
        self._attest("timestamp", seal.size, (stamp.authority,), stamp.time, data)

    def _attest(
        self, kind: Kind, size: int, by: tuple[str, ...], time: datetime, data: bytes
    ) -> None:
        if size:
            digest = f"sha256:{sha256(data).hexdigest()}"
            self.attestations.append(Attestation(kind, size, by, time, digest))

    def _is_ancestor(self, seal: Seal) -> bool:
        """Say whether the newest seal is shown to extend ``seal``.

        False means that nothing shows it either way. If it is shown not to, this raises.
        """
        newest = self._newest
        if seal.origin != newest.origin:
            raise _ForeignSealError(f"it seals the ledger {seal.origin}, not {newest.origin}")
        if seal.size > newest.size:
            raise _ForeignSealError(
                f"it seals {seal.size} events, and only {newest.size} are sealed: the end was cut"
            )
        root = None
        if seal.size == newest.size:
            root = newest.root
        elif self._root_at:
            root = self._root_at(seal.size)
        if root is None:
            if seal.size not in self._proofs:
                return False
            try:
                self._proofs[seal.size].verify(seal.size, seal.root)
            except EvidenceError as error:
                raise _ForeignSealError(str(error)) from None
        elif seal.root != root:
            raise _ForeignSealError(
                f"the first {seal.size} events here are not those that it seals"
            )
        return True


def _check_coverage(found: list[Attestation], trust: AnchorTrust, needed: int) -> Iterator[Finding]:
    asked: dict[Kind, str] = {}
    if trust.policy and not trust.policy.met_by(()):
        asked["witnesses"] = "the policy's quorum of cosignatures"
    if trust.roots:
        asked["timestamp"] = "a timestamp under the root that was named"
    for kind, wanted in asked.items():
        size = max((each.size for each in found if each.kind == kind), default=0)
        advice = "ask the owner to run 'evalledger seal --anchor' and to send the evidence again"
        if not size:
            yield REQUIRED.broken(f"no seal has {wanted}; {advice}")
        elif size < needed:
            yield REACH.broken(f"events {size} to {needed - 1} lack {wanted}; {advice}")
