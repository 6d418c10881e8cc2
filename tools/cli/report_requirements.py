"""What ``--require`` and ``--claim`` add to a report."""

from collections.abc import Sequence
from dataclasses import replace

from ...ledger.audit.audited import Audited
from ...ledger.findings import verdict_of
from ...projections.common.subjects import CriterionDecision
from ...projections.report.build import Report
from ...projections.requirements.apply import apply_requirements
from ...projections.requirements.audit_evidence import audit_evidence
from ...projections.requirements.models import Requirements
from .checked_claims import check_claims, claim_blocks
from .claims import TypedClaim


def with_requirements(
    report: Report,
    audited: Audited,
    requirements: Requirements | None,
    claims: Sequence[TypedClaim],
) -> Report:
    """Return a subject's report with the outcomes, which stand beside those of its criteria."""
    evidence = audit_evidence(audited, report.name)
    data, figures, findings = dict(report.data), report.figures, list(report.findings)
    if requirements is not None:
        results = apply_requirements(requirements, evidence)
        data["requirements"] = [each.plain() for each in results]
        decisions = [
            CriterionDecision(f"required {each.name}", each.outcome, f"Required: {each.sentence()}")
            for each in results
        ]
        figures = replace(figures, decisions=[*figures.decisions, *decisions])
    if checked := check_claims(claims, evidence):
        findings += [finding for each in checked for finding in each.findings()]
        data["claims"] = [each.as_json() for each in checked]
        data["findings"] = [each.as_json() for each in findings]
        data["verdict"] = verdict_of(findings, strict=report.strict)
        figures = replace(figures, blocks=[*figures.blocks, *claim_blocks(checked)])
    return replace(report, data=data, figures=figures, findings=findings)
