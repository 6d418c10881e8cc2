"""``evalledger diff``."""

from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...projections.common.document import Heading
from ...projections.report.build import build_report
from ...projections.report.differences import between_plans, between_reports
from ...projections.report.kinds import all_subjects
from ...projections.report.overview import build_overview
from .names import typed_id
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish
from .reading import audited_ledger, caution


def diff(
    first: Annotated[
        str | None, typer.Argument(metavar="ID", help="An id from `list`, or its start.")
    ] = None,
    second: Annotated[str | None, typer.Argument(metavar="OTHER", help="Another campaign.")] = None,
    start: Annotated[
        int | None,
        typer.Option("--from", min=1, metavar="SIZE", help="The earlier number of events."),
    ] = None,
    end: Annotated[
        int | None,
        typer.Option("--to", min=1, metavar="SIZE", help="The later one; by default, all."),
    ] = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what differs between two campaigns' plans and locks, or in a report between two sizes.

    With --from and no id, it compares the reports of the whole ledger.

    Example: evalledger diff helpdesk-1f helpdesk-9c

    Example: evalledger diff helpdesk --from 200
    """
    if (second is None) == (start is None):
        raise InputError("name two campaigns (diff ID OTHER), or a size (diff ID --from SIZE)")
    with audited_ledger(ledger, trust, until=end) as audited:
        first = first and typed_id(audited, first)
        second = second and typed_id(audited, second)
        if first is not None and second is not None:
            sides, difference = between_plans(audited, first, second)
            title = f"The plan and locks of {sides[0]}, then of {sides[1]}"
        else:
            if (start or 0) > audited.count:
                raise InputError(f"--from {start} is past event count {audited.count}; give less")
            after = build_report(audited, first) if first else build_overview(audited)
            with audited_ledger(ledger, trust, until=start) as earlier:
                if not first:
                    before = build_overview(earlier)
                elif any(subject.id == after.name for _, subject in all_subjects(earlier)):
                    before = build_report(earlier, after.name)
                else:
                    before = None
            sides = [start, audited.count]
            difference = between_reports(before.data if before else None, after.data)
            title = f"The report of {after.name} at {start:,} events, then at {audited.count:,}"
        verdict = caution(audited)
    data = {"verdict": verdict, "before": sides[0], "after": sides[1], **difference.as_json()}
    finish(data, [Heading(title), *difference.blocks()], as_json=as_json, verdict=verdict)
