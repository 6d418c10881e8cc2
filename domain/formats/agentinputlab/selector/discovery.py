"""The discovery freeze: every training outcome, and the table that follows from them.

All that a freeze derives is derived by :func:`assemble`. A freeze from elsewhere is checked by
assembling it again from its own observations and outcomes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .....ledger.errors import EvidenceError
from .....ledger.format.model import Count, Frozen, Sha256
from ....common.arithmetic import mean
from ....common.canonical import canonical, digest
from ..types import BASELINE_RELEASE, GroupHash, Segment, Text, Version1
from .linear import Modelled
from .table import TrainingTable, split_commitment, with_digest
from .values import (
    NO_OP,
    SPLITS,
    DiscoveryIdentity,
    Extractor,
    FeatureSchema,
    NonNegative,
    Representatives,
    Share,
    Split,
)

_EXAMPLE_KEY = ("split", "group_id", "state_hash", "backend_hash", "comparison_profile_hash")


class _SelfDigested(Frozen):
    """A record whose last field is the digest of its other fields."""

    @classmethod
    def make(cls, **fields: object) -> Self:
        """Build the record from its other fields, and add their digest."""
        return cls.parse(with_digest(list(cls.model_fields)[-1], fields), cls.__name__.lower())

    def undigested(self) -> dict[str, Any]:
        """Return the fields without their digest."""
        return dict(list(self.plain().items())[:-1])

    @model_validator(mode="after")
    def _digest_holds(self) -> Self:
        *fields, (name, stated) = self.plain().items()
        if digest(dict(fields)) != stated:
            raise ValueError(f"{name} is not the digest of the other fields")
        return self


class SourceRun(_SelfDigested):
    """The digests of one run whose results went into the freeze."""

    study_id: Text
    identity_hash: Sha256
    manifest_hash: Sha256
    plan_hash: Sha256
    result_set_hash: Sha256
    source_hash: Sha256


class UtilityWeights(_SelfDigested):
    """Which metric counts as utility, and what a failed algorithm scores."""

    utility_metric: Text
    algorithm_failure_utility: float
    aggregate: Literal["mean"]
    definition_hash: Sha256


class DiscoveryObservation(_SelfDigested):
    """The features of one visible state, and the extractor that gave them."""

    features: dict[str, Share]
    state_hash: Sha256
    extractor_id: Text
    extractor_revision: Text
    access_domains: list[Text]
    provenance: dict[str, Any]
    feature_hash: Sha256


class FamilyOutcome(_SelfDigested):
    """What one family came to in one cell."""

    example_id: Text
    group_id: GroupHash
    state_hash: Sha256
    split: Split
    benchmark_id: Text
    family: Modelled
    release_id: Text
    seed: Count
    backend_hash: Sha256
    comparison_profile_hash: Sha256
    status: Literal["succeeded", "algorithm_failure", "structural_ineligible"]
    metrics: dict[str, float]
    cost: NonNegative
    risk: Share
    outcome_hash: Sha256

    @property
    def example_key(self) -> tuple[str, ...]:
        """The fields that are equal for all the outcomes of one training example."""
        return tuple(getattr(self, name) for name in _EXAMPLE_KEY)


class Measurements(Frozen):
    """What a discovery found, before anything is derived from it."""

    schema_version: Version1
    revision: Segment
    representative_by_family: Representatives
    extractor: Extractor
    feature_schema: FeatureSchema
    source_runs: Annotated[list[SourceRun], Field(min_length=1)]
    comparison_profile_hash: Sha256
    utility_definition: UtilityWeights
    observations: list[DiscoveryObservation]
    outcomes: list[FamilyOutcome]

    def groups(self, split: Split) -> list[str]:
        """Return the sorted group hashes of a split."""
        return sorted({outcome.group_id for outcome in self.outcomes if outcome.split == split})


class Discovery(Measurements):
    """A freeze: the measurements, and the training table derived from them."""

    training_table: TrainingTable

    @cached_property
    def identity(self) -> DiscoveryIdentity:
        """The freeze's revision and digest."""
        return DiscoveryIdentity(revision=self.revision, sha256=digest(self.plain()))

    @cached_property
    def arenas(self) -> frozenset[str]:
        """The ids of the arenas that its outcomes come from."""
        return frozenset(outcome.benchmark_id for outcome in self.outcomes)

    @cached_property
    def states(self) -> frozenset[str]:
        """The digests of the visible states that were trained or calibrated on."""
        return frozenset(each.state_hash for each in self.observations)

    def to_json(self) -> bytes:
        """Return the freeze's file, as canonical JSON."""
        return canonical(self.plain()) + b"\n"

    def bindings(self) -> dict[str, Any]:
        """Return the fields that tie a bundle to this freeze."""
        return {
            "extractor": self.extractor.plain(),
            "feature_schema": self.feature_schema.plain(),
            "representative_by_family": dict(self.representative_by_family),
            "training_table_sha256": self.training_table.table_hash,
            "split_provenance_hash": self.training_table.group_split_digests.provenance,
            "comparison_profile_hash": self.comparison_profile_hash,
        }

    def fault(self) -> str | None:
        """Say why this freeze does not follow from its own outcomes, if it does not."""
        try:
            again = assemble(self)
        except EvidenceError as error:
            return str(error)
        differing = [name for name, value in self if value != getattr(again, name)]
        return f"{differing[0]} does not recompute from the outcomes" if differing else None


