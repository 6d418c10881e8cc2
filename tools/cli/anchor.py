"""``evalledger anchor``."""

from pathlib import Path
from typing import Annotated

import typer

from ...ledger.anchors.check import HISTORY
from ...ledger.anchors.consistency import ConsistencyProof
from ...ledger.anchors.cosignature import cosigners
from ...ledger.anchors.policy import WitnessPolicy, parse_verifier
from ...ledger.audit.anchors import recorded_anchors
from ...ledger.errors import EvidenceError, InputError
from ...ledger.findings import verdict_of
from ...ledger.format.note import ED25519, MAX_NOTE, NoteError, Verifier
from ...ledger.rules.seals import check_extends
from ...ledger.store.files import read_file, write_output
from ...projections.common.document import Fields, finding_lines
from ..operations.anchors.anchoring import fetch_newest
from ..operations.anchors.settings import (
    AnchorSettings,
    load_settings,
    read_policy,
    save_settings,
    settings_path,
)
from ..operations.anchors.transport import check_address
from ..operations.home import Home, read_seal
from ..operations.ledgers import writing
from ..operations.locations import locate
from .options import JsonOption, LedgerOption, PolicyOption, TrustOption, TsaRootOption
from .output import finish
from .reading import audited_ledger, caution

app = typer.Typer(
    help="Have outside parties vouch for seals, and prove that one seal extends another.\n\n"
    "Example: evalledger anchor set --policy witnesses.txt",
    rich_markup_mode=None,
)

_OldSeal = Annotated[Path, typer.Argument(metavar="OLD_SEAL", help="A seal that was kept.")]
_Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]


@app.command("set")
def set_anchors(
    policy: PolicyOption = None,
    tsa: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="An RFC 3161 timestamp authority.")
    ] = None,
    tsa_root: TsaRootOption = None,
    required: Annotated[
        bool, typer.Option("--required", help="Run no cell until its plan is anchored.")
    ] = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose who anchors this ledger, in place of any earlier choice. Contacts nobody yet.

    Example: evalledger anchor set --tsa https://tsa.example.org --tsa-root root.pem
    """
    settings = AnchorSettings.gather(policy, tsa or (), tsa_root or (), required=required)
    home = Home()
    with writing(locate(ledger), home) as writer:
        save_settings(home, writer.fingerprint, settings)
    addresses = _addresses(settings)
    lines = [
        f"Seals will be shown to {', '.join(addresses)}.",
        "`run` anchors each plan. Anchor what is recorded so far with: evalledger seal --anchor",
    ]
    finish({"addresses": addresses}, lines, as_json=as_json)


@app.command()
def clear(ledger: LedgerOption = None, as_json: JsonOption = False) -> None:
    """Stop anchoring this ledger. The anchors that are recorded stay.

    Example: evalledger anchor clear
    """
    home = Home()
    with writing(locate(ledger), home) as writer:
        settings_path(home, writer.fingerprint).unlink(missing_ok=True)
    finish({"addresses": []}, ["Seals will be shown to nobody."], as_json=as_json)


@app.command()
def show(
    trust: TrustOption = None, ledger: LedgerOption = None, as_json: JsonOption = False
) -> None:
    """Give the log keys that a witness needs, who anchors this ledger, and what is recorded.

    Example: evalledger anchor show
    """
    with audited_ledger(ledger, trust) as audited:
        origin, verdict = audited.replay.origin or "", caution(audited)
        keys = [str(Verifier(origin, g.key)) for g in audited.keys.valid("log", audited.count)]
        recorded = [{"index": e.index, "size": e.fact.size} for e in recorded_anchors(audited)]
    addresses = _addresses(load_settings(Home(), audited.fingerprint or ""))
    newest = f"; the newest is of {recorded[-1]['size']:,} events" if recorded else ""
    fields = [
        ("Origin", origin),
        *(("Log key", key) for key in keys),
        ("Seals are shown to", ", ".join(addresses) or "nobody; see: evalledger anchor set --help"),
        ("Anchors recorded", f"{len(recorded):,}{newest}"),
    ]
    data = {"origin": origin, "log_keys": keys, "addresses": addresses, "recorded": recorded}
    finish(data, [Fields(fields)], as_json=as_json, verdict=verdict)


@app.command()
def fetch(
    origin: Annotated[str, typer.Argument(metavar="ORIGIN", help="The ledger's name.")],
    policy: Annotated[Path, typer.Option(metavar="FILE", help="The witnesses to ask.")],
    output: _Output,
    monitor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL=URL", help="Where a witness publishes seals, if not at its own address."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Ask witnesses for the newest seal that they have published. Needs no ledger.

    Example: evalledger anchor fetch evals.example.org/2027 --policy witnesses.txt -o newest.seal
    """
    trusted = read_policy(policy)
    seal, findings = fetch_newest(trusted, origin, _monitors(monitor or [], trusted))
    verdict, lines = verdict_of(findings), ["Nothing was written."]
    cosigned = None
    if seal is not None:
        write_output(output, bytes(seal))
        cosigned = max(cosigners(seal.note, (w.verifier for w in trusted.witnesses)).values())
        lines = [
            f"Wrote a seal of {seal.size:,} events to {output}. "
            f"Check a copy against it with: evalledger audit --since {output}",
            f"It was cosigned at {cosigned:%Y-%m-%d %H:%M:%S} UTC. A witness may publish a seal "
            "up to an hour after it has cosigned it, so a newer one may exist.",
        ]
    data = {
        "verdict": verdict,
        "size": seal.size if seal else None,
        "root": seal.root.hex() if seal else None,
        "cosigned_at": f"{cosigned:%Y-%m-%dT%H:%M:%SZ}" if cosigned else None,
        "findings": [each.as_json() for each in findings],
    }
    finish(data, [*finding_lines(findings), *lines], as_json=as_json, verdict=verdict)


