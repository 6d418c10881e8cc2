"""``evalledger why``."""

from typing import Annotated

import typer

from ...ledger.audit.audited import Audited
from ...projections.common.retracted import retractions, streams_of
from ...projections.lineage.graph import trace
from ...projections.lineage.views import LineageView
from ...projections.report.references import find_reference
from .names import typed_id
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish
from .reading import again_if_the_cache_fails, audited_ledger, caution


@again_if_the_cache_fails
def why(
    reference: Annotated[
        str,
        typer.Argument(
            metavar="REF", help="An index, an event id, a stream, or a subject, cell or bundle."
        ),
    ],
    forward: Annotated[bool, typer.Option("--forward", help="Show what rests on it.")] = False,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show all that something rests on, back to its plan, its preflight and its approvals.

    Example: evalledger why helpdesk
    """
    with audited_ledger(ledger, trust, rehash=False) as audited:
        verdict = caution(audited)
        roots = trace(audited, _start(audited, reference, forward), forward=forward)
        view = LineageView(audited, roots, forward=forward)
    lines = list(view.mermaid() if mermaid else view.lines())
    if not mermaid and not any(root.links for root in roots):
        lines.append("Nothing rests on it." if forward else "It rests on no other event.")
    data = view.as_json() | ({"mermaid": "\n".join(lines) + "\n"} if mermaid else {})
    finish(data, lines, as_json=as_json, verdict=verdict)


def _start(audited: Audited, typed: str, forward: bool) -> list[int]:
    """Return the events to begin with: of whole streams, those from which the rest is reached."""
    found = find_reference(audited, typed_id(audited, typed))
    stream_at, indexes = audited.replay.stream_at, found.indexes
    if found.streams == ["notices"]:
        return list(indexes)
    made = [each for each in retractions(audited) if each.index == found.last]
    if forward and made and not found.streams:
        # Nothing cites a retraction. What it affects rests on what it retracts.
        indexes = audited.indexes_in(*streams_of(made[0], audited)) or indexes
    return list({stream_at[i]: i for i in (reversed(indexes) if forward else indexes)}.values())