def assemble(found: Measurements) -> Discovery:
    """Put the measurements in their order, and derive the training table.

    Raises:
        EvidenceError: The outcomes are not a complete design over two separate splits.
    """
    observations = sorted(found.observations, key=lambda each: each.state_hash)
    outcomes = sorted(found.outcomes, key=lambda each: (each.example_key, each.family, each.seed))
    _check_design(found)
    features = {each.state_hash: each.features for each in observations}
    by_example: defaultdict[tuple[str, ...], list[FamilyOutcome]] = defaultdict(list)
    for outcome in outcomes:
        by_example[outcome.example_key].append(outcome)
    examples = [_example(each, features[each[0].state_hash], found) for each in by_example.values()]
    feature_table = [
        {"state_hash": each.state_hash, "feature_hash": each.feature_hash} for each in observations
    ]
    table = {
        "examples": sorted(examples, key=lambda each: each["example_id"]),
        "representative_by_family": found.representative_by_family,
        "group_split_digests": {s: split_commitment(s, found.groups(s)) for s in SPLITS},
        "extractor_id": found.extractor.id,
        "extractor_revision": found.extractor.revision,
        "feature_table_sha256": digest(feature_table),
        "outcome_table_sha256": digest([outcome.undigested() for outcome in outcomes]),
        "utility_definition_sha256": found.utility_definition.definition_hash,
    }
    fields = {name: getattr(found, name) for name in Measurements.model_fields} | {
        "source_runs": sorted(found.source_runs, key=lambda each: each.identity_hash),
        "observations": observations,
        "outcomes": outcomes,
        "training_table": with_digest("table_hash", table),
    }
    return Discovery.parse(fields, f"discovery {found.revision}")


def _check_design(found: Measurements) -> None:
    releases = {NO_OP: BASELINE_RELEASE, **found.representative_by_family}
    if len(set(releases.values())) < len(releases):
        raise EvidenceError("two families have the same representative release")
    train, calibration = (set(found.groups(split)) for split in SPLITS)
    if not train or not calibration:
        raise EvidenceError(
            "a freeze needs tasks in both discovery_train and discovery_calibration; "
            f"add a campaign with the {'calibration' if train else 'train'} split"
        )
    if shared := sorted(train & calibration):
        raise EvidenceError(
            f"{shared[0]} has tasks in both the train and the calibration split; "
            "keep each group within one split"
        )
    tasks = {(each.example_id, each.state_hash, each.group_id) for each in found.outcomes}
    states = sorted({state for _, state, _ in tasks})
    if not len(tasks) == len(states) == len({unit for unit, _, _ in tasks}):
        raise EvidenceError(
            "tasks and visible states do not correspond one to one; a task must show one state "
            "and group under every model and seed, and no two tasks the same state"
        )
    if states != sorted(each.state_hash for each in found.observations):
        raise EvidenceError("the observations are not exactly those of the outcomes' states")
    for outcome in found.outcomes:
        if releases.get(outcome.family) != outcome.release_id:
            raise EvidenceError(f"{outcome.release_id} does not represent {outcome.family}")
        if outcome.comparison_profile_hash != found.comparison_profile_hash:
            raise EvidenceError("the cells do not all compare the same arms; freeze them apart")


def _example(
    outcomes: Sequence[FamilyOutcome], features: Mapping[str, float], found: Measurements
) -> dict[str, Any]:
    first = outcomes[0]
    families: list[Modelled] = [NO_OP, *found.representative_by_family]
    by_family = {f: [each for each in outcomes if each.family == f] for f in families}
    seeds = sorted({outcome.seed for outcome in outcomes})
    for family, results in by_family.items():
        if [outcome.seed for outcome in results] != seeds:
            raise EvidenceError(
                f"{first.example_id}: {family} must have each seed exactly once; "
                "leave out campaigns that repeat a task, model and seed"
            )
    eligible = {f: results for f, results in by_family.items() if _is_eligible(results)}
    if NO_OP not in eligible:
        raise EvidenceError(f"{first.example_id}: the baseline has no result")
    treated = {f: results for f, results in eligible.items() if f != NO_OP}
    utility = found.utility_definition
    return {
        "example_id": "selector_" + digest(dict(zip(_EXAMPLE_KEY, first.example_key, strict=True))),
        "features": features,
        "split": first.split,
        "utilities": {
            f: mean([_utility(o, utility) for o in each]) for f, each in eligible.items()
        },
        "costs": {f: mean([o.cost for o in each]) for f, each in treated.items()},
        "risks": {f: mean([o.risk for o in each]) for f, each in treated.items()},
    }


def _is_eligible(outcomes: Sequence[FamilyOutcome]) -> bool:
    answers = {outcome.status != "structural_ineligible" for outcome in outcomes}
    if len(answers) > 1:
        first = outcomes[0]
        raise EvidenceError(f"{first.example_id}: {first.family} is eligible for some seeds only")
    return answers.pop()


def _utility(outcome: FamilyOutcome, utility: UtilityWeights) -> float:
    if outcome.status == "algorithm_failure":
        return utility.algorithm_failure_utility
    if utility.utility_metric not in outcome.metrics:
        raise EvidenceError(
            f"{outcome.release_id} has no metric {utility.utility_metric}; "
            f"choose one of {', '.join(sorted(outcome.metrics))}"
        )
    return outcome.metrics[utility.utility_metric]
