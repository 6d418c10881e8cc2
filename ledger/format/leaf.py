"""An event's bytes: one line, a DSSE envelope with exactly this spelling.

    {"payload":"<base64 body>","payloadType":"<PAYLOAD_TYPE>",
     "signatures":[{"keyid":"<key id>","sig":"<base64>"}]}

``sig`` is Ed25519 over ``"DSSEv1 " ‖ len(type) ‖ " " ‖ type ‖ " " ‖ len(body) ‖ " " ‖ body``.
A leaf is serialised once, and is hashed and verified as stored.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

import orjson
from pydantic import AfterValidator, Field

from ..errors import InputError
from . import strictjson
from .encoding import from_base64, to_base64
from .merkle import leaf_hash
from .model import Count, Frozen, Sha256
from .names import EventId, KeyId
from .signing import PublicKey, Signer

PAYLOAD_TYPE = b"application/vnd.evalledger.event.v1+json"
MAX_BODY = 32_768
MAX_LEAF = MAX_BODY * 4 // 3 + 300

_OPENING = b'{"payload":"'
_CLOSING = b'","payloadType":"' + PAYLOAD_TYPE + b'","signatures":[{"keyid":"%s","sig":"%s"}]}'
_CLOSING_SIZE = len(_CLOSING) - 4 + 64 + 88
_CLOSING_PATTERN = re.compile(re.escape(_CLOSING) % (b"([0-9a-f]{64})", b"(.{88})"))
_STREAM = r"[^\s/]+(?:/[^\s/]+)*"


def _real_time(text: str) -> str:
    datetime.fromisoformat(text)
    return text


AttachmentName = Annotated[str, Field(pattern=r"^(?:hmac-)?sha256:[0-9a-f]{64}$")]
_Reference = Annotated[str, Field(pattern=rf"^(?:[0-9a-f]{{64}}|{_STREAM}/)$")]
_Time = Annotated[
    str,
    Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}Z$"),
    AfterValidator(_real_time),
]


class Seen(Frozen):
    """The size and Merkle root of the ledger that the signer saw."""

    size: Count
    root: Sha256


class Body(Frozen):
    """The signed fields of an event. ``data`` holds the fields of its type."""

    origin: Annotated[str, Field(pattern=r"^[^\s+\x00-\x1f]+$")]
    stream: Annotated[str, Field(pattern=rf"^{_STREAM}$")]
    version: Annotated[int, Field(ge=1)]
    prev: Sha256 | None
    seen: Seen
    type: Annotated[str, Field(min_length=1)]
    schema_version: int = Field(alias="schema")
    key: Sha256
    time: _Time
    refs: dict[str, list[_Reference]]
    attachments: dict[str, AttachmentName]
    data: dict[str, Any]


class Leaf(NamedTuple):
    """A well-formed event. Its signature has not been checked."""

    raw: bytes
    hash: bytes
    body: Body
    signed_bytes: bytes
    signature: bytes

    @classmethod
    def parse(cls, raw: bytes) -> "Leaf":
        """Read a leaf, or raise InputError."""
        payload, key_id, signature = open_envelope(raw)
        body = Body.parse(strictjson.loads(payload, "the body", safe_integers=True), "the body")
        if body.key != key_id:
            raise InputError("the envelope and the body name different keys")
        return cls(raw, leaf_hash(raw), body, pae(payload), signature)

    @property
    def id(self) -> EventId:
        """The event's id: the hex of its leaf hash."""
        return EventId(self.hash.hex())

    @property
    def topic(self) -> str:
        """The type and schema as one name, as the unsigned index holds it."""
        return f"{self.body.type}.v{self.body.schema_version}"

    def signed_by(self, key: PublicKey) -> bool:
        """Say whether the signature is valid under ``key``."""
        return key.signed(self.signed_bytes, self.signature)


def _require_room(payload: bytes) -> None:
    if len(payload) > MAX_BODY:
        raise InputError(f"the body has {len(payload):,} bytes, and the limit is {MAX_BODY:,}")


def pae(payload: bytes, payload_type: bytes = PAYLOAD_TYPE) -> bytes:
    """Return the bytes that are signed: DSSE's pre-authentication encoding of ``payload``."""
    return b"DSSEv1 %d %s %d %s" % (len(payload_type), payload_type, len(payload), payload)


def open_envelope(raw: bytes) -> tuple[bytes, KeyId, bytes]:
    """Return the body's bytes, the key id and the signature, or raise InputError."""
    closing = _CLOSING_PATTERN.fullmatch(raw, max(len(_OPENING), len(raw) - _CLOSING_SIZE))
    if closing is None or not raw.startswith(_OPENING):
        raise InputError("it is not an envelope in the one spelling that is allowed")
    try:
        payload = from_base64(raw[len(_OPENING) : closing.start()])
        signature = from_base64(closing[2])
    except ValueError as error:
        raise InputError(f"the envelope is damaged: {error}") from None
    _require_room(payload)
    return payload, KeyId(closing[1].decode()), signature


def envelope(payload: bytes, signer: Signer) -> bytes:
    """Sign a body's bytes, and return the leaf that holds them."""
    return _enclose(payload, signer.id, signer.sign(pae(payload)))


def _enclose(payload: bytes, key_id: KeyId, signature: bytes) -> bytes:
    return _OPENING + to_base64(payload) + _CLOSING % (key_id.encode(), to_base64(signature))


def sign_leaf(fields: Mapping[str, object], signer: Signer) -> Leaf:
    """Sign a body, given all its fields but ``key`` and ``time``.

    Raises:
        InputError: The fields do not make a body.
    """
    time = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    body = {**fields, "key": signer.id, "time": time}
    try:
        payload = orjson.dumps(body, option=orjson.OPT_STRICT_INTEGER)
        _require_room(payload)
        # Reading it back means that nothing is stored which an audit could not read.
        read_back = strictjson.loads(payload, "the body", safe_integers=True)
        # orjson writes NaN as null, without a word.
        if b"null" in payload and read_back != body:
            strictjson.require_finite(body)
        parsed, signed_bytes = Body.parse(read_back, "the body"), pae(payload)
        signature = signer.sign(signed_bytes)
    except (TypeError, ValueError, InputError) as error:
        raise InputError(f"{fields.get('type')} cannot be recorded: {error}") from None
    raw = _enclose(payload, signer.id, signature)
    return Leaf(raw, leaf_hash(raw), parsed, signed_bytes, signature)
