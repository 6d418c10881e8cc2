"""Over HTTPS, an outside party's certificate must lead to a root that the system trusts."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from evalledger.tools.operations.anchors.transport import UnavailableError, exchange
from support.anchors import answering


def identity(path, address):
    """Write a key and a self-signed certificate for an address, and return a server's context."""
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=witness")
    now, hour = datetime.now(UTC), timedelta(hours=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - hour, now + hour)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), False)
        .sign(key, None)
    )
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(secret + certificate.public_bytes(Encoding.PEM))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def test_a_certificate_counts_only_once_the_system_trusts_it(tmp_path, monkeypatch):
    tls = identity(tmp_path / "server.pem", "127.0.0.1")
    with answering(lambda body: (200, body), tls=tls) as url:
        with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            exchange(url, b"hello")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
        assert exchange(url, b"hello").body == b"hello"


def test_a_trusted_certificate_for_another_address_is_refused(tmp_path, monkeypatch):
    tls = identity(tmp_path / "server.pem", "127.0.0.2")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    server = answering(lambda body: (200, body), tls=tls)
    with server as url, pytest.raises(UnavailableError, match="mismatch"):
        exchange(url, b"hello")
