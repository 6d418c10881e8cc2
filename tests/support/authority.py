"""A timestamp authority for tests: ``openssl ts`` with throwaway certificates."""

import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

PEM = serialization.Encoding.PEM
CONFIG = """
[tsa]
default_tsa = test
[test]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha1, sha256, sha512
accuracy = secs:2, millisecs:500
ess_cert_id_alg = sha256
"""


def require(present, what):
    """Skip a test that needs a missing system package; in CI, fail."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def certify(name, issuer=None, *, usage=None, days=(-1, 30), key=None, serial=None):
    """Return a key and its certificate: a signer's if it has a ``usage``, otherwise a CA's."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    start, end = (datetime.now(UTC) + timedelta(days=each) for each in days)
    draft = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer[1].subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(serial or x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(end)
        .add_extension(x509.BasicConstraints(ca=usage is None, path_length=None), critical=True)
    )
    if usage:
        draft = draft.add_extension(x509.ExtendedKeyUsage([usage]), critical=True)
    return key, draft.sign(issuer[0] if issuer else key, hashes.SHA256())


class Authority:
    """A root, an intermediate and a signer, whose files lie in ``folder``."""

    def __init__(self, folder, name="Test authority", **signer):
        require(shutil.which("openssl"), "openssl")
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.root = certify(f"{name} root")
        self.middle = certify(f"{name} intermediate", self.root)
        self.signer = certify(name, self.middle, usage=ExtendedKeyUsageOID.TIME_STAMPING, **signer)
        self.root_file = folder / "root.pem"
        self.root_file.write_bytes(self.root[1].public_bytes(PEM))
        (folder / "signer.pem").write_bytes(self.signer[1].public_bytes(PEM))
        (folder / "signer.key").write_bytes(private_pem(self.signer[0]))
        (folder / "tsa.cnf").write_text(CONFIG)
        (folder / "serial").write_text("01\n")
        self.send_along(self.middle[1])

    def send_along(self, *chain):
        (self.folder / "chain.pem").write_bytes(b"".join(c.public_bytes(PEM) for c in chain))

    def openssl(self, *arguments, given=None):
        command = ["openssl", *arguments]
        done = subprocess.run(command, cwd=self.folder, input=given, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def reply(self, query):
        (self.folder / "query").write_bytes(query)
        options = ["-config", "tsa.cnf", "-queryfile", "query", "-chain", "chain.pem"]
        return self.openssl("ts", "-reply", *options)

    def stamp(self, message, digest="-sha256"):
        return self.reply(self.openssl("ts", "-query", "-cert", digest, given=message))


def private_pem(key):
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
