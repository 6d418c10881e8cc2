"""A discovery freeze, made from the cell events of audited campaigns."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...domain.campaign.aggregates import plan_of
from ...domain.campaign.cell_events import CheckpointBuilt
from ...domain.campaign.cell_text import parse_state
from ...domain.campaign.import_rules import sources_of
from ...domain.common.canonical import digest
from ...domain.formats.agentinputlab.features import observe
from ...domain.formats.agentinputlab.selector.discovery import (
    Discovery,
    DiscoveryObservation,
    SourceRun,
    UtilityWeights,
)
from ...domain.selector.harvest import FinishedCell, harvest
from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError
from ..common.cells import CellRecord, cell_records


def build_freeze(
    audited: Audited,
    campaigns: Sequence[str],
    revision: str,
    representatives: Mapping[Any, str],
    utility: UtilityWeights,
    earlier: Discovery | None = None,
) -> Discovery:
    """Freeze the outcomes of closed, complete campaigns.

    A cell's event has the digest of its observation. So where a state was erased, the observation
    of an ``earlier`` freeze can stand in for it.

    Raises:
        EvidenceError: The cells cannot make one training table.
    """
    kept = {each.state_hash: each for each in earlier.observations} if earlier else {}
    observations: dict[str, DiscoveryObservation] = {}
    cells: list[FinishedCell] = []
    runs: list[SourceRun] = []
    for campaign_id in campaigns:
        records = sorted(cell_records(audited, campaign_id), key=lambda record: record.stream)
        for record in records:
            if (result := record.result) is None:
                raise EvidenceError(f"{record.stream} has no result")
            cells.append(FinishedCell(record.terms, result.checkpoint, result.pairs, result.scores))
            state = result.checkpoint.pre_action.state_hash
            if seen := observations.get(state) or _observed(record, audited) or kept.get(state):
                observations[state] = seen
            else:
                raise EvidenceError(
                    f"{campaign_id}: the state of task {record.terms.cell.unit_id} is erased or "
                    "absent, so a selector cannot be trained on this campaign"
                )
        runs.append(_source_run(audited, campaign_id, records, earlier))
    return harvest(revision, runs, cells, list(observations.values()), representatives, utility)


def _observed(record: CellRecord, audited: Audited) -> DiscoveryObservation | None:
    for event in record.events:
        name = event.attachments.get("state") if isinstance(event.fact, CheckpointBuilt) else None
        if name and (kept := audited.context.read_if_kept(name, parse_state)):
            return DiscoveryObservation.make(**observe(kept.state).plain())
    return None


def _source_run(
    audited: Audited, campaign_id: str, records: Sequence[CellRecord], earlier: Discovery | None
) -> SourceRun:
    plan = plan_of(audited.context, campaign_id)
    named = {
        "study_id": plan.manifest.study_id,
        "manifest_hash": plan.manifest.hash,
        "plan_hash": plan.cells.hash,
    }
    read = sources_of(audited.context, campaign_id).values()
    if whole := [each for each in read if each.shard is None and each.results == len(records)]:
        # One run may have been imported from several copies, which differ in their paths.
        known = {run.identity_hash for run in earlier.source_runs} if earlier else set[str]()
        source = next((each for each in whole if each.identity_hash in known), whole[0])
        return SourceRun.make(
            **named, identity_hash=source.identity_hash, result_set_hash=source.result_set_hash
        )
    # Live work and merged shards have no one set of result files, so this covers their events.
    results = [
        {
            "cell_id": record.terms.cell.cell_id,
            "checkpoint": record.result.checkpoint.plain(),
            "pairs": {arm: pair.plain() for arm, pair in record.result.pairs.items()},
        }
        for record in records
        if record.result
    ]
    identity = digest(named | {"driver_hash": plan.locks.hash})
    return SourceRun.make(**named, identity_hash=identity, result_set_hash=digest(results))
