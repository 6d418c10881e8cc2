"""What builders and bridges hand to the host during a cell, and the digests of those records.

Each model checks its own shape only. ``CellTerms`` checks them against the plan and the locks.
"""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ....ledger.format.model import Count, Frozen
from ...common.canonical import digest, digest_of_valid
from ...common.validators import Distinct, Yes
from .locks import Dependencies
from .state import VisibleState
from .types import (
    Amount,
    EligibleFamily,
    Family,
    Json,
    JsonObject,
    Num,
    Printable,
    Profile,
    Seed,
    Sha,
    Text,
)

Role = Literal["baseline", "treatment"]
ExitReason = Literal[
    "completed", "nonzero_exit", "timed_out", "oom_killed", "startup_failed", "supervisor_error"
]
Metrics = Annotated[dict[Text, Num], Field(min_length=1)]
Seconds = Annotated[Num, Field(ge=0)]
EligibleFamilies = Annotated[list[EligibleFamily], Distinct]


class Checkpoint(Frozen):
    """An arena's saved state, from which every arm of a cell starts."""

    benchmark_id: Printable
    checkpoint_id: Printable
    group_id: Printable
    source_revision: Printable
    origin_state_hash: Sha
    replay_identity: Sha
    locked_dependency_hashes: Dependencies
    visible_state: VisibleState
    eligible_families: EligibleFamilies

    @property
    def hash(self) -> str:
        """The checkpoint's digest, which covers its visible state by digest."""
        return self.hash_given(self.visible_state.hash)

    def hash_given(self, visible_state_hash: str) -> str:
        """Return :attr:`hash`, for a caller who has the digest of the visible state already."""
        fields = {**vars(self), "visible_state_hash": visible_state_hash}
        del fields["visible_state"]
        return digest_of_valid(fields)


def _present(value: object) -> object:
    if value is None:
        raise ValueError("should not be null")
    return value


class SelectorFields(Frozen):
    """What a policy arm chose, and the digests of what it chose from. Null for other arms."""

    selector_decision: JsonObject | None = None
    selector_input_state_hash: Sha | None = None
    selector_feature_hash: Sha | None = None

    @model_validator(mode="after")
    def _both_inputs(self) -> Self:
        if (self.selector_input_state_hash is None) != (self.selector_feature_hash is None):
            raise ValueError("give both of the selector's input digests, or neither")
        return self


class Payload(SelectorFields):
    """The agent's input for one arm."""

    arm_id: Printable
    release_id: Printable
    family: Family
    profile_kind: Profile
    payload: Annotated[Json, AfterValidator(_present)]

    @property
    def hash(self) -> str:
        """The digest of the whole payload."""
        return digest_of_valid(vars(self))


class _Origin(Frozen):
    origin_state_hash: Sha
    replay_identity: Sha
    seed: Seed
    locked_dependency_hashes: Dependencies


class _ArmPair(_Origin):
    benchmark_id: Printable
    checkpoint_id: Printable
    source_revision: Printable

    @property
    def hash(self) -> str:
        """The digest of the whole request or receipt."""
        return digest(self.plain())


class RequestArm(Frozen):
    """One arm of a request, with the payload to run."""

    role: Role
    arm_id: Printable
    payload: Json


class PairRequest(_ArmPair):
    """What a bridge is asked to run: two arms, from one checkpoint and seed."""

    arms: Annotated[list[RequestArm], Field(min_length=2, max_length=2)]
    """The baseline, then the treatment."""


class ReceiptArm(_Origin):
    """What a bridge states of one arm: its origin, and the instance that it ran in."""

    role: Role
    arm_id: Printable
    runtime_instance_id: Sha
    completed: Yes


class PairReceipt(_ArmPair):
    """What a bridge states that it ran."""

    bridge_id: Printable
    bridge_revision: Sha
    scorer_id: Printable
    scorer_revision: Sha
    arms: list[ReceiptArm]

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        _require_both_roles([arm.role for arm in self.arms])
        return self

    def arm(self, role: Role) -> ReceiptArm:
        """Return the receipt's baseline or treatment."""
        return next(arm for arm in self.arms if arm.role == role)


class Usage(Frozen):
    """The calls, tokens, time and money that one arm used."""

    model_calls: Count
    retrieval_calls: Count
    tool_calls: Count
    embedding_calls: Count
    unpriced_model_calls: Count
    input_tokens: Count
    output_tokens: Count
    cpu_seconds: Amount
    accelerator_seconds: Amount
    cost_usd: Amount
    compute_cost_usd: Amount

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if float(self.cost_usd) + float(self.compute_cost_usd) == float("inf"):
            raise ValueError("the costs are too large to add")
        return self

    @classmethod
    def of(cls, given: Mapping[str, object], place: str = "usage") -> Self:
        """Like ``parse``, with zero for whatever is not given."""
        zero = {name: 0 if f.annotation is int else 0.0 for name, f in cls.model_fields.items()}
        return cls.parse({**zero, **given}, place)

    @property
    def total_cost_usd(self) -> float:
        """The cost of model calls and of compute together."""
        return self.cost_usd + self.compute_cost_usd


class ArmResult(Frozen):
    """The metrics, trace digest and usage of one arm."""

    role: Role
    arm_id: Printable
    metrics: Metrics
    trace_hash: Sha
    usage: Usage


class ResourceReceipt(Frozen):
    """What a supervisor measured of one process, and how the process ended."""

    limit_hash: Sha
    wall_seconds: Seconds
    supervisor_identity: Annotated[JsonObject, Field(min_length=1)]
    image_identity: Annotated[JsonObject, Field(min_length=1)]
    cpu_seconds: Seconds | None
    peak_rss_bytes: Count | None
    accelerator_seconds: Seconds | None
    accelerator_peak_memory_bytes: Count | None
    exit_code: int | None
    oom_killed: bool
    timed_out: bool
    exit_reason: ExitReason

    @model_validator(mode="after")
    def _agrees_with_its_reason(self) -> Self:
        reason = self.exit_reason
        if (self.oom_killed, self.timed_out) != (reason == "oom_killed", reason == "timed_out"):
            raise ValueError(f"oom_killed or timed_out contradicts the exit_reason {reason}")
        if (reason == "completed" and self.exit_code) or (
            reason == "nonzero_exit" and not self.exit_code
        ):
            raise ValueError(f"exit_code contradicts the exit_reason {reason}")
        return self

    @property
    def hash(self) -> str:
        """The digest of the whole receipt."""
        return digest(self.plain())


class BridgeAnswer(Frozen):
    """What a bridge returns for a pair: its receipt, and a result for each arm."""

    receipt: PairReceipt
    arms: list[ArmResult]
    resource_receipts: list[ResourceReceipt] = []

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        _require_both_roles([arm.role for arm in self.arms])
        return self

    def arm(self, role: Role) -> ArmResult:
        """Return the result of the baseline or of the treatment."""
        return next(arm for arm in self.arms if arm.role == role)


def _require_both_roles(roles: list[Role]) -> None:
    if sorted(roles) != ["baseline", "treatment"]:
        raise ValueError("arms should be one baseline and one treatment")
