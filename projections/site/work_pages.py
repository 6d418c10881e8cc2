"""The home page, the audit's page, and the report of one subject."""

from ..campaign.amounts import figure
from ..common.document import gravest_first
from ..render.verified import report_values
from ..report import assurance
from ..report.listing import SubjectSummary
from ..report.terms import EVIDENCE_TERMS
from .frame import PageFrame

_OUTCOMES = {
    "not_met": ("failed", "not met"),
    "unknown": ("inconclusive", "unknown"),
    "met": ("passed", "met"),
}


def home_page(page: PageFrame) -> str:
    """List all work, newest first."""
    work = list(page.contents.summaries.values())
    work.sort(key=lambda each: each.recorded or "", reverse=True)
    choices = {
        "kind": sorted({each.kind for each in work}),
        "status": sorted({each.status for each in work}),
        "system": sorted({system for each in work for system in each.systems}),
    }
    values = {"work": work, "choices": choices, "criteria_of": _criteria_of, "figure": figure}
    return page.filled("home", "All work", values)


def _criteria_of(summary: SubjectSummary) -> list[tuple[str, str]]:
    """Return the tone and the words for each outcome among some criteria, the worst first."""
    outcomes = [each.outcome for each in summary.criteria]
    return [
        (tone, f"{outcomes.count(outcome)} {words}")
        for outcome, (tone, words) in _OUTCOMES.items()
        if outcome in outcomes
    ]


def audit_page(page: PageFrame) -> str:
    """Say what was verified, what that does not show, and all that the audit found."""
    audited = page.contents.audited
    values = {
        "identity": assurance.identity_block(audited),
        "terms": EVIDENCE_TERMS,
        "statements": assurance.statements(audited, kept_seal=False),
        "findings": gravest_first(audited.findings),
    }
    return page.filled("audit", "What was verified", values)


def report_page(page: PageFrame, folder: str) -> str:
    """Show a subject's report."""
    report = page.contents.report(page.contents.subjects[folder])
    values = {
        **page.heading(folder, "Report"),
        **page.panels.helpers([*report.figures.blocks, *report.figures.completeness]),
        **report_values(report, page.contents.audited),
    }
    return page.filled("report", report.title, values)
