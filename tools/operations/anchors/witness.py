"""A C2SP witness: it cosigns a seal only if that extends the last one it cosigned.

Its state is one SQLite file. The comparison and the update are one transaction, which is on
disk before a cosignature leaves, so neither a race nor a crash can make it vouch for a fork.
"""

import sqlite3
import time
from collections.abc import Generator
from contextlib import closing, contextmanager
from hashlib import sha256
from http import HTTPStatus
from pathlib import Path

from ....ledger.anchors.consistency import ConsistencyProof, ProofFormatError
from ....ledger.anchors.cosignature import COSIGNATURE, cosign
from ....ledger.errors import InputError, StorageError
from ....ledger.format.merkle import EMPTY_ROOT, ProofError
from ....ledger.format.note import NoteError, SignedNote, Verifier
from ....ledger.format.seal import Seal
from ....ledger.format.signing import Signer
from ....ledger.store.sqlite_reader import sqlite_uri
from .transport import HttpAnswer

_SCHEMA = (
    "CREATE TABLE witness (vkey TEXT NOT NULL)",
    "CREATE TABLE log_keys (vkey TEXT PRIMARY KEY, origin TEXT NOT NULL)",
    "CREATE TABLE seals (origin_hash TEXT PRIMARY KEY, seal BLOB NOT NULL)",
)


class WitnessService:
    """The protocol without HTTP. Any number of threads and processes may share one file."""

    def __init__(self, path: Path, signer: Signer) -> None:
        """Open the witness's database. A lost one is never replaced by an empty one."""
        self._path = path
        self._signer = signer
        with _transaction(path) as db:
            self.verifier = Verifier.parse(db.execute("SELECT vkey FROM witness").fetchone()[0])
        if self.verifier.key != signer.public:
            raise InputError(f"{path} belongs to a witness with another key; restore that key")

    @classmethod
    def create(cls, path: Path, name: str, signer: Signer) -> "WitnessService":
        """Create the database of a new witness with this name and key."""
        vkey = str(Verifier(name, signer.public, COSIGNATURE))
        with _transaction(path, "rwc") as db:
            for statement in _SCHEMA:
                db.execute(statement)
            db.execute("INSERT INTO witness VALUES (?)", (vkey,))
        return cls(path, signer)

    def add_log(self, log: Verifier) -> None:
        """Start accepting seals that this log key signs."""
        with _transaction(self._path) as db:
            db.execute("INSERT OR IGNORE INTO log_keys VALUES (?, ?)", (str(log), log.name))

    def remove_log(self, log: Verifier) -> None:
        """Stop accepting a key. The origin's last seal stays, and binds any later key."""
        with _transaction(self._path) as db:
            if not db.execute("DELETE FROM log_keys WHERE vkey = ?", (str(log),)).rowcount:
                raise InputError(f"{log} was not added; 'witness show' lists the keys that were")

    def logs(self) -> dict[Verifier, int]:
        """Return each accepted log key, with the size last cosigned for its origin."""
        with _transaction(self._path) as db:
            rows = db.execute("SELECT vkey, origin FROM log_keys ORDER BY vkey").fetchall()
            return {Verifier.parse(vkey): _head(db, origin)[0] for vkey, origin in rows}

    def newest(self, origin_hash: str) -> bytes | None:
        """Return the newest cosigned seal of the origin with this hex SHA-256, or None."""
        with _transaction(self._path) as db:
            return _stored(db, origin_hash)

    def add_checkpoint(self, body: bytes) -> HttpAnswer:
        """Answer one request of the protocol.

        Raises:
            StorageError: The seal could not be stored, and so was not cosigned.
        """
        try:
            proof = ConsistencyProof.parse(body)
        except ProofFormatError as error:
            return refusal(HTTPStatus.BAD_REQUEST, str(error))
        except NoteError as error:  # A seal that cannot be read bears no valid signature.
            return refusal(HTTPStatus.FORBIDDEN, str(error))
        with _transaction(self._path) as db:
            return self._advance(db, proof)

    def _advance(self, db: sqlite3.Connection, proof: ConsistencyProof) -> HttpAnswer:
        seal = proof.seal
        rows = db.execute("SELECT vkey FROM log_keys WHERE origin = ?", (seal.origin,)).fetchall()
        if not rows:
            return refusal(HTTPStatus.NOT_FOUND, "this origin is not known here")
        try:
            signers = seal.note.verify(Verifier.parse(vkey) for (vkey,) in rows)
        except NoteError as error:
            return refusal(HTTPStatus.FORBIDDEN, str(error))
        if proof.old_size > seal.size:
            return refusal(HTTPStatus.BAD_REQUEST, "the old size is above that of the seal")
        size, root = _head(db, seal.origin)
        if proof.old_size != size:
            return HttpAnswer(HTTPStatus.CONFLICT, b"%d\n" % size)
        try:
            proof.verify(size, root)
        except ProofError as error:
            return refusal(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        line = cosign(seal.note.text, self.verifier.name, self._signer, max(1, int(time.time())))
        # Lines that were not checked are not republished.
        checked = [next(each for each in seal.note.lines if each.claims(key)) for key in signers]
        kept = bytes(SignedNote(seal.note.text, (*checked, line)))
        db.execute("INSERT OR REPLACE INTO seals VALUES (?, ?)", (_hash(seal.origin), kept))
        return HttpAnswer(HTTPStatus.OK, bytes(line))


def refusal(status: HTTPStatus, reason: str) -> HttpAnswer:
    """Return an error response whose body is ``reason``."""
    return HttpAnswer(status, reason.encode() + b"\n")


def _hash(origin: str) -> str:
    return sha256(origin.encode()).hexdigest()


def _stored(db: sqlite3.Connection, origin_hash: str) -> bytes | None:
    row = db.execute("SELECT seal FROM seals WHERE origin_hash = ?", (origin_hash,)).fetchone()
    return row[0] if row else None


def _head(db: sqlite3.Connection, origin: str) -> tuple[int, bytes]:
    stored = _stored(db, _hash(origin))
    if stored is None:
        return 0, EMPTY_ROOT
    seal = Seal.parse(stored)
    return seal.size, seal.root


@contextmanager
def _transaction(path: Path, mode: str = "rw") -> Generator[sqlite3.Connection]:
    address = sqlite_uri(path.resolve(), f"mode={mode}")
    try:
        with closing(sqlite3.connect(address, timeout=30, isolation_level=None, uri=True)) as db:
            # EXTRA also syncs the removal of the journal, which is the moment of commit.
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.execute("COMMIT")
    except sqlite3.Error as error:
        raise StorageError(
            f"{path}: {error}. Fix that and try again. If the file is lost, set up a new witness "
            "with a new key: one that forgets could cosign a fork"
        ) from None
