"""The ASN.1 of RFC 3161: write a request, and take a reply apart. Nothing here gives trust.

asn1crypto reads the replies because strict DER parsers refuse the unsorted certificate sets
that OpenSSL and many public authorities send.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from importlib import import_module
from typing import Any

from ..errors import EvidenceError

MAX_REPLY = 1 << 17

# Imported by name, since the package has no type annotations.
_tsp: Any = import_module("asn1crypto.tsp")
_cms: Any = import_module("asn1crypto.cms")
_core: Any = import_module("asn1crypto.core")


class TimestampError(EvidenceError):
    """A timestamp is malformed, damaged, or of other bytes."""


@dataclass(frozen=True)
class Digest:
    """A hash value, with the name of its algorithm."""

    algorithm: str
    value: bytes


@dataclass(frozen=True)
class Token:
    """The fields of a reply, all untrusted."""

    imprint: Digest
    time: datetime
    latest: datetime
    """``time`` plus the accuracy that the authority states."""
    nonce: int | None
    content: bytes
    """The encoded TSTInfo that the fields above were read from."""
    signed: bytes
    """The encoded attributes that the next two fields were read from."""
    content_digest: Digest
    certificate_digest: Digest
    scheme: str
    signature: bytes
    certificates: tuple[bytes, ...]


def request(message: bytes, nonce: int) -> bytes:
    """Return a TimeStampReq for ``message`` that asks for the signer's certificate."""
    imprint = {
        "hash_algorithm": {"algorithm": "sha256"},
        "hashed_message": sha256(message).digest(),
    }
    fields = {"version": "v1", "message_imprint": imprint, "nonce": nonce, "cert_req": True}
    return _tsp.TimeStampReq(fields).dump()


def parse_reply(reply: bytes) -> Token:
    """Read a TimeStampResp.

    Raises:
        TimestampError: It is malformed, or is a refusal.
    """
    if len(reply) > MAX_REPLY:
        raise TimestampError(f"it is longer than {MAX_REPLY} bytes")
    try:
        # A refusal has no token, which asn1crypto's own TimeStampResp insists on.
        parts = _core.SequenceOf.load(reply, strict=True, spec=_core.Any)
        status = _tsp.PKIStatusInfo.load(parts[0].dump()).native
        if status["status"] not in ("granted", "granted_with_mods"):
            reasons = ", ".join(sorted(map(str, status["fail_info"] or [status["status"]])))
            raise TimestampError(f"the authority refused to give a timestamp ({reasons[:200]})")
        return _token(_cms.ContentInfo.load(parts[1].dump()))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        # The parser is lazy, and damage surfaces as any of these.
        raise TimestampError("it is not an RFC 3161 timestamp reply") from None


def _token(envelope: Any) -> Token:
    data = envelope["content"]
    (signer,) = data["signer_infos"]
    content = bytes(data["encap_content_info"]["content"])
    # The attributes are signed as a SET, though they travel under another tag (RFC 5652, 5.4).
    signed = b"\x31" + signer["signed_attrs"].dump()[1:]
    listed = _cms.CMSAttributes.load(signed)
    attributes = {each["type"].native: each["values"] for each in listed}
    (content_type,) = attributes["content_type"].native
    (content_digest,) = attributes["message_digest"].native
    info = _tsp.TSTInfo.load(content, strict=True).native
    if (
        envelope["content_type"].native != "signed_data"
        or len(attributes) != len(listed)
        or content_type != "tst_info"
        or info["version"] != "v1"
        or info["gen_time"].utcoffset() is None
        or any(each["critical"] for each in info["extensions"] or ())
    ):
        raise ValueError
    imprint = info["message_imprint"]
    time = info["gen_time"].astimezone(UTC)
    return Token(
        imprint=Digest(imprint["hash_algorithm"]["algorithm"], imprint["hashed_message"]),
        time=time,
        latest=time + _accuracy(info["accuracy"] or {}),
        nonce=info["nonce"],
        content=content,
        signed=signed,
        content_digest=Digest(signer["digest_algorithm"]["algorithm"].native, content_digest),
        certificate_digest=_certificate_digest(attributes),
        scheme=signer["signature_algorithm"].signature_algo,
        signature=bytes(signer["signature"]),
        certificates=tuple(c.dump() for c in data["certificates"] if c.name == "certificate"),
    )


def _accuracy(stated: dict[str, int | None]) -> timedelta:
    seconds, millis, micros = (abs(stated.get(k) or 0) for k in ("seconds", "millis", "micros"))
    return timedelta(seconds=seconds, milliseconds=millis, microseconds=micros)


def _certificate_digest(attributes: dict[str, Any]) -> Digest:
    if "signing_certificate_v2" in attributes:
        first = attributes["signing_certificate_v2"][0]["certs"][0]
        return Digest(first["hash_algorithm"]["algorithm"].native, first["cert_hash"].native)
    return Digest("sha1", attributes["signing_certificate"][0]["certs"][0]["cert_hash"].native)
