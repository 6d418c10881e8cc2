"""An in-toto statement's signature, in the Sigstore bundle that cosign reads.

    {"mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
     "verificationMaterial": {"publicKey": {"hint": "<base64 SHA-256 of the key's DER>"}},
     "dsseEnvelope": {"payload": "<base64 statement>",
                      "payloadType": "application/vnd.in-toto+json",
                      "signatures": [{"sig": "<base64>"}]}}

``sig`` is Ed25519 over DSSE's encoding of the type and the statement, as for an event. There is no
``keyid``, because cosign refuses a signature with ours. Nothing rests on the unsigned hint.
"""

from collections.abc import Iterable
from hashlib import sha256
from typing import Annotated

import orjson
from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from ..errors import EvidenceError
from .encoding import from_base64, to_base64
from .leaf import pae
from .model import Frozen
from .signing import PublicKey, Signer

MEDIA_TYPE = "application/vnd.dev.sigstore.bundle.v0.3+json"
STATEMENT_TYPE = b"application/vnd.in-toto+json"
# What comes before an Ed25519 key's bytes in its SubjectPublicKeyInfo (RFC 8410, section 4).
_DER_PREFIX = bytes.fromhex("302a300506032b6570032100")


class InTotoRecord(Frozen):
    """A record of in-toto or Sigstore. Its names are in camel case. Other fields are ignored."""

    model_config = ConfigDict(extra="ignore", alias_generator=to_camel)


class _DsseSignature(InTotoRecord):
    sig: str


class _DsseEnvelope(InTotoRecord):
    payload: str
    payload_type: str
    signatures: Annotated[list[_DsseSignature], Field(max_length=16)]


class _SigstoreBundle(InTotoRecord):
    dsse_envelope: _DsseEnvelope


def public_pem(key: PublicKey) -> str:
    """Write a public key in the PEM form that cosign reads."""
    body = to_base64(_DER_PREFIX + key.raw).decode()
    return f"-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----"


def sign_statement(statement: bytes, signer: Signer) -> bytes:
    """Return the bundle that holds this statement under a signature."""
    signature = signer.sign(pae(statement, STATEMENT_TYPE))
    hint = to_base64(sha256(_DER_PREFIX + signer.public.raw).digest())
    bundle = {
        "mediaType": MEDIA_TYPE,
        "verificationMaterial": {"publicKey": {"hint": hint.decode()}},
        "dsseEnvelope": {
            "payload": to_base64(statement).decode(),
            "payloadType": STATEMENT_TYPE.decode(),
            "signatures": [{"sig": to_base64(signature).decode()}],
        },
    }
    return orjson.dumps(bundle, option=orjson.OPT_APPEND_NEWLINE)


def open_statement(bundle: bytes, keys: Iterable[PublicKey], place: str) -> tuple[bytes, PublicKey]:
    """Return a bundle's statement, and the one of ``keys`` that signed it.

    Raises:
        InputError: It is not a bundle.
        EvidenceError: None of the keys signed these bytes as an in-toto statement.
    """
    envelope = _SigstoreBundle.from_json(bundle, f"{place} is not a review").dsse_envelope
    try:
        statement = from_base64(envelope.payload.encode())
        signatures = [from_base64(each.sig.encode()) for each in envelope.signatures]
    except ValueError:
        raise EvidenceError(
            f"{place} was edited or damaged; ask its reviewer for it again"
        ) from None
    if envelope.payload_type == STATEMENT_TYPE.decode():
        signed = pae(statement, STATEMENT_TYPE)
        for key in keys:
            if not key.weak and any(key.signed(signed, each) for each in signatures):
                return statement, key
    raise EvidenceError(
        f"{place} was edited, or is signed by another key than that of a reviewer whom you named. "
        "Do not rely on it"
    )
