"""Check a discovery freeze against the campaigns that it was made from."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Context
from ...ledger.rules.erasures import NOTICES
from ..campaign.aggregates import CAMPAIGNS, any_plan_of, campaign_of, cells_of, id_in, plan_of
from ..campaign.campaign_events import campaign_stream
from ..campaign.cell_events import cells_prefix
from ..campaign.plan import CampaignPlan
from ..formats.agentinputlab.selector.discovery import Discovery, FamilyOutcome
from ..notices.retractions import RETRACTIONS
from . import rules
from .harvest import SPLIT_OF, task_digest, unfit_for_training

_Row = tuple[str, str, str | None, str, int, str, float | None]


def registrations(context: Context) -> dict[str, int]:
    """Return the index at which each campaign was registered, by its id."""
    campaigns = context.under(CAMPAIGNS, "campaign/").items()
    return {id_in(name): each.registration.index for name, each in campaigns if each.registration}


def retraction(context: Context, campaigns: Sequence[str]) -> str | None:
    """Describe the first retraction of anything in these campaigns, if there is one."""
    if not campaigns:
        return None
    streams, cells = set(map(campaign_stream, campaigns)), tuple(map(cells_prefix, campaigns))
    for each in context.state(RETRACTIONS, NOTICES):
        if each.fact.stream in streams or each.fact.stream.startswith(cells):
            return f"event {each.index} retracted {each.fact.what}"
    return None


def check_not_retracted(context: Context, campaigns: Sequence[str]) -> Iterator[Finding]:
    """Refuse to train on campaigns of which anything was retracted."""
    if notice := retraction(context, campaigns):
        yield rules.NOT_RETRACTED.broken(
            f"{notice}, so nothing more is trained on it; run the discovery again as a new study"
        )


def unusable(context: Context, campaign_id: str) -> str | None:
    """Say why a campaign cannot train a selector, if it cannot."""
    campaign = campaign_of(context, campaign_id)
    if campaign.status != "closed":
        return f"it is {campaign.status}, and not closed"
    plan = any_plan_of(context, campaign_id)
    if not isinstance(plan, CampaignPlan):
        return "it compares systems, and has no arms"
    if reason := unfit_for_training(plan.manifest):
        return reason
    done = sum(cell.scores is not None for cell in cells_of(context, campaign_id).values())
    if done < len(plan.cells):
        return f"only {done:,} of its {len(plan.cells):,} cells have a result"
    return None


def source_citations(context: Context, campaigns: Sequence[str]) -> Mapping[str, Sequence[str]]:
    """Return the ``refs`` of a freeze: the close and the cells of each campaign."""
    if not campaigns:
        return {}
    closes = [head for each in campaigns if (head := context.head(campaign_stream(each)))]
    return {"campaigns": closes, "cells": [cells_prefix(each) for each in campaigns]}


def source_problems(context: Context, freeze: Discovery, campaigns: Sequence[str]) -> Iterator[str]:
    """Compare each outcome's task, group, split and score with its cell's.

    A replay keeps no more than that of a finished cell. The deep audit compares the rest.
    """
    reasons = [f"campaign {c}: {why}" for c in campaigns if (why := unusable(context, c))]
    if reasons:
        yield from reasons
        return
    plans = [plan_of(context, each) for each in campaigns]
    named = sorted((run.manifest_hash, run.plan_hash) for run in freeze.source_runs)
    if named != sorted((plan.manifest.hash, plan.cells.hash) for plan in plans):
        yield "its source runs are not the campaigns that it cites"
        return
    stated = Counter(_row(o) for o in freeze.outcomes if o.status != "structural_ineligible")
    releases = {*freeze.representative_by_family.values()}
    recorded = Counter(row for each in campaigns for row in _rows(context, each, releases))
    if stated != recorded:
        count = max((stated - recorded).total(), (recorded - stated).total())
        yield f"{count:,} of its outcomes differ from their cells in task, group, split or score"


def _row(outcome: FamilyOutcome) -> _Row:
    task = outcome.benchmark_id, outcome.example_id, outcome.group_id
    score = outcome.metrics.get("valid_success")
    return *task, outcome.split, outcome.seed, outcome.release_id, score


def _rows(context: Context, campaign_id: str, releases: set[str]) -> Iterator[_Row]:
    plan = plan_of(context, campaign_id)
    targets = {target.key: target for target in plan.manifest.benchmarks}
    used = {
        arm.arm_id: arm.release_id
        for arm in plan.manifest.arms
        if arm.release_id in releases or arm.arm_id == plan.locks.baseline_arm_id
    }
    for cell in cells_of(context, campaign_id).values():
        if cell.started is None or cell.scores is None:
            continue
        target, seed = targets[cell.started.target], int(cell.started.seed)
        task = target.benchmark_id, task_digest(target.benchmark_id, cell.started.unit), cell.group
        for arm_id in used.keys() & cell.scores.keys():
            yield *task, SPLIT_OF[target.split], seed, used[arm_id], cell.scores[arm_id]
