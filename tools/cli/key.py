"""``evalledger key``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.format.attestation import public_pem
from ...ledger.format.signing import PublicKey, Signer
from ...ledger.rules.aggregate import ROLES
from ...ledger.rules.keys import Grant
from ...ledger.store.files import read_file
from ...projections.common.document import Table
from ...projections.common.resolver import resolve
from ..operations.home import Home
from ..operations.keyfiles import (
    MAX_KEY_FILE,
    ask_passphrase,
    read_named_key,
    read_public_key,
    unlock,
)
from ..operations.keys import (
    Revocation,
    admin_key,
    granting,
    record,
    revoking,
    stated,
    unsealed_advice,
)
from ..operations.ledgers import user_name, writing
from ..operations.locations import locate
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish
from .reading import audited_ledger, caution

app = typer.Typer(
    help="Make, grant, list, rotate and revoke keys.\n\nExample: evalledger key list",
    rich_markup_mode=None,
)

_Key = Annotated[
    str, typer.Argument(help="A key id or its start, or a role that only one valid key has.")
]
_Holder = Annotated[str | None, typer.Option(metavar="NAME", help="Who has the private key.")]
_Locked = Annotated[
    bool, typer.Option("--passphrase", help="Encrypt the new key; asks, or $EVALLEDGER_PASSPHRASE.")
]
_SuspectFrom = Annotated[
    int | None,
    typer.Option(min=0, metavar="INDEX", help="Put in doubt what the key signed from here on."),
]
_PUBLIC_HELP = "ed25519:<base64>, an ssh-ed25519 line, or a file with one. By default, a new key."


@app.command()
def new(passphrase: _Locked = False, as_json: JsonOption = False) -> None:
    """Make a private key, and print the public key to send to a ledger's admin.

    Example: evalledger key new --passphrase
    """
    home = Home()
    _kept(_generate(home, passphrase), home, as_json)


@app.command()
def add(
    file: Annotated[str, typer.Argument(help="An OpenSSH or PEM key; - for standard input.")],
    as_json: JsonOption = False,
) -> None:
    """Take in an Ed25519 private key that you have. It keeps its passphrase.

    Example: evalledger key add ~/.ssh/id_ed25519
    """
    if file == "-":
        signer, passphrase = unlock(sys.stdin.buffer.read(MAX_KEY_FILE), "standard input")
    else:
        signer, passphrase = unlock(read_file(Path(file).expanduser(), MAX_KEY_FILE), file)
    home = Home()
    if not home.key_path(signer.id).exists():
        home.keep(signer, passphrase)
    _kept(signer.public, home, as_json)


@app.command()
def public(
    file: Annotated[str, typer.Argument(help="A private key, or a public one in any form.")],
    pem: Annotated[bool, typer.Option("--pem", help="In the PEM form that cosign reads.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Print the public key of a private key file.

    Example: evalledger key public ~/.ssh/id_ed25519
    """
    named = read_named_key(file)
    key = named.public if isinstance(named, Signer) else named
    data = {"key": key.id, "public_key": str(key), "pem": public_pem(key)}
    finish(data, public_pem(key).splitlines() if pem else [str(key)], as_json=as_json)


