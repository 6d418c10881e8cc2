"""Ask a witness or a timestamp authority, and check the answer before returning it."""

import secrets
from collections.abc import Sequence
from hashlib import sha256
from typing import TYPE_CHECKING

from ....ledger.anchors.consistency import ConsistencyProof
from ....ledger.anchors.cosignature import cosigners
from ....ledger.anchors.policy import Witness
from ....ledger.errors import EvidenceError
from ....ledger.format.encoding import from_decimal
from ....ledger.format.merkle import Nodes
from ....ledger.format.note import NoteError, SignatureLine, SignedNote
from ....ledger.format.seal import Seal
from .transport import HttpAnswer, UnavailableError, exchange

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

_ATTEMPTS = 4


class ForkError(EvidenceError):
    """A witness knows a history that this ledger does not extend."""

    def __init__(self, seen: int, seal: Seal) -> None:
        if seen > seal.size:
            cause = f"it has seen {seen} events of this ledger, and only {seal.size} are here"
        else:
            cause = f"it has seen other events as the first {seen} of this ledger"
        super().__init__(
            f"{cause}. Go back to the copy that extends the seal from: evalledger anchor fetch"
        )
        self.seen = seen


def ask_witness(witness: Witness, seal: Seal, nodes: Nodes) -> SignatureLine:
    """Return the witness's cosignature of ``seal``.

    Raises:
        ForkError: The witness has seen another history, or a longer one.
        UnavailableError: It is out of reach, does not know this ledger, or answered wrongly.
    """
    url = _address(witness, "add-checkpoint")
    # The witness corrects a wrong size, so nothing about it needs to be remembered here.
    old_size = 0
    stated_before: set[int] = set()
    for _ in range(_ATTEMPTS):
        answer = exchange(url, bytes(ConsistencyProof.make(nodes, old_size, seal)))
        if answer.status != 409:
            return _cosignature(answer, witness, seal, old_size)
        # Version 1.0.0 of the protocol answers "same size, other root" with 409 too. Some witnesses
        # then repeat the size. Others give none, which is a fork if they do so at our own size.
        # Words in place of a size count only there, since a proxy may have written them.
        stated = seal.size
        if answer.body.strip() and (old_size != seal.size or answer.body.strip().isdigit()):
            stated = _stated_size(answer, url)
            # A witness's size only grows, so it had this one when it refused our proof from it.
            if stated in stated_before:
                raise ForkError(stated, seal)
            stated_before.add(stated)
        if stated > seal.size or stated == old_size:
            raise ForkError(stated, seal)
        old_size = stated
    raise UnavailableError(f"{url} gave a new size {_ATTEMPTS} times running; try again")


def newest_seal(witness: Witness, origin: str) -> Seal:
    """Return the newest seal of ``origin`` that the witness admits to having cosigned.

    The witness's ``url`` is taken as its monitoring address, which may lag by an hour.

    Raises:
        UnavailableError: It is out of reach, has none, or answered wrongly.
    """
    url = _address(witness, f"{sha256(origin.encode()).hexdigest()}/checkpoint")
    answer = exchange(url)
    if answer.status == 429 or answer.status >= 500:
        raise UnavailableError(f"{url} answered HTTP {answer.status}; try again later")
    if answer.status != 200:
        raise UnavailableError(
            f"{url} has no seal of {origin} (HTTP {answer.status}). Many witnesses publish seals "
            f"at a separate monitoring address; give it with --monitor {witness.label}=URL"
        )
    try:
        seal = Seal.parse(answer.body)
        if seal.origin != origin or not cosigners(seal.note, [witness.verifier]):
            raise NoteError(f"it is not a seal of {origin} that this witness cosigned")
    except NoteError as error:
        raise UnavailableError(f"the answer of {url} is of no use: {error}") from None
    return seal


def ask_authority(url: str, seal: Seal, roots: Sequence["Certificate"]) -> bytes:
    """Return an RFC 3161 reply over the seal's text, as it was received.

    Raises:
        UnavailableError: The authority is out of reach, refused, or is not under ``roots``.
    """
    from ....ledger.anchors.rfc3161 import TimestampError, parse_reply, request
    from ....ledger.anchors.timestamp import verify_timestamp

    nonce = secrets.randbits(63)
    answer = exchange(url, request(seal.note.text, nonce), "application/timestamp-query")
    if answer.status != 200:
        raise UnavailableError(f"{url} answered HTTP {answer.status}")
    try:
        token = parse_reply(answer.body)
        verify_timestamp(token, seal.note.text, roots)
        if token.nonce != nonce:
            raise TimestampError("it answers another request")
    except TimestampError as error:
        raise UnavailableError(f"the answer of {url} is of no use: {error}") from None
    return answer.body


def _address(witness: Witness, path: str) -> str:
    if witness.url is None:
        raise UnavailableError("the policy gives no address for it")
    return f"{witness.url.rstrip('/')}/{path}"


def _stated_size(answer: HttpAnswer, url: str) -> int:
    try:
        return from_decimal(answer.body.removesuffix(b"\n"))
    except ValueError:
        raise UnavailableError(f"{url} answered HTTP 409 without a size") from None


def _cosignature(answer: HttpAnswer, witness: Witness, seal: Seal, old_size: int) -> SignatureLine:
    if answer.status == 422:
        raise ForkError(old_size, seal)
    if answer.status in (403, 404):
        raise UnavailableError(
            f"{witness.url} does not know this ledger's log key (HTTP {answer.status}); "
            "send its operator the key that 'anchor show' prints"
        )
    if answer.status != 200:
        raise UnavailableError(f"{witness.url} answered HTTP {answer.status}")
    try:
        note = SignedNote.parse(seal.note.text + b"\n" + answer.body)
        if not cosigners(note, [witness.verifier]):
            raise NoteError("it holds no cosignature by the key that the policy gives")
    except NoteError as error:
        raise UnavailableError(f"the answer of {witness.url} is of no use: {error}") from None
    return next(line for line in note.lines if line.claims(witness.verifier))
