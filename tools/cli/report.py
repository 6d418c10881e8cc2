"""``evalledger list`` and ``report``."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.files import write_output
from ...projections.document import Heading, Table
from ...projections.html import render_html
from ...projections.kinds import all_subjects
from ...projections.report import Report, build_report
from ..anchors.settings import read_trust
from .options import (
    JsonOption,
    LedgerOption,
    PolicyOption,
    StrictOption,
    TrustOption,
    TsaRootOption,
)
from .output import finish
from .reading import audited_ledger, caution


def list_subjects(
    trust: TrustOption = None, ledger: LedgerOption = None, as_json: JsonOption = False
) -> None:
    """List the campaigns, runs and other subjects of a ledger."""
    with audited_ledger(ledger, trust) as audited:
        subjects = [subject for _, subject in all_subjects(audited)]
        verdict = caution(audited)
    rows = [(each.id, each.kind, each.status) for each in subjects]
    data = [dict(zip(("id", "kind", "status"), row, strict=True)) for row in rows]
    shown = Table(("Id", "Kind", "Status"), rows) if rows else "Nothing is recorded yet."
    finish(data, [shown], as_json=as_json, verdict=verdict)


def report(
    subject: Annotated[str, typer.Argument(metavar="ID", help="An id from `list`, or its start.")],
    at: Annotated[
        int | None, typer.Option(min=1, metavar="SIZE", help="As it stood at this many events.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write it to a .html or .json file.")
    ] = None,
    trust: TrustOption = None,
    policy: PolicyOption = None,
    tsa_root: TsaRootOption = None,
    strict: StrictOption = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit the ledger, then compute one subject's figures from its events.

    Example: evalledger report helpdesk -o report.html
    """
    if output is not None and output.suffix.lower() not in _WRITERS:
        raise InputError(f"{output}: a report's name must end in {' or '.join(_WRITERS)}")
    with audited_ledger(ledger, trust, until=at, anchors=read_trust(policy, tsa_root)) as audited:
        built = build_report(audited, subject, strict=strict)
    blocks = [Heading(built.title), *built.blocks]
    if output is None:
        finish(built.data, blocks, as_json=as_json, verdict=built.verdict)
    write_output(output, _WRITERS[output.suffix.lower()](built).encode())
    finish(built.data, [*blocks, "", f"Wrote {output}."], as_json=as_json, verdict=built.verdict)


def _render_json(built: Report) -> str:
    return json.dumps(built.data, indent=2, allow_nan=False) + "\n"


_WRITERS = {".html": render_html, ".htm": render_html, ".json": _render_json}
