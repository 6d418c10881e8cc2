"""Check an RFC 3161 timestamp against certificates that the reader chose.

Certificates are judged at the timestamp's own time, so it outlives them. Revocation lists are
not consulted, since nothing here uses the network.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID
from cryptography.x509.verification import Criticality, ExtensionPolicy

from ..errors import InputError
from .rfc3161 import Digest, TimestampError, Token

_HASHES = {"sha256": hashes.SHA256, "sha384": hashes.SHA384, "sha512": hashes.SHA512}
_BAD_CERTIFICATE = (ValueError, TypeError, KeyError, x509.InvalidVersion, UnsupportedAlgorithm)


class UnknownAuthorityError(TimestampError):
    """The timestamp may be sound, but the reader's certificates do not vouch for it."""


@dataclass(frozen=True)
class Timestamp:
    """What a verified timestamp says: which authority saw the message, and by when."""

    authority: str
    time: datetime
    """The message existed by then: the stated time plus its stated accuracy."""


def parse_roots(data: bytes, place: str) -> list[x509.Certificate]:
    """Read certificates in PEM, or one in DER.

    Raises:
        InputError: ``data`` is neither.
    """
    try:
        if b"-----BEGIN" in data:
            return x509.load_pem_x509_certificates(data)
        return [x509.load_der_x509_certificate(data)]
    except _BAD_CERTIFICATE:
        raise InputError(
            f"{place}: not a certificate; give the authority's root certificate in PEM or DER"
        ) from None


def verify_timestamp(token: Token, message: bytes, roots: Sequence[x509.Certificate]) -> Timestamp:
    """Return who says that ``message`` existed by when.

    Raises:
        UnknownAuthorityError: The signer is not an authority under one of ``roots``.
        TimestampError: The token is damaged, or is of another message.
    """
    if not _matches(token.imprint, message):  # 1. The content names our message.
        raise TimestampError("it is a timestamp of something else")
    if not _matches(token.content_digest, token.content):  # 2. The attributes name the content.
        raise TimestampError("its content is not what the authority signed")
    try:
        carried = [x509.load_der_x509_certificate(each) for each in token.certificates]
        signer = _signer(token, [*carried, *roots])  # 3. They name one certificate.
        _verify_signature(token, signer)  # 4. Its key signed them.
        _verify_chain(signer, carried, roots, token.time)  # 5. A root let it give timestamps.
        return Timestamp(signer.subject.rfc4514_string(), token.latest)
    except _BAD_CERTIFICATE:
        raise TimestampError("a certificate in it cannot be read") from None


def _matches(digest: Digest, data: bytes) -> bool:
    if digest.algorithm not in _HASHES:
        raise UnknownAuthorityError(f"it uses {digest.algorithm}, not SHA-256, -384 or -512")
    return hashlib.new(digest.algorithm, data).digest() == digest.value


def _signer(token: Token, candidates: Sequence[x509.Certificate]) -> x509.Certificate:
    wanted = token.certificate_digest
    for candidate in candidates:
        encoded = candidate.public_bytes(Encoding.DER)
        # SHA-1 only picks a certificate here; the signature and the chain decide.
        if wanted == Digest("sha1", hashlib.sha1(encoded, usedforsecurity=False).digest()):
            return candidate
        if wanted.algorithm != "sha1" and _matches(wanted, encoded):
            return candidate
    raise UnknownAuthorityError("its signer's certificate is neither in it nor beside the root")


def _verify_signature(token: Token, signer: x509.Certificate) -> None:
    key = signer.public_key()
    algorithm = _HASHES[token.content_digest.algorithm]()
    try:
        if isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(token.signature, token.signed, ec.ECDSA(algorithm))
        elif isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048:
            pss = padding.PSS(padding.MGF1(algorithm), padding.PSS.AUTO)
            scheme = pss if token.scheme == "rsassa_pss" else padding.PKCS1v15()
            key.verify(token.signature, token.signed, scheme, algorithm)
        else:
            raise UnknownAuthorityError("its key is neither ECDSA nor RSA of 2,048 bits or more")
    except InvalidSignature:
        raise TimestampError("the authority's signature does not match it") from None


def _verify_chain(
    signer: x509.Certificate,
    carried: list[x509.Certificate],
    roots: Sequence[x509.Certificate],
    time: datetime,
) -> None:
    for_issuers = (
        ExtensionPolicy.permit_all()
        .require_present(x509.BasicConstraints, Criticality.AGNOSTIC, None)
        .may_be_present(x509.KeyUsage, Criticality.AGNOSTIC, _require_issuer_usage)
        .may_be_present(x509.ExtendedKeyUsage, Criticality.AGNOSTIC, _require_timestamping_usage)
    )
    for_signer = ExtensionPolicy.permit_all().require_present(
        x509.ExtendedKeyUsage, Criticality.CRITICAL, _require_timestamping_usage
    )
    builder = verification.PolicyBuilder().store(verification.Store(list(roots))).time(time)
    builder = builder.extension_policies(ca_policy=for_issuers, ee_policy=for_signer)
    try:
        # A client verifier is the kind that asks for no host name.
        builder.build_client_verifier().verify(signer, carried)
    except verification.VerificationError:
        raise UnknownAuthorityError(
            f"no root that was named made {signer.subject.rfc4514_string()!r} "
            f"a timestamp authority on {time:%Y-%m-%d}"
        ) from None


def _require_issuer_usage(
    _policy: object, _certificate: object, usage: x509.KeyUsage | None
) -> None:
    if usage is not None and not usage.key_cert_sign:
        raise verification.VerificationError("may not sign certificates")


def _require_timestamping_usage(
    _policy: object, _certificate: object, usage: x509.ExtendedKeyUsage | None
) -> None:
    if usage is not None and ExtendedKeyUsageOID.TIME_STAMPING not in usage:
        raise verification.VerificationError("not meant for timestamps")
