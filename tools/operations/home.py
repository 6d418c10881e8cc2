"""The user's own folders. No ledger holds any of this.

keys/<key id>.pem        private keys, PKCS#8, mode 0600
trusted/<fingerprint>    the ledgers that this user opened or chose to trust
seals/<fingerprint>      the newest seal of each ledger that this user wrote to
lost/<fingerprint>/      its seals that this user recorded as lost
places/<fingerprint>     where this user last wrote to it
cache/                   whatever can be rebuilt
cache.secret             random bytes that tell this user's cache from any other
"""

import os
import re
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...ledger.errors import InputError, StorageError
from ...ledger.format.note import MAX_NOTE, NoteError
from ...ledger.format.seal import Seal
from ...ledger.format.signing import Signer
from ...ledger.rules.keys import Grant
from ...ledger.store.files import read_file, write_file
from .keyfiles import load_key, read_named_key, save_key
from .ssh_agent import AgentSigner, agent_signer, agent_signers

if TYPE_CHECKING:
    from ...ledger.store.source import Place


class Home:
    """The user's keys, trusted ledgers and remembered seals. The writer gets its keys here."""

    def __init__(self, folder: Path | None = None) -> None:
        named = folder or os.environ.get("EVALLEDGER_HOME")
        if named:
            self.folder = Path(named).expanduser().absolute()
            self.cache = self.folder / "cache"
        else:
            from platformdirs import user_cache_path, user_data_path

            self.folder = user_data_path("evalledger", appauthor=False)
            self.cache = user_cache_path("evalledger", appauthor=False)
        self._signers: dict[str, Signer] = {}

    def key_path(self, key_id: str) -> Path:
        """Return the file in which the private key with this id is kept."""
        return self.folder / "keys" / f"{key_id}.pem"

    def new_key(self) -> Signer:
        """Generate a private key, and save it."""
        return self.keep(Signer.generate())

    def keep(self, signer: Signer, passphrase: bytes | None = None) -> Signer:
        """Save a private key, encrypted if there is a passphrase, and return it."""
        save_key(self.key_path(signer.id), signer, passphrase)
        self._signers[signer.id] = signer
        return signer

    def signer(self, grants: Sequence[Grant]) -> Signer | None:
        """Return the newest of these keys that this user keeps here, or else has in ssh-agent."""
        key_ids = [grant.key.id for grant in reversed(grants)]
        for key_id in key_ids:
            if signer := self._kept(key_id):
                return signer
        return next((self.in_agent[each] for each in key_ids if each in self.in_agent), None)

    def named_signer(self, typed: str) -> Signer:
        """Return the key that ``--key`` names, or raise InputError.

        A public key is looked for here, and then in ssh-agent. Nothing is saved.
        """
        key = read_named_key(typed)
        if not isinstance(key, Signer):
            key = self._kept(key.id) or agent_signer(key)
        self._signers[key.id] = key
        return key

    @cached_property
    def in_agent(self) -> dict[str, AgentSigner]:
        """The Ed25519 keys in the user's ssh-agent, by id."""
        return agent_signers()

    def _kept(self, key_id: str) -> Signer | None:
        if key_id not in self._signers and (path := self.key_path(key_id)).exists():
            signer = load_key(path)
            if signer.id != key_id:
                raise InputError(f"{path} holds another key than its name says; restore it")
            self._signers[key_id] = signer
        return self._signers.get(key_id)

    def trusted(self) -> set[str]:
        """Return the fingerprints of the ledgers that this user trusts."""
        return {path.name for path in (self.folder / "trusted").glob("[0-9a-f]*")}

    def trust_path(self, fingerprint: str) -> Path:
        """Return the file whose presence marks a ledger as trusted."""
        return self.folder / "trusted" / fingerprint

    def trust(self, fingerprint: str, label: str) -> None:
        """Mark a ledger as trusted. ``label`` helps a person to recognise it."""
        write_file(self.trust_path(fingerprint), f"{label}\n".encode(errors="replace"))

    def seal_path(self, fingerprint: str) -> Path:
        """Return the file in which a ledger's remembered seal is kept."""
        return self.folder / "seals" / fingerprint

    def remembered(self, fingerprint: str) -> Seal | None:
        """Return the newest seal that this user kept of a ledger, or None."""
        path = self.seal_path(fingerprint)
        return read_seal(path) if path.exists() else None

    def remember(self, fingerprint: str, seal: Seal) -> None:
        """Keep ``seal``, unless another process has kept a newer one."""
        with self._changing_seal(fingerprint) as path:
            kept = self.remembered(fingerprint)
            if kept is None or kept.size < seal.size:
                write_file(path, bytes(seal))

    def lost_seals(self, fingerprint: str) -> list[Seal]:
        """Return the seals of a ledger that this user has given up."""
        paths = sorted((self.folder / "lost" / fingerprint).glob("[0-9]*.seal"))
        return [read_seal(path) for path in paths]

    def give_up(self, fingerprint: str, lost: Seal) -> None:
        """Set aside a seal whose loss the ledger records. That record may be lost in its turn."""
        name = f"{lost.size}-{lost.root.hex()[:16]}.seal"
        write_file(self.folder / "lost" / fingerprint / name, bytes(lost))
        with self._changing_seal(fingerprint) as path:
            if self.remembered(fingerprint) == lost:
                path.unlink()

    def claim_place(self, fingerprint: str, place: "Place") -> None:
        """Note that a ledger is in this place, or raise EvidenceError if that is a stray copy."""
        from .places import Places

        places = Places(self.folder)
        places.refuse_a_stray_copy(fingerprint, place, self.remembered(fingerprint))
        places.record(fingerprint, place)

    @contextmanager
    def _changing_seal(self, fingerprint: str) -> Generator[Path]:
        from filelock import FileLock

        path = self.seal_path(fingerprint)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.parent / ".lock"):
                yield path
        except OSError as error:
            raise StorageError(
                f"cannot remember the seal in {path.parent}: {error.strerror}. "
                "Check the permissions and the free space, then run: evalledger seal"
            ) from None


def parse_fingerprint(text: str) -> str:
    """Return a typed fingerprint in lower case, or raise InputError."""
    fingerprint = "".join(text.split()).lower()
    if not re.fullmatch("[0-9a-f]{64}", fingerprint):
        raise InputError(f"{text!r} is not a fingerprint; give all of its 64 hex digits")
    return fingerprint


def read_seal(path: Path) -> Seal:
    """Read a seal that the user kept, or raise InputError."""
    try:
        return Seal.parse(read_file(path, MAX_NOTE))
    except NoteError as error:
        raise InputError(f"{path} is not a seal: {error}. Restore it, or get it again") from None
