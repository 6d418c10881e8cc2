"""What every page says of the audit that it comes from."""

from ...ledger.audit.audited import Audited
from ..common.document import Text, counted, gravest_first
from ..report.build import Report


def verified_sentence(audited: Audited) -> str:
    """Say how many events were checked, and as of which seal."""
    events = counted(audited.count, "event")
    if audited.excerpt is not None:
        events = f"the {len(audited.indexes()):,} of {events} that this excerpt shows"
    if audited.root is None:
        return f"Checked {events}. No valid seal covers them."
    sentence = (
        f"Checked {events}, as of the seal of size {audited.size:,}, root {audited.root[:12]}"
    )
    if unsealed := audited.count - audited.size:
        sentence += f"; no valid seal covers the last {unsealed:,}"
    if not audited.trusted:
        sentence += "; its fingerprint is not among the trusted ones"
    if audited.last_check:
        sentence += f". Every byte was last checked on {audited.last_check}"
        sentence += ", and since then only the new events and those that are shown"
    return f"{sentence}."


def report_values(report: Report, audited: Audited) -> dict[str, object]:
    """Return what the template of a report's sections needs, besides its links."""
    opening: list[Text] = report.lead_blocks
    return {
        "report": report,
        "opening": opening,
        "findings": gravest_first(report.findings),
        "verified": verified_sentence(audited),
    }
