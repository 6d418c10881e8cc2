"""``evalledger list``."""

from collections.abc import Sequence
from typing import Annotated

import typer

from ...domain.run.assessment import abbreviate_list
from ...ledger.errors import InputError
from ...projections.common.document import Block, Table, counted
from ...projections.common.resolver import resolve
from ...projections.report.filters import SubjectFilter, checked_date
from ...projections.report.kinds import KINDS
from ...projections.report.listing import SubjectSummary, summaries
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish
from .reading import again_if_the_cache_fails, audited_ledger, caution

_SYSTEMS_SHOWN = 3


@again_if_the_cache_fails
def list_subjects(
    kind: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this kind, such as run.")
    ] = None,
    system: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only work with this system or arm.")
    ] = None,
    status: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this status, such as open.")
    ] = None,
    harness: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this harness, arena or class.")
    ] = None,
    harness_version: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Only this version of its harness.")
    ] = None,
    date: Annotated[
        str | None,
        typer.Option("--date", metavar="DATE", help="Only work begun in this year, month or day."),
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="Only work begun then or later.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="DATE", help="Only work begun then or earlier.")
    ] = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the campaigns, runs and other subjects of a ledger, each with its result.

    In a name or a version, * matches anything. Repeat such an option to allow several.

    Example: evalledger list --kind run --system 'openai/*' --from 2027-01
    """
    names = [each.name for each in KINDS]
    wanted = SubjectFilter(
        [resolve(each.lower(), names, "kind", "evalledger list") for each in kind or ()],
        system or (),
        status or (),
        harness or (),
        harness_version or (),
        *_days(date, start, end),
    )
    with audited_ledger(ledger, trust, rehash=False) as audited:
        every = summaries(audited)
        verdict = caution(audited)
    chosen = list(filter(wanted.fits, every))
    data = [each.model_dump(exclude={"streams"}) for each in chosen] if as_json else None
    blocks = _blocks(chosen, len(every))
    statuses = sorted({each.status for each in every})
    if statuses and status and not any(map(SubjectFilter(statuses=status).fits, every)):
        blocks.append(f"The statuses in this ledger are: {', '.join(statuses)}.")
    finish(data, blocks, as_json=as_json, verdict=verdict)


def _days(date: str | None, start: str | None, end: str | None) -> tuple[str, str]:
    """Return the first and the last day that the options allow. Either may be empty."""
    if date is not None:
        if start is not None or end is not None:
            raise InputError("--date is one year, month or day; for a range use --from and --to")
        return checked_date(date, "--date"), date
    first = "" if start is None else checked_date(start, "--from")
    last = "" if end is None else checked_date(end, "--to")
    if first[: len(last)] > last:
        raise InputError(f"--from {first} is after --to {last}; swap them")
    return first, last


def _blocks(chosen: Sequence[SubjectSummary], total: int) -> list[Block | str]:
    if not total:
        return ["Nothing is recorded yet."]
    if not chosen:
        return [f"Nothing fits, of {counted(total, 'subject')}. To see all: evalledger list"]
    columns = ("Id", "Kind", "Status", "Date", "Systems", "Harness", "Result")
    blocks: list[Block | str] = [Table(columns, [_row(each) for each in chosen])]
    if left_out := total - len(chosen):
        blocks.append(f"The filter leaves out {counted(left_out, 'other subject')}.")
    return blocks


def _row(summary: SubjectSummary) -> list[str]:
    remarks = ["synthetic tasks"] if summary.synthetic else []
    if summary.cautions:
        remarks.append(counted(len(summary.cautions), "caution"))
    return [
        summary.id,
        summary.kind,
        summary.status,
        (summary.date or "")[:10],
        abbreviate_list(summary.systems, _SYSTEMS_SHOWN),
        " ".join(filter(None, (summary.harness, summary.harness_version))),
        f"{summary.headline} [{', '.join(remarks)}]" if remarks else summary.headline,
    ]
