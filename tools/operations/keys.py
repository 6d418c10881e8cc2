"""Granting, rotating and revoking the keys of a ledger."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ...domain.common.redaction import redact
from ...ledger.errors import InputError
from ...ledger.format.signing import PublicKey, Signer
from ...ledger.rules.aggregate import ROLES, Event, Fact
from ...ledger.rules.keys import STREAM, Grant, KeyGranted, KeyRevoked, Keys
from ...ledger.write.writer import EventDraft, Writer
from ...projections.common.resolver import resolve
from .home import Home

_SHORTEST_ID = 6


def find_key(keys: Keys, typed: str) -> Grant:
    """Find a key by its id, the start of that, its public key, or a role that only it has."""
    if typed in ROLES:
        valid = [
            grant
            for grant in keys.grants.values()
            if grant.role == typed and grant.revoked_at is None
        ]
        if len(valid) != 1:
            raise InputError(
                f"{len(valid)} valid keys have the {typed} role; "
                "name one by its id, from: evalledger key list"
            )
        return valid[0]
    typed = next((i for i, grant in keys.grants.items() if str(grant.key) == typed), typed.lower())
    if len(typed) < _SHORTEST_ID:
        raise InputError(
            f"{typed!r} is no role, and too short for a key id; see: evalledger key list"
        )
    return keys.grants[resolve(typed, keys.grants, "key", "evalledger key list")]


def stated(text: str, option: str) -> str:
    """Prepare a reason or a name for signing, after which it can never be edited."""
    if not text.strip():
        raise InputError(f"{option} is empty or missing; it is signed for every reader, so give it")
    return redact(text.strip())


def granting(key: PublicKey, role: str, holder: str) -> EventDraft:
    """Return the draft of an event that grants ``role`` to a key."""
    return EventDraft(STREAM, KeyGranted(public_key=str(key), role=role, holder=holder))


@dataclass(frozen=True)
class Revocation:
    """A key's revocation, prepared but not yet recorded."""

    old: Grant
    draft: EventDraft
    suspects: Sequence[Grant]
    """The other keys that become suspect, and are still valid."""
    admin: Signer
    clears: bool
    """Whether a key that ``admin`` grants along with the revocation is free of this suspicion."""

    def advice(self) -> list[str]:
        """Return a line that names the other keys to revoke, if there are any."""
        listed = ", ".join(
            f"{grant.key.id[:8]} ({grant.role}, {grant.holder})" for grant in self.suspects
        )
        line = (
            f"A suspect key granted these, which can still sign: {listed}. Revoke or rotate each."
        )
        return [line] if listed else []


def revoking(
    writer: Writer, home: Home, typed: str, reason: str, suspect_from: int | None
) -> Revocation:
    """Prepare a key's revocation, or raise InputError."""
    with writer.view() as view:
        keys, size = view.keys, view.size
    old = find_key(keys, typed)
    if suspect_from is not None and suspect_from > size:
        raise InputError(
            f"--suspect-from {suspect_from} lies past the end, so it would mark nothing; "
            f"give an index up to {size - 1}, from: evalledger log --key {old.key.id[:8]}"
        )
    fact = KeyRevoked(key=old.key.id, reason=stated(reason, "--reason"), suspect_from=suspect_from)
    suspect_ids = Keys(
        {**keys.grants, old.key.id: replace(old, suspect_from=suspect_from)}
    ).suspects()
    suspects = [keys.grants[each] for each in suspect_ids if each != old.key.id]
    admin = admin_key(writer, home, suspect_ids)
    return Revocation(
        old,
        EventDraft(STREAM, fact),
        [each for each in suspects if each.revoked_at is None],
        admin,
        clears=old.role != "admin" or suspect_from is None or admin.id not in suspect_ids,
    )


def admin_key(writer: Writer, home: Home, suspect_ids: Collection[str] = ()) -> Signer:
    """Return an admin key, if possible one that is not suspect.

    A key that is granted by a suspect key becomes suspect too.
    """
    with writer.view() as view:
        admins, suspect_ids = (
            view.keys.valid("admin", view.size),
            {*suspect_ids, *view.keys.suspects()},
        )
    return home.signer(
        [grant for grant in admins if grant.key.id not in suspect_ids]
    ) or writer.signer("admin")


def record(writer: Writer, admin: Signer, *drafts: EventDraft) -> tuple[list[Event[Fact]], bool]:
    """Record all or none of the drafts. Also say whether a log key was at hand to seal them."""
    events = writer.decide(lambda _: [replace(each, signer=admin) for each in drafts])
    return events, writer.seal_if_possible() is not None


def unsealed_advice(sealed: bool) -> list[str]:
    """Return a line that says how to seal the ledger, unless it is sealed."""
    return [] if sealed else ["It is not sealed yet. Whoever has the log key: evalledger seal"]
