"""A C2SP trust policy: whose cosignatures count, and how many are enough.

    log <vkey> [url]
    witness <label> <vkey> [url]
    group <label> all|any|<k> <label>...
    quorum <label>|none

Labels are defined before use, and a line that begins with ``#`` is a comment.
"""

from collections.abc import Collection
from dataclasses import dataclass

from ..errors import InputError
from ..format.encoding import from_decimal
from ..format.note import ED25519, NoteError, Verifier
from .cosignature import COSIGNATURE
from .mldsa import mldsa_verifier

_NO_QUORUM = "none"
_FORMS = (
    "write 'log KEY', 'witness LABEL KEY [URL]', 'group LABEL all|any|NUMBER LABEL...' "
    "or 'quorum LABEL'"
)


@dataclass(frozen=True)
class Witness:
    """A ``witness`` line: a label, a public key, and where to ask for cosignatures."""

    label: str
    verifier: Verifier
    url: str | None = None


@dataclass(frozen=True)
class Group:
    """A ``group`` line. It is met when at least ``threshold`` of its members are."""

    label: str
    threshold: int
    members: tuple[str, ...]


@dataclass(frozen=True)
class WitnessPolicy:
    """A parsed policy. ``quorum`` is the label of the witness or group that must be met."""

    logs: tuple[Verifier, ...]
    witnesses: tuple[Witness, ...]
    groups: tuple[Group, ...]
    quorum: str

    @classmethod
    def parse(cls, data: bytes, place: str) -> "WitnessPolicy":
        """Read a policy file.

        Raises:
            InputError: Names ``place`` and the line that is wrong.
        """
        parser = _PolicyParser()
        for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
            if not line.strip() or line.lstrip().startswith(b"#"):
                continue
            try:
                parser.add([word.decode() for word in line.split()])
            except UnicodeDecodeError:
                raise InputError(f"{place}, line {number}: not UTF-8; save it as UTF-8") from None
            except (ValueError, NoteError) as error:
                raise InputError(f"{place}, line {number}: {error}") from None
        if parser.quorum is None:
            raise InputError(f"{place}: the policy has no quorum; end it with 'quorum LABEL'")
        return cls(tuple(parser.logs), tuple(parser.witnesses), tuple(parser.groups), parser.quorum)

    def met_by(self, cosigners: Collection[Verifier]) -> bool:
        """Say whether cosignatures by ``cosigners``, already checked, make up the quorum."""
        met = {_NO_QUORUM} | {each.label for each in self.witnesses if each.verifier in cosigners}
        for group in self.groups:
            if len(met.intersection(group.members)) >= group.threshold:
                met.add(group.label)
        return self.quorum in met


def parse_verifier(vkey: str, key_type: int) -> Verifier:
    """Read the vkey of a log (type 0x01) or of a witness (0x04), or raise NoteError."""
    verifier = Verifier.parse(vkey)
    if verifier.type != key_type:
        owner = "log" if key_type == ED25519 else "witness"
        raise NoteError(
            f"the key of {verifier.name} has type {verifier.type}; a {owner} key has {key_type}"
        )
    if verifier.key.weak:
        raise NoteError(f"the key of {verifier.name} is weak: anyone could sign for it")
    return verifier


class _PolicyParser:
    """The lines read so far. Each method raises ValueError or NoteError."""

    def __init__(self) -> None:
        self.logs: list[Verifier] = []
        self.witnesses: list[Witness] = []
        self.groups: list[Group] = []
        self.quorum: str | None = None
        self._labels: set[str] = set()
        self._members: set[str] = set()

    def add(self, words: list[str]) -> None:
        match words:
            case ["log", vkey, *url] if len(url) < 2:
                self.logs.append(_new_key(vkey, ED25519, self.logs))
            case ["witness", label, vkey, *url] if len(url) < 2:
                key = _new_key(vkey, COSIGNATURE, [each.verifier for each in self.witnesses])
                self.witnesses.append(Witness(self._define(label), key, *url))
            case ["group", label, threshold, *members] if members:
                for member in members:
                    self._add_member(member)
                needed = _threshold(threshold, len(members))
                self.groups.append(Group(self._define(label), needed, tuple(members)))
            case ["quorum", label]:
                if self.quorum is not None:
                    raise ValueError("a second quorum; keep one")
                self.quorum = label if label == _NO_QUORUM else self._known(label)
            case _:
                raise ValueError(f"not a line of a policy; {_FORMS}")

    def _define(self, label: str) -> str:
        if label in self._labels or label == _NO_QUORUM:
            raise ValueError(f"the label {label!r} is taken; choose another")
        self._labels.add(label)
        return label

    def _known(self, label: str) -> str:
        if label not in self._labels:
            raise ValueError(f"no witness or group {label!r} is defined above this line")
        return label

    def _add_member(self, label: str) -> None:
        if self._known(label) in self._members:
            raise ValueError(f"{label!r} is already a member of a group, and would count twice")
        self._members.add(label)


def _new_key(vkey: str, key_type: int, others: list[Verifier]) -> Verifier:
    # A policy may serve other logs too, so a log's key may be ML-DSA, though ours never is.
    verifier = mldsa_verifier(vkey) or parse_verifier(vkey, key_type)
    # A cosignature does not cover the witness's name, so one key under two names is one party.
    if any(other.key == verifier.key for other in others):
        raise ValueError(f"the public key of {verifier.name} is listed twice; keep one")
    return verifier


def _threshold(word: str, members: int) -> int:
    try:
        needed = {"any": 1, "all": members}.get(word) or from_decimal(word.encode())
    except ValueError:
        needed = 0
    if not 1 <= needed <= members:
        raise ValueError(f"the threshold {word!r} should be all, any, or from 1 to {members}")
    return needed
