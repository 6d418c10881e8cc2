"""A real ssh-agent on a socket of its own, whose keys are on no disk."""

import subprocess
from contextlib import contextmanager
from shutil import which
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from evalledger.ledger.format.signing import Signer


class SshAgent:
    def __init__(self, socket):
        self.env = {"SSH_AUTH_SOCK": socket}

    def ssh_add(self, *arguments, given=None):
        subprocess.run(
            [which("ssh-add"), *arguments],
            input=given,
            env=self.env,
            capture_output=True,
            check=True,
        )

    def add(self, private=None):
        """Load a key, by default a new one, and return its OpenSSH public line."""
        private = private or Signer.generate().private
        self.ssh_add(
            "-", given=private.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
        )
        return private.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


@contextmanager
def ssh_agent():
    # A socket's path must be short.
    with TemporaryDirectory() as folder:
        command = ["ssh-agent", "-D", "-a", f"{folder}/socket"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                process.stdout.readline()  # It prints its socket once that is listening.
                yield SshAgent(f"{folder}/socket")
            finally:
                process.terminate()
