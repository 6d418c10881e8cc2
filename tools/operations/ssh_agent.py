"""Signing with an Ed25519 key that stays in the ssh-agent which ``SSH_AUTH_SOCK`` names.

An agent signs the very bytes that it is given, so its signatures are those of a key on disk.
"""

import os
from collections.abc import Generator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ...ledger.errors import InputError
from ...ledger.format.signing import SIGNATURE_SIZE, PublicKey, Signer

if TYPE_CHECKING:
    from paramiko import AgentKey

SOCKET = "SSH_AUTH_SOCK"
# The wire form of a public key: the algorithm's name, then 32 bytes (RFC 8709, section 4).
_KEY_PREFIX = b"\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"


class AgentSigner(Signer):
    """A key in ssh-agent. Each signature has its own connection, so threads can share it."""

    def __init__(self, public: PublicKey) -> None:
        self.public = public

    def sign(self, message: bytes) -> bytes:
        """Return the agent's signature of ``message``, or raise InputError."""
        with _identities() as identities:
            if self.public not in identities:
                raise _not_held(self.public)
            # The signature ends the answer, after the algorithm's name (RFC 8709, section 6).
            signature = bytes(identities[self.public].sign_ssh_data(message))[-SIGNATURE_SIZE:]
        if not self.public.signed(message, signature):
            raise InputError(f"ssh-agent gave a wrong signature for key {self.id[:8]}; restart it")
        return signature


def agent_signer(public: PublicKey) -> AgentSigner:
    """Return the agent's signer for this key, or raise InputError."""
    with _identities() as identities:
        if public not in identities:
            raise _not_held(public)
    return AgentSigner(public)


def agent_signers() -> dict[str, AgentSigner]:
    """Return the agent's Ed25519 keys by id. There are none if no agent answers."""
    try:
        with _identities() as identities:
            return {public.id: AgentSigner(public) for public in identities}
    except InputError:
        return {}


@contextmanager
def _identities() -> Generator[dict[PublicKey, "AgentKey"]]:
    if not os.environ.get(SOCKET):
        yield {}
        return
    from paramiko import Agent, SSHException

    try:
        with closing(Agent()) as agent:
            yield {
                PublicKey(each.blob.removeprefix(_KEY_PREFIX)): each
                for each in agent.get_keys()
                if each.blob.startswith(_KEY_PREFIX)
            }
    except (SSHException, OSError, ValueError) as error:
        raise InputError(
            f"ssh-agent refused or failed ({error}). Unlock it, or confirm the key's use, and try "
            "again"
        ) from None


def _not_held(public: PublicKey) -> InputError:
    cause = "ssh-agent does not hold it, is locked or has stopped"
    if not os.environ.get(SOCKET):
        cause = f"{SOCKET} names no ssh-agent"
    return InputError(
        f"key {public.id[:8]} cannot sign: its private key is not at hand, and {cause}. "
        "Load it with ssh-add, or name its private key file"
    )
