"""``evalledger report``."""

from pathlib import Path
from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.store.files import write_output
from ...projections.common.document import Heading
from ...projections.render.forms import FileForm, form_of, render_file
from ...projections.report.build import build_report
from ...projections.report.overview import build_overview
from ..operations.anchors.settings import read_trust
from ..operations.locations import locate
from ..operations.requirements import read_requirements
from .claims import EvidenceClaimOption, parse_claims
from .names import typed_id
from .options import (
    JsonOption,
    LedgerOption,
    NoCacheOption,
    PolicyOption,
    StrictOption,
    TrustOption,
    TsaRootOption,
)
from .output import finish
from .reading import audited_ledger
from .requirements import RequireOption


def report(
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="ID", help="An id from `list`, its start, or a study's name; by default, all."
        ),
    ] = None,
    at: Annotated[
        int | None, typer.Option(min=1, metavar="SIZE", help="As it stood at this many events.")
    ] = None,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Also write .html, .md, .csv, .parquet, .json or .xml (JUnit). May be repeated.",
        ),
    ] = None,
    site: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Also write the pages of `view` as files. With an ID, they hold its excerpt.",
        ),
    ] = None,
    with_text: Annotated[
        bool,
        typer.Option("--with-text", help="Put tasks' text and transcripts in the site or .html."),
    ] = False,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The table for .csv or .parquet, such as cells."),
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the JSON Schema of reports, and nothing else.")
    ] = False,
    trust: TrustOption = None,
    policy: PolicyOption = None,
    tsa_root: TsaRootOption = None,
    require: RequireOption = None,
    claim: EvidenceClaimOption = None,
    no_cache: NoCacheOption = False,
    strict: StrictOption = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit the ledger, then compute the figures of one subject, or of all, from its events.

    With an ID, it exits with 4 if a criterion or requirement is not met, or 3 if one is unknown.

    Example: evalledger report helpdesk -o report.html -o summary.md
    """
    if schema:
        from ...projections.report.models import report_schema

        finish(report_schema(), [], as_json=True)
    if (
        subject is not None
        and subject.lower().endswith((".zip", ".db"))
        and Path(subject).is_file()
    ):
        raise InputError(f"{subject} is a file, not an id; to report on it: --ledger {subject}")
    forms: dict[Path, FileForm] = {path: form_of(path) for path in output or ()}
    if table is not None and not {"csv", "parquet"}.intersection(forms.values()):
        raise InputError("--table chooses what a CSV or Parquet file holds; add -o FILE.csv")
    if with_text and site is None and "html" not in forms.values():
        raise InputError("--with-text chooses what pages hold; add --site DIR or -o FILE.html")
    if site is not None:
        from .report_site import check_site_options

        check_site_options(site, at, forms)
    if subject is None and (require or claim):
        raise InputError("--require and --claim are about one subject; name the work by its id")
    requirements, claims = read_requirements(require) if require else None, parse_claims(claim)
    anchors = read_trust(policy, tsa_root)
    with audited_ledger(ledger, trust, until=at, anchors=anchors, cached=not no_cache) as audited:
        if subject is None:
            built = build_overview(audited, strict=strict)
        else:
            # A site's excerpt is signed, so it is never that of a campaign which we picked.
            typed = subject if site else typed_id(audited, subject)
            built = build_report(audited, typed, strict=strict)
        if requirements is not None or claims:
            # Claims bring in the importers, which a plain report should not wait for.
            from .report_requirements import with_requirements

            built = with_requirements(built, audited, requirements, claims)
        files = {
            path: render_file(built, form, audited, table, with_text=with_text)
            for path, form in forms.items()
        }
        data, said = built.data, list[str]()
        if site is not None:
            from .report_site import write_site

            only = None if subject is None else built.name
            written = write_site(audited, locate(ledger), only, site, anchors, with_text=with_text)
            data, said = {**data, "site": written.data}, ["", *written.lines]
    for path, content in files.items():
        write_output(path, content)
    wrote = ["", f"Wrote {', '.join(map(str, files))}."] if files else []
    blocks = [Heading(built.title), *built.blocks, *wrote, *said]
    finish(data, blocks, as_json=as_json, verdict=built.verdict, outcomes=built.outcomes)