@app.command()
def grant(
    role: Annotated[str, typer.Argument(help=f"One of {', '.join(ROLES)}.")],
    public_key: Annotated[str | None, typer.Argument(help=_PUBLIC_HELP)] = None,
    holder: _Holder = None,
    passphrase: _Locked = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a key a role. This needs an admin key.

    Example: evalledger key grant approver reviewer.pub --holder compliance
    """
    if role not in ROLES:
        role = resolve(role.lower(), ROLES, "role", "evalledger key grant --help")
    given, home = _given(public_key, passphrase), Home()
    if given and holder is None:
        raise InputError("say who has that key with --holder; reports count the holders")
    holder = stated(user_name() if holder is None else holder, "--holder")
    with writing(locate(ledger), home) as writer:
        admin = admin_key(writer, home)  # Without one, no key is made.
        key = given or _generate(home, passphrase)
        (event,), sealed = record(writer, admin, granting(key, role, holder))
    lines = [f"Granted the {role} role to key {key.id[:8]} of {holder}, at event {event.index}."]
    if not given:
        lines.append(f"Its private key is {home.key_path(key.id)}; back it up.")
    data = {**_key_json(key, home), "role": role, "holder": holder, "index": event.index}
    finish({**data, "sealed": sealed}, lines + unsealed_advice(sealed), as_json=as_json)


@app.command("list")
def list_keys(
    trust: TrustOption = None, ledger: LedgerOption = None, as_json: JsonOption = False
) -> None:
    """List every key that the ledger has granted, and which of them you hold.

    Example: evalledger key list
    """
    home = Home()
    with audited_ledger(ledger, trust) as audited:
        grants, suspects = list(audited.keys.grants.values()), audited.keys.suspects()
        verdict = caution(audited)
    data = [
        {
            **_key_json(each.key, home),
            "role": each.role,
            "holder": each.holder,
            "granted_at": each.granted_at,
            "revoked_at": each.revoked_at,
            "suspect_from": suspects.get(each.key.id),
        }
        for each in grants
    ]
    rows = [
        (
            each.key.id[:8],
            each.role,
            each.holder or "(opened the ledger)",
            _status(each, suspects.get(each.key.id)),
            _held(each.key, home),
        )
        for each in grants
    ]
    table = Table(("Key", "Role", "Holder", "Status", "Held here"), rows)
    finish(data, [table], as_json=as_json, verdict=verdict)


@app.command()
def rotate(
    key: _Key,
    to: Annotated[str | None, typer.Option(metavar="PUBLIC_KEY", help=_PUBLIC_HELP)] = None,
    holder: _Holder = None,
    reason: Annotated[str, typer.Option(help="Why; it is signed.")] = "rotated",
    suspect_from: _SuspectFrom = None,
    passphrase: _Locked = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Grant a new key in a key's role and revoke the old one, in one step.

    Example: evalledger key rotate runner
    """
    given, home = _given(to, passphrase), Home()
    with writing(locate(ledger), home) as writer:
        revocation = revoking(writer, home, key, reason, suspect_from)
        if not revocation.clears:
            raise InputError(
                "a key that a suspect admin key grants is suspect too. Have an admin whose key is "
                "older than the leak rotate it. If there is none, rotate it without "
                "--suspect-from and say from which event it leaked in --reason; then revoke each "
                "key that you did not grant, with --suspect-from"
            )
        old = revocation.old
        holder = stated(holder or old.holder or user_name(), "--holder")
        fresh = given or _generate(home, passphrase)
        drafts = granting(fresh, old.role, holder), revocation.draft
        (event, _), sealed = record(writer, revocation.admin, *drafts)
    lines = [
        f"Replaced the {old.role} key {old.key.id[:8]} by {fresh.id[:8]}, at event {event.index}."
    ]
    if not given:
        lines.append(f"Its private key is {home.key_path(fresh.id)}; back it up.")
    if old.role == "log":
        lines.append("Any witness needs the new log key, from: evalledger anchor show")
    data = {**_key_json(fresh, home), "role": old.role, "holder": holder, "index": event.index}
    _revoked(revocation, {**data, "revoked": old.key.id}, lines, sealed=sealed, as_json=as_json)


@app.command()
def revoke(
    key: _Key,
    reason: Annotated[str, typer.Option(help="Why; it is signed.")],
    suspect_from: _SuspectFrom = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """End a key's right to sign. What it signed before stands, unless you put it in doubt.

    Example: evalledger key revoke 9c1e04aa --reason "laptop stolen" --suspect-from 4100
    """
    home = Home()
    with writing(locate(ledger), home) as writer:
        revocation = revoking(writer, home, key, reason, suspect_from)
        (event,), sealed = record(writer, revocation.admin, revocation.draft)
    old = revocation.old
    lines = [f"Revoked the {old.role} key {old.key.id[:8]} at event {event.index}."]
    if suspect_from is not None:
        lines.append("See what that puts in doubt with: evalledger audit")
    data: dict[str, object] = {"key": old.key.id, "role": old.role, "index": event.index}
    _revoked(revocation, data, lines, sealed=sealed, as_json=as_json)


def _revoked(
    done: Revocation, data: dict[str, object], lines: list[str], *, sealed: bool, as_json: bool
) -> None:
    data |= {"sealed": sealed, "still_valid_suspects": [each.key.id for each in done.suspects]}
    finish(data, lines + done.advice() + unsealed_advice(sealed), as_json=as_json)


def _given(typed: str | None, passphrase: bool) -> PublicKey | None:
    if typed is not None and passphrase:
        raise InputError("--passphrase is for a new key; leave it or the public key out")
    return None if typed is None else read_public_key(typed)


def _generate(home: Home, locked: bool) -> PublicKey:
    passphrase = ask_passphrase("the new key", twice=True) if locked else None
    return home.keep(Signer.generate(), passphrase).public


def _held(key: PublicKey, home: Home) -> str:
    if home.key_path(key.id).exists():
        return "yes"
    return "in ssh-agent" if key.id in home.in_agent else "no"


def _key_json(key: PublicKey, home: Home) -> dict[str, object]:
    path = home.key_path(key.id)
    return {"key": key.id, "public_key": str(key), "path": str(path) if path.exists() else None}


def _kept(key: PublicKey, home: Home, as_json: bool) -> None:
    lines = [
        f"The private key is {home.key_path(key.id)}; back it up.",
        "A ledger's admin gives it a role with:",
        f"  evalledger key grant ROLE {key} --holder NAME",
    ]
    finish(_key_json(key, home), lines, as_json=as_json)


def _status(grant: Grant, suspect_from: int | None) -> str:
    status = f"valid since event {grant.granted_at}"
    if grant.revoked_at is not None:
        status = f"revoked at event {grant.revoked_at}"
    if suspect_from is not None:
        status += f", suspect from {suspect_from}"
    return status
