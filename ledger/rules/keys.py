"""The ``keys`` stream: who may sign what, by index and never by clock."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Protocol

from pydantic import AfterValidator

from ..findings import Finding, Rulebook, Scope, Weight
from ..format.free_text import Message, Verbatim
from ..format.model import Count, Sha256
from ..format.names import KeyId
from ..format.signing import PublicKey
from .aggregate import ROLES, Aggregate, Context, Event, Fact

STREAM = "keys"

RULES = Rulebook("Keys", scope=Scope.LEDGER | Scope.VERIFY)
OPENED = RULES.add("keys.opened", "Event 0, and no other, is `ledger.opened`.")
ONCE = RULES.add("keys.granted_once", "A key is granted once, in one role.")
STRONG = RULES.add("keys.weak", "A granted key is a point of full order, which not anyone can use.")
KNOWN_ROLE = RULES.add(
    "keys.unknown_role", "A granted role is one that this version knows.", Weight.INCONCLUSIVE
)
REVOCABLE = RULES.add("keys.revocable", "A revocation names a key that is valid at that point.")
LAST = RULES.add("keys.last", "The last admin key and the last log key are not revoked.")
SUSPECT = RULES.add(
    "keys.suspect",
    "Nothing was signed by a key, or by one that it granted, after it became suspect.",
    Weight.WARNS,
)


def _written_key(text: str) -> str:
    PublicKey.parse(text)
    return text


WrittenKey = Annotated[str, AfterValidator(_written_key), Verbatim]


class LedgerOpened(Fact):
    """Event 0, which names the first admin key and the first log key."""

    TYPE = "ledger.opened"
    ROLE = "admin"

    admin: WrittenKey
    """The public key, as ``ed25519:<base64 of 32 bytes>``, that signs this event."""
    log: WrittenKey
    """The public key that signs seals."""

    def summary(self) -> str:
        return "opened the ledger"


class KeyGranted(Fact):
    """An admin gives a public key one role, and says who holds it."""

    TYPE = "key.granted"
    ROLE = "admin"

    public_key: WrittenKey
    """It is written ``ed25519:<base64 of 32 bytes>``."""
    role: str
    holder: str
    """Who has the private key, in the admin's word."""

    def summary(self) -> str:
        key_id = PublicKey.parse(self.public_key).id
        return f"granted the {self.role} key {key_id[:8]} to {self.holder}"


class KeyRevoked(Fact):
    """An admin ends a key's role. It may have been misused since ``suspect_from``."""

    TYPE = "key.revoked"
    ROLE = "admin"

    key: Sha256
    """The key's id."""
    reason: Message
    suspect_from: Count | None
    """The index from which its signatures are in doubt, if any are."""

    def summary(self) -> str:
        return f"revoked the key {self.key[:8]}: {self.reason}"


KeyFact = LedgerOpened | KeyGranted | KeyRevoked


@dataclass(frozen=True)
class Grant:
    """One key, its role, and the indexes between which it may sign."""

    key: PublicKey
    role: str
    holder: str | None
    """The admin's word for who has the key. Event 0 names none."""
    granted_at: int
    granted_by: KeyId
    revoked_at: int | None = None
    suspect_from: int | None = None

    def valid_at(self, index: int) -> bool:
        """Say whether it may sign the event at ``index``, or a seal of that size."""
        return self.granted_at < index and (self.revoked_at is None or index <= self.revoked_at)


@dataclass(frozen=True)
class Keys:
    """The state of the ``keys`` stream: every grant, by key id."""

    grants: Mapping[str, Grant] = field(default_factory=dict[str, Grant])

    def valid(self, role: str, index: int) -> list[Grant]:
        """Return the keys of a role that may sign at ``index``, oldest first."""
        return [each for each in self.grants.values() if each.role == role and each.valid_at(index)]

    def suspects(self) -> dict[str, int]:
        """Return, for each suspect key, the index from which its signatures are in doubt."""
        suspect_from: dict[str, int] = {}
        for key_id, grant in self.grants.items():
            granter = suspect_from.get(grant.granted_by)
            if granter is not None and grant.granted_at >= granter and grant.granted_at > 0:
                suspect_from[key_id] = grant.granted_at
            if grant.suspect_from is not None:
                suspect_from[key_id] = min(
                    grant.suspect_from, suspect_from.get(key_id, grant.suspect_from)
                )
        return suspect_from


class Keyed(Protocol):
    """Evidence whose keys are known: an audited ledger, or a verified receipt."""

    @property
    def keys(self) -> Keys: ...


def admit(event: Event[KeyFact], keys: Keys, _: Context | None = None) -> Iterator[Finding]:
    """Name the rules that an opening, a grant or a revocation breaks."""
    fact = event.fact
    if isinstance(fact, LedgerOpened) and event.index > 0:
        yield OPENED.broken("the ledger is opened a second time")
    elif isinstance(fact, KeyRevoked):
        yield from _admit_revocation(fact, keys, event.index)
    else:
        known = set(keys.grants)
        for grant in _grants(event):
            if grant.key.id in known:
                yield ONCE.broken(f"key {grant.key.id[:8]} was granted before; make a new key")
            if grant.key.weak:
                yield STRONG.broken(f"key {grant.key.id[:8]} is not a sound Ed25519 key")
            if grant.role not in ROLES:
                yield KNOWN_ROLE.broken(f"the role {grant.role} is none of {', '.join(ROLES)}")
            known.add(grant.key.id)


def _admit_revocation(fact: KeyRevoked, keys: Keys, index: int) -> Iterator[Finding]:
    grant = keys.grants.get(fact.key)
    if grant is None:
        yield REVOCABLE.broken(f"key {fact.key[:8]} was never granted")
    elif grant.revoked_at is not None:
        yield REVOCABLE.broken(f"key {fact.key[:8]} was revoked at event {grant.revoked_at}")
    elif grant.role in ("admin", "log") and len(keys.valid(grant.role, index)) == 1:
        yield LAST.broken(f"key {fact.key[:8]} is the last {grant.role} key; grant another first")


def evolve(keys: Keys, event: Event[KeyFact]) -> Keys:
    """Apply a grant or a revocation. The first of each counts for a key."""
    grants = dict(keys.grants)
    for grant in _grants(event):
        grants.setdefault(grant.key.id, grant)
    if isinstance(event.fact, KeyRevoked):
        revoked = grants.get(event.fact.key)
        if revoked is not None and revoked.revoked_at is None:
            grants[event.fact.key] = replace(
                revoked, revoked_at=event.index, suspect_from=event.fact.suspect_from
            )
    return Keys(grants)


def _grants(event: Event[KeyFact]) -> list[Grant]:
    fact = event.fact
    if isinstance(fact, KeyGranted):
        entries = [(fact.public_key, fact.role, fact.holder)]
    elif isinstance(fact, LedgerOpened) and event.index == 0:
        entries = [(fact.admin, "admin", None), (fact.log, "log", None)]
    else:
        return []
    return [
        Grant(PublicKey.parse(key), role, holder, event.index, event.key)
        for key, role, holder in entries
    ]


KEYS = Aggregate(
    "keys", STREAM, (LedgerOpened, KeyGranted, KeyRevoked), Keys(), admit, evolve, RULES
)
