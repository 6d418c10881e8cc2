"""Granting, rotating and revoking the keys of a ledger."""

from collections.abc import Sequence
from dataclasses import replace

from ..domain.common.redaction import redact
from ..ledger.aggregate import ROLES, Event, Fact
from ..ledger.errors import InputError
from ..ledger.keys import STREAM, Grant, KeyGranted, KeyRevoked, Keys
from ..ledger.signing import PublicKey, Signer
from ..ledger.writer import Draft, Writer
from ..projections.subjects import resolve
from .home import Home

_SHORTEST_ID = 6


def find_key(keys: Keys, typed: str) -> Grant:
    """Find a key by its id, the start of that, its public key, or a role that only it has."""
    if typed in ROLES:
        valid = [g for g in keys.grants.values() if g.role == typed and g.revoked_at is None]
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


def granting(key: PublicKey, role: str, holder: str) -> Draft:
    return Draft(STREAM, KeyGranted(public_key=str(key), role=role, holder=holder))


def revoking(grant: Grant, reason: str, suspect_from: int | None, size: int) -> Draft:
    if suspect_from is not None and suspect_from > size:
        raise InputError(
            f"--suspect-from {suspect_from} lies past the end, so it would mark nothing; "
            f"give an index up to {size - 1}, from: evalledger log --key {grant.key.id[:8]}"
        )
    return Draft(STREAM, KeyRevoked(key=grant.key.id, reason=reason, suspect_from=suspect_from))


def doubted(keys: Keys, grant: Grant, suspect_from: int | None) -> list[Grant]:
    """Return the other valid keys that are suspect once ``grant`` is revoked so."""
    after = Keys({**keys.grants, grant.key.id: replace(grant, suspect_from=suspect_from)})
    suspects = (keys.grants[key_id] for key_id in after.suspects() if key_id != grant.key.id)
    return [each for each in suspects if each.revoked_at is None]


def doubt_advice(suspects: Sequence[Grant]) -> list[str]:
    listed = ", ".join(f"{each.key.id[:8]} ({each.role}, {each.holder})" for each in suspects)
    advice = f"A suspect key granted these, which can still sign: {listed}. Revoke or rotate each."
    return [advice] if suspects else []


def sound_admin(keys: Keys, home: Home, suspects: Sequence[Grant] = ()) -> Signer | None:
    """Return an admin key at hand that is in no doubt, since doubt passes to what a key grants."""
    doubt = {*keys.suspects(), *(each.key.id for each in suspects)}
    admins = (g for g in keys.grants.values() if g.role == "admin" and g.revoked_at is None)
    return home.signer([each for each in admins if each.key.id not in doubt])


def record(writer: Writer, admin: Signer, *drafts: Draft) -> tuple[list[Event[Fact]], bool]:
    """Record all or none of the drafts. Also say whether a log key was at hand to seal them."""
    events = writer.decide(lambda _: [replace(each, signer=admin) for each in drafts])
    return events, writer.seal_if_possible() is not None


def unsealed_advice(sealed: bool) -> list[str]:
    return [] if sealed else ["It is not sealed yet. Whoever has the log key: evalledger seal"]
