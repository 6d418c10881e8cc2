"""Seal, show the seal to the outside parties that the user named, and record their answers.

The seal is stored before anyone is asked, and no lock is held while they answer. So a party that
is slow or away costs an anchor, never an event.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ....ledger.anchors.check import ANSWERED, HISTORY, OBTAINED
from ....ledger.anchors.cosignature import cosigners
from ....ledger.anchors.policy import Witness, WitnessPolicy
from ....ledger.anchors.recorded import SEAL, AnchorRecorded
from ....ledger.findings import Finding
from ....ledger.format.attachments import Attachment
from ....ledger.format.names import EventId
from ....ledger.format.note import NoteError, SignatureLine, SignedNote
from ....ledger.format.seal import Seal
from ....ledger.rules.erasures import NOTICES
from ....ledger.write.writer import EventDraft, Writer
from .clients import ForkError, ask_authority, ask_witness, newest_seal
from .settings import AnchorSettings
from .transport import UnavailableError

_ROUNDS = 3


@dataclass(frozen=True)
class Anchoring:
    """The result of anchoring a seal: who answered, and what was recorded."""

    seal: Seal
    """The seal, with the cosignatures that were obtained."""
    by: Sequence[str]
    event_id: EventId | None
    """The ``anchor.recorded`` event; None if nobody answered, or a witness refused."""
    findings: Sequence[Finding]
    """An error if a witness knows another history; otherwise, who did not answer."""


@dataclass
class _Answers:
    cosignatures: dict[Witness, SignatureLine] = field(default_factory=dict[Witness, SignatureLine])
    timestamps: dict[str, bytes] = field(default_factory=dict[str, bytes])
    findings: list[Finding] = field(default_factory=list[Finding])
    overtaken: bool = False


def anchor(writer: Writer, settings: AnchorSettings) -> Anchoring:
    """Seal and anchor all that is stored now. A party's failure is a finding, not an exception."""
    trust = settings.trust()
    operator = writer.signer("operator")
    seal, answers = _seal_and_cosign(writer, trust.policy)
    if any(each.fails for each in answers.findings):
        # Recording anything now would take a forked ledger further.
        return Anchoring(seal, (), None, answers.findings)
    for url in settings.authorities:
        try:
            answers.timestamps[url] = ask_authority(url, seal, trust.roots)
        except UnavailableError as error:
            answers.findings.append(ANSWERED.broken(f"timestamp authority: {error}"))
    retry = "The events are sealed; try again with: evalledger seal --anchor"
    if trust.policy and not trust.policy.met_by([each.verifier for each in answers.cosignatures]):
        answers.findings.append(OBTAINED.broken(f"too few witnesses cosigned. {retry}"))
    if settings.authorities and not answers.timestamps:
        answers.findings.append(OBTAINED.broken(f"no authority gave a timestamp. {retry}"))

    lines = (*seal.note.lines, *answers.cosignatures.values())
    seal = replace(seal, note=SignedNote(seal.note.text, lines))
    by = [*(each.verifier.name for each in answers.cosignatures), *answers.timestamps]
    if not by:
        return Anchoring(seal, by, None, answers.findings)
    files = {f"timestamp{n}": reply for n, reply in enumerate(answers.timestamps.values(), 1)}
    attached = {
        name: Attachment.plain(data) for name, data in (files | {SEAL: bytes(seal)}).items()
    }
    fact = AnchorRecorded(size=seal.size, root=seal.root.hex())
    event = writer.append(EventDraft(NOTICES, fact, attachments=attached, signer=operator))
    return Anchoring(seal, by, event.id, answers.findings)


def fetch_newest(
    policy: WitnessPolicy, origin: str, monitors: Mapping[str, str]
) -> tuple[Seal | None, list[Finding]]:
    """Ask each witness for its newest seal of ``origin``, and return the largest.

    ``monitors`` gives monitoring addresses by label. Others are asked at the policy's address.
    """
    seals: dict[Witness, Seal] = {}
    findings: list[Finding] = []
    witnesses = [replace(each, url=monitors.get(each.label, each.url)) for each in policy.witnesses]
    for witness in (each for each in witnesses if each.url):
        try:
            seal = newest_seal(witness, origin)
            # The lines of the policy's other witnesses must be sound too.
            cosigners(seal.note, (each.verifier for each in witnesses))
            if policy.logs:
                seal.note.verify(log for log in policy.logs if log.name == origin)
            seals[witness] = seal
        except (UnavailableError, NoteError) as error:
            findings.append(ANSWERED.broken(f"witness {witness.label}: {error}"))
    heads = {(each.size, each.root) for each in seals.values()}
    if len(heads) > len(dict(heads)):
        findings.append(HISTORY.broken("two witnesses hold different seals of one size: a fork"))
    if not seals or not policy.met_by([each.verifier for each in seals]):
        findings.append(OBTAINED.broken("too few witnesses answered to know the newest seal"))
    return max(seals.values(), key=lambda each: each.size, default=None), findings


def _seal_and_cosign(writer: Writer, policy: WitnessPolicy | None) -> tuple[Seal, _Answers]:
    """Seal and ask the witnesses. Repeat if another writer has shown them a newer seal."""
    witnesses = [each for each in policy.witnesses if each.url] if policy else []
    seal = writer.seal()
    answers = _ask_witnesses(writer, witnesses, seal)
    for _ in range(_ROUNDS):
        if answers.overtaken:
            seal = writer.seal()
            answers = _ask_witnesses(writer, witnesses, seal)
    return seal, answers


def _ask_witnesses(writer: Writer, witnesses: Sequence[Witness], seal: Seal) -> _Answers:
    def node(height: int, end: int) -> bytes:
        with writer.view():
            return writer.store.node(height, end)

    answers = _Answers()
    for witness in witnesses:
        try:
            answers.cosignatures[witness] = ask_witness(witness, seal, node)
        except UnavailableError as error:
            answers.findings.append(ANSWERED.broken(f"witness {witness.label}: {error}"))
        except ForkError as error:
            with writer.view() as now:
                overtaken = seal.size < error.seen <= now.size
            if overtaken:  # Another writer anchored a newer seal of this same ledger meanwhile.
                answers.overtaken = True
                finding = ANSWERED.broken(f"witness {witness.label} has seen a newer seal")
            else:
                finding = HISTORY.broken(f"witness {witness.label} refused the seal: {error}")
            answers.findings.append(finding)
    return answers
