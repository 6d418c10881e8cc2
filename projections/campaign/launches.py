"""What a report says of the launches of a campaign's command."""

from collections.abc import Iterator

from ...domain.campaign.launch_events import launches_prefix
from ...domain.campaign.launch_rules import LAUNCHES
from ...ledger.audit.audited import Audited
from ..common.document import Block, Heading, Table, Text

_COLUMNS = ("For", "Launch", "How it ended", "Files", "Results", "Refused")


def launch_blocks(audited: Audited, campaign_id: str) -> Iterator[Block]:
    """Yield a table of every launch. A campaign without launches gets nothing."""
    rows: list[list[str]] = []
    for launches in audited.context.under(LAUNCHES, launches_prefix(campaign_id)).values():
        if launches.started is None:
            continue
        batch = launches.started.batch.in_words()
        for ended in launches.endings:
            counts = [f"{each:,}" for each in (ended.files, ended.results, ended.refused)]
            rows.append([batch, str(ended.launch), ended.how_it_ended(), *counts])
        if launches.running:
            rows.append([batch, str(launches.number), "has no recorded end", "", "", ""])
    if rows:
        yield Heading("Launches")
        yield Text(
            "Each cell has the first result that a launch of the plan's command gave for it. "
            "The ledger holds the digests of the command's files, and not the files."
        )
        yield Table(_COLUMNS, rows)