@app.command()
def prove(
    old_seal: _OldSeal,
    output: _Output,
    new_seal: Annotated[
        Path | None, typer.Argument(metavar="[NEW_SEAL]", help="By default, the newest seal.")
    ] = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a proof that a newer seal only added events to an older one. It shows no event.

    Example: evalledger anchor prove plan.seal -o plan.proof
    """
    old = read_seal(old_seal)
    with audited_ledger(ledger, trust) as audited:
        new = read_seal(new_seal) if new_seal else audited.seal
        if not audited.intact:
            raise EvidenceError("the ledger is damaged, so nothing is proved", audited.findings)
        for path, seal in ((old_seal, old), (new_seal, new)):
            if seal and (broken := check_extends(seal, audited.replay.origin, audited.replay.root)):
                raise EvidenceError(f"{path}: {broken.message}", [broken])
        if new is None or new.size < old.size:
            raise InputError(f"no newer seal than {old_seal} is at hand; name the older one first")
        write_output(output, bytes(ConsistencyProof.make(audited.replay.tree.node, old.size, new)))
    lines = [
        f"Wrote a proof from {old.size:,} events to {new.size:,}. Anyone can check it with:",
        f"  evalledger anchor verify {old_seal} {output} --log-key LOG_KEY",
    ]
    finish({"path": str(output), "old_size": old.size, "size": new.size}, lines, as_json=as_json)


@app.command()
def verify(
    old_seal: _OldSeal,
    proof_file: Annotated[Path, typer.Argument(metavar="PROOF", help="From `anchor prove`.")],
    log_key: Annotated[
        list[str],
        typer.Option(metavar="LOG_KEY", help="The log key that you trust for this ledger."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Keep the newer seal in this file.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check that the seal in a proof extends a seal that you kept. Needs no ledger.

    Example: evalledger anchor verify plan.seal plan.proof --log-key LOG_KEY
    """
    old, keys = read_seal(old_seal), [parse_log_key(each).key for each in log_key]
    try:
        proof = ConsistencyProof.parse(read_file(proof_file, MAX_NOTE))
    except NoteError as error:
        raise InputError(f"{proof_file} is not a proof: {error}. Get it again") from None
    try:
        proof.seal.verify(old.origin, keys)
        proof.verify(old.size, old.root)
    except EvidenceError as error:
        message = f"the seal in {proof_file} is not shown to extend {old_seal}: {error}"
        raise EvidenceError(message, [HISTORY.broken(message)]) from None
    new = proof.seal
    lines = [f"The seal of {new.size:,} events only added to the {old.size:,} in {old_seal}."]
    if output is not None:
        write_output(output, bytes(new))
        lines.append(f"Wrote it to {output}.")
    sizes = {"old_size": old.size, "size": new.size, "root": new.root.hex()}
    finish({"verdict": "passed", **sizes, "findings": []}, lines, as_json=as_json)


def parse_log_key(vkey: str) -> Verifier:
    """Read a ledger's log key as ``anchor show`` prints it, or raise InputError."""
    try:
        return parse_verifier(vkey.strip(), ED25519)
    except NoteError as error:
        raise InputError(f"{error}; copy the log key that 'anchor show' prints") from None


def _monitors(typed: list[str], policy: WitnessPolicy) -> dict[str, str]:
    labels = [each.label for each in policy.witnesses]
    monitors: dict[str, str] = {}
    for each in typed:
        label, _, url = each.partition("=")
        if label not in labels or label in monitors:
            raise InputError(
                "write --monitor LABEL=URL, at most once for each witness of the policy: "
                + ", ".join(labels)
            )
        monitors[label] = check_address(url)
    return monitors


def _addresses(settings: AnchorSettings | None) -> list[str]:
    if settings is None:
        return []
    policy = settings.trust().policy
    return [*(w.url for w in (policy.witnesses if policy else ()) if w.url), *settings.authorities]
