"""From the cells of discovery campaigns to a discovery freeze."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...ledger.errors import EvidenceError
from ..common.canonical import digest
from ..formats.agentinputlab import features
from ..formats.agentinputlab.cell import CellTerms
from ..formats.agentinputlab.compact import CheckpointIdentity, Measurement, PairRecord
from ..formats.agentinputlab.locks import CONTRACT_PRESERVED, PRIVILEGED_LEAKAGE, VALID_SUCCESS
from ..formats.agentinputlab.manifest import Manifest, ManifestArm
from ..formats.agentinputlab.selector.discovery import (
    Discovery,
    DiscoveryObservation,
    FamilyOutcome,
    Measurements,
    SourceRun,
    UtilityWeights,
    assemble,
)
from ..formats.agentinputlab.selector.values import NO_OP, SPLITS, Extractor, FeatureSchema
from ..formats.agentinputlab.types import BASELINE_RELEASE, CORE_FAMILIES

EXTRACTOR = Extractor(
    id=features.EXTRACTOR_ID, revision=features.EXTRACTOR_REVISION, sha256=features.EXTRACTOR_HASH
)
FEATURE_SCHEMA = FeatureSchema(id=features.SCHEMA_ID, sha256=features.SCHEMA_HASH)

SPLIT_OF = {f"discovery_{split}": split for split in SPLITS}
_HARMS = (PRIVILEGED_LEAKAGE, "failed_irreversible_action", "hard_stops")


@dataclass(frozen=True)
class FinishedCell:
    """What a completed cell of a discovery campaign recorded."""

    terms: CellTerms
    checkpoint: CheckpointIdentity
    pairs: Mapping[str, PairRecord]
    """By treatment arm."""
    scores: Mapping[str, float]

    def result(self, arm_id: str) -> Measurement:
        """Return one arm's measurement. The baseline's is that of the first pair."""
        if arm_id == self.terms.baseline_arm_id:
            return self.pairs[self.terms.treatments[0]].baseline
        return self.pairs[arm_id].treatment


def unfit_for_training(manifest: Manifest) -> str | None:
    """Say why the cells of ``manifest`` may not train a selector, if they may not."""
    if manifest.stage != "discovery":
        return f"its stage is {manifest.stage}, not discovery"
    if not manifest.trains_selectors:
        return "its manifest does not set selector_training_allowed"
    if others := sorted({target.split for target in manifest.benchmarks} - SPLIT_OF.keys()):
        return f"its split {others[0]} is neither {' nor '.join(SPLIT_OF)}"
    return None


def candidate_releases(arms: Iterable[ManifestArm]) -> dict[str, list[str]]:
    """Return the releases that could represent each family."""
    releases: dict[str, list[str]] = {}
    for family, release in sorted({(arm.family, arm.release_id) for arm in arms}):
        if family in CORE_FAMILIES:
            releases.setdefault(family, []).append(release)
    return releases


def task_digest(benchmark_id: str, unit_id: str) -> str:
    """Return the name under which a task stands in a training table."""
    return "example_" + digest({"benchmark_id": benchmark_id, "unit_id": unit_id})


def harvest(
    revision: str,
    runs: Sequence[SourceRun],
    cells: Sequence[FinishedCell],
    observations: Sequence[DiscoveryObservation],
    representatives: Mapping[Any, str],
    utility: UtilityWeights,
) -> Discovery:
    """Freeze the outcomes of ``cells``. There must be one observation per visible state.

    Raises:
        EvidenceError: The cells cannot make one training table; the message says why.
    """
    observed = {each.state_hash: each.feature_hash for each in observations}
    outcomes: list[FamilyOutcome] = []
    for cell in cells:
        seen = cell.checkpoint.pre_action
        if observed.get(seen.state_hash) != seen.feature_hash:
            raise EvidenceError(
                f"task {cell.terms.cell.unit_id}: its features are not those that its cell recorded"
            )
        outcomes += _outcomes(cell, representatives)
    found = {
        "schema_version": 1,
        "revision": revision,
        "representative_by_family": dict(representatives),
        "extractor": EXTRACTOR,
        "feature_schema": FEATURE_SCHEMA,
        "source_runs": list(runs),
        "comparison_profile_hash": outcomes[0].comparison_profile_hash,
        "utility_definition": utility,
        "observations": list(observations),
        "outcomes": outcomes,
    }
    return assemble(Measurements.parse(found, "the new freeze"))


def _outcomes(cell: FinishedCell, representatives: Mapping[Any, str]) -> Iterator[FamilyOutcome]:
    terms, planned = cell.terms, cell.terms.cell
    if any(cell.result(arm_id).usage.unpriced_model_calls for arm_id in terms.arms):
        raise EvidenceError(
            f"task {planned.unit_id} made model calls without a price, so its cost is unknown; "
            "price them, and run the discovery again"
        )
    shared = _shared_fields(cell)
    baseline_cost = cell.result(terms.baseline_arm_id).usage.total_cost_usd
    for family, release in {NO_OP: BASELINE_RELEASE, **representatives}.items():
        arms = [a for a in terms.arms.values() if (a.family, a.release_id) == (family, release)]
        if len(arms) > 1 or (not arms and any(a.family == family for a in terms.arms.values())):
            raise EvidenceError(f"exactly one arm of the family {family} must release {release}")
        fields: dict[str, Any] = {"status": "structural_ineligible", "metrics": {}}
        cost, harmed = 0.0, False
        if arms:
            result = cell.result(arms[0].arm_id)
            metrics = {**result.metrics, VALID_SUCCESS: cell.scores[arms[0].arm_id]}
            fields = {"status": "succeeded", "metrics": metrics}
            cost = max(0.0, float(result.usage.total_cost_usd - baseline_cost))
            harmed = family != NO_OP and _is_hard_harm(metrics)
        yield FamilyOutcome.make(
            **shared, **fields, family=family, release_id=release, cost=cost, risk=float(harmed)
        )


def _shared_fields(cell: FinishedCell) -> dict[str, Any]:
    terms, planned = cell.terms, cell.terms.cell
    backend = {
        "schema": "agentinputlab.selector-backend.v2",
        "model_slot": planned.model_slot,
        "identity_slot": "agent_model",
        "identity_sha256": terms.dependencies["agent_model"],
    }
    profile = {
        "schema": "agentinputlab.selector-comparison-profile.v1",
        "arms": [arm.plain() for arm in terms.arms.values()],
    }
    return {
        "example_id": task_digest(planned.benchmark_id, planned.unit_id),
        "group_id": cell.checkpoint.group_sha256,
        "state_hash": cell.checkpoint.pre_action.state_hash,
        "split": SPLIT_OF[planned.split],
        "benchmark_id": planned.benchmark_id,
        "seed": planned.seed,
        "backend_hash": digest(backend),
        "comparison_profile_hash": digest(profile),
    }


def _is_hard_harm(metrics: Mapping[str, float]) -> bool:
    """Say whether a run broke its contract or did damage. A lower score alone is neither."""
    return metrics[CONTRACT_PRESERVED] < 1 or any(metrics.get(name, 0) > 0 for name in _HARMS)
