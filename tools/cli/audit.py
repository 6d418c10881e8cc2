"""``evalledger audit``."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ...ledger.errors import DamagedError
from ...ledger.rules.checks import READABLE, SINCE
from ...ledger.store.files import write_output
from ...projections.campaign.anchored import anchored_plans
from ...projections.common.cautions import cautions_json
from ...projections.common.document import finding_lines
from ...projections.report import assurance
from ..operations.anchors.settings import read_trust
from .options import (
    JsonOption,
    LedgerOption,
    NoCacheOption,
    PolicyOption,
    SinceOption,
    StrictOption,
    TrustOption,
    TsaRootOption,
)
from .output import finish
from .reading import audited_ledger


def audit(
    source: Annotated[
        str | None, typer.Argument(help="A ledger or an archive; by default, --ledger.")
    ] = None,
    trust: TrustOption = None,
    since: SinceOption = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=64, help="Processes to use for a large ledger.")
    ] = None,
    deep: Annotated[
        bool, typer.Option("--deep", help="Also rebuild training tables, refit and recalibrate.")
    ] = False,
    no_cache: NoCacheOption = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the findings as JUnit XML.")
    ] = None,
    policy: PolicyOption = None,
    tsa_root: TsaRootOption = None,
    strict: StrictOption = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check bytes, signatures, chains, seals and attachments, and replay every rule.

    Example: evalledger audit results.zip --trust FINGERPRINT
    """
    anchors = read_trust(policy, tsa_root)
    place = ledger if source is None else source
    with (
        _damage_as_junit(junit),
        audited_ledger(
            place, trust, since=since, anchors=anchors, jobs=jobs, cached=not no_cache
        ) as audited,
    ):
        if deep:
            from ...projections.selector.repeat import deepened

            audited = deepened(audited)
        findings = list(audited.findings)
        verdict = audited.verdict(strict=strict)
        statements = assurance.statements(audited, kept_seal=True)
        plans = anchored_plans(audited)
        statements += [each.sentence() for each in plans]
        data = {
            "verdict": verdict,
            **assurance.identity(audited),
            "findings": [each.as_json() for each in findings],
            "cautions": cautions_json(findings),
            "standing": statements,
            "anchored_plans": [each.as_json() for each in plans],
        }
        blocks = [
            assurance.identity_block(audited),
            *statements,
            *finding_lines(findings),
            assurance.verdict_line(verdict, findings),
        ]
    if since is None and any(each.rule is SINCE for each in findings):
        blocks.insert(
            -1,
            "The kept seal is the newest that you have written. Go back to the copy that you last "
            "wrote to. If that is lost, or was only a trial, see: evalledger recover --help",
        )
    if junit is not None:
        from ...projections.render.junit import render_junit

        name = audited.replay.origin or "unknown"
        write_output(junit, render_junit(name, findings, strict=strict).encode())
        blocks.append(f"Wrote {junit}.")
    finish(data, blocks, as_json=as_json, verdict=verdict)


@contextmanager
def _damage_as_junit(path: Path | None) -> Generator[None]:
    """If the evidence is too damaged to audit, write that failure over any earlier, green file."""
    try:
        yield
    except DamagedError as error:
        if path is not None:
            from ...projections.render.junit import render_junit

            text = render_junit("unknown", [READABLE.broken(str(error))], strict=False)
            write_output(path, text.encode())
        raise
