"""Criteria that are met, and yet show nothing of their system."""

from collections.abc import Iterator

from ...domain.campaign.criteria import (
    Criterion,
    CriterionEvidence,
    cannot_be_missed,
    decide_criterion,
)
from ...ledger.findings import Finding
from .campaigns import CampaignView, CriteriaEvidence
from .rules import EMPTY


def empty_pass_cautions(campaign: CampaignView, criteria: CriteriaEvidence) -> Iterator[Finding]:
    """Warn of a mark that no results could miss, and of a tie between two complete failures."""
    for criterion, evidence in criteria:
        if cannot_be_missed(criterion, evidence.value_range):
            yield EMPTY.broken(f'any results at all would meet "{criterion.claim()}"')
        elif (worst := _worst_throughout(criterion, evidence, campaign)) is not None:
            yield EMPTY.broken(
                f'"{criterion.claim()}" is met only because both have {worst:g}, the worst value, '
                "on every task; the grader or the calls may be broken"
            )


def _worst_throughout(
    criterion: Criterion, evidence: CriterionEvidence, campaign: CampaignView
) -> float | None:
    """Return the metric's worst value, if a comparison is met and all its results have that."""
    if criterion.against is None or evidence.value_range is None:
        return None
    worst, highest = evidence.value_range
    scale = campaign.scales.get(criterion.metric)
    if scale is not None and not scale.higher_is_better:
        worst = highest
    values = {value for each in evidence.observations for value in (each.value, each.against)}
    if values - {None} == {worst} and decide_criterion(criterion, evidence).outcome == "met":
        return worst
    return None
