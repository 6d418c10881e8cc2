"""``evalledger log``."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice
from typing import Annotated

import typer

from ...ledger.audit.audited import Audited
from ...projections.common.document import Table
from ...projections.common.events import (
    audited_json,
    short_stream,
    summary_of,
)
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish
from .reading import again_if_the_cache_fails, audited_ledger, caution


@again_if_the_cache_fails
def log(
    stream: Annotated[str, typer.Option(help="Only streams whose names begin so.")] = "",
    kind: Annotated[str, typer.Option("--type", help="Only this type; * matches anything.")] = "*",
    key: Annotated[str, typer.Option(help="Only what this key id, or its start, signed.")] = "",
    start: Annotated[int, typer.Option("--from", min=0, help="Begin at this index.")] = 0,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=1, help="Only the last N.")
    ] = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the events whose signature, key and role are good.

    Example: evalledger log --type 'cell.*' -n 20
    """
    with audited_ledger(ledger, trust, rehash=False) as audited:
        newest_first = _matching(audited, stream, kind, key.lower(), start)
        events = list(audited.events_at(islice(newest_first, limit)))
        verdict = caution(audited)
    if as_json:
        finish([audited_json(each, audited) for each in events], [], as_json=True, verdict=verdict)
    rows = [
        (str(e.index), e.time[:19], e.fact.TYPE, short_stream(e.stream), summary_of(e, audited))
        for e in events
    ]
    table = Table(("Index", "Time (claimed)", "Type", "Stream", "What"), rows)
    finish(None, [table if rows else "No event matches."], as_json=False, verdict=verdict)


def _matching(audited: Audited, stream: str, kind: str, key: str, start: int) -> Iterator[int]:
    """Yield the indexes of the events that pass the filters, newest first."""
    for index in reversed(audited.indexes()):
        if index < start:
            return
        outline = audited.outline(index)
        if outline is None or not (
            outline.stream.startswith(stream) and outline.key.startswith(key)
        ):
            continue
        if fnmatchcase(outline.type, kind):
            yield index
