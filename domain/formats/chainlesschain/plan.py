"""What is fixed before the first round: the plan, and the manifest of who runs it."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...common.validators import Distinct
from .digests import own_digest, plain_digest
from .values import ROLES, CamelCaseRecord, Digest, Id, Metrics, Positive, Role

MAX_ROUNDS = 64

# The DER of an Ed25519 SubjectPublicKeyInfo, up to its 32 key bytes (RFC 8410).
SPKI_HEADER = bytes.fromhex("302a300506032b6570032100")

Ids = Annotated[list[Id], Distinct]


def key_digest(public_key: bytes) -> str:
    """Return the digest by which a manifest names a raw Ed25519 public key."""
    return plain_digest(SPKI_HEADER + public_key)


class Terms(CamelCaseRecord):
    """A plan without its tasks, which may be too many for an event."""

    schema_: Literal["chainlesschain.pm-exploration-plan/v1"] = Field(alias="schema")
    plan_id: Id
    suite_digest: Digest
    training_partition_digest: Digest
    environment_digest: Digest
    initial_memory_digest: Digest
    broad_branch_ids: Annotated[Ids, Field(min_length=1, max_length=8)]
    max_rounds: Positive
    max_tokens: Positive
    max_tool_calls: Positive
    max_wall_clock_ms: Positive
    max_consecutive_no_gain: Positive
    plan_digest: Digest

    @model_validator(mode="after")
    def _rounds_in_range(self) -> Self:
        if self.max_rounds > MAX_ROUNDS:
            raise ValueError(f"maxRounds should be at most {MAX_ROUNDS}")
        if self.max_consecutive_no_gain > self.max_rounds:
            raise ValueError("maxConsecutiveNoGain should be at most maxRounds")
        return self

    @property
    def limits(self) -> Metrics:
        """The budget for tokens, tool calls and time."""
        return Metrics.of(self.max_tokens, self.max_tool_calls, self.max_wall_clock_ms)


class ExplorationPlan(Terms):
    """A whole plan: its terms and its training tasks."""

    training_task_ids: Annotated[Ids, Field(min_length=1, max_length=10_000)]

    @property
    def terms(self) -> Terms:
        """The plan without its tasks."""
        fields = self.model_dump(by_alias=True, exclude={"training_task_ids"})
        return Terms.parse(fields, "the plan")


class Authority(CamelCaseRecord):
    """Who answers for a role: a name, the code that it runs and the key that it signs with."""

    role: Role
    authority_id: Id
    revision: Positive
    handler_artifact_digest: Digest
    public_key_digest: Digest


class RoleManifest(CamelCaseRecord):
    """The authority for each of the four roles, and the tools that may be called."""

    schema_: Literal["chainlesschain.pm-exploration-execution-manifest/v2"] = Field(alias="schema")
    plan_digest: Digest
    environment_digest: Digest
    runner: Authority
    grader: Authority
    merger: Authority
    evaluator: Authority
    tool_ids: Annotated[Ids, Field(max_length=128)]
    tool_policy_digest: Digest
    pre_run_seal_digest: Digest
    manifest_digest: Digest

    @model_validator(mode="after")
    def _roles_in_place(self) -> Self:
        for role, authority in self.authorities.items():
            if authority.role != role:
                raise ValueError(f"the {role} authority gives its role as {authority.role}")
        return self

    @property
    def authorities(self) -> dict[Role, Authority]:
        """Each role's authority."""
        return dict(
            zip(ROLES, (self.runner, self.grader, self.merger, self.evaluator), strict=True)
        )


Fault = tuple[str, str]
"""A reason code and what was found. Each caller has its own rule for a code."""


def plan_faults(plan: ExplorationPlan) -> Iterator[Fault]:
    """Yield a fault if the plan's digest does not recompute."""
    if own_digest(plan.plain(), "planDigest") != plan.plan_digest:
        yield "plan_digest", "the plan's fields do not give its planDigest"


def manifest_faults(
    manifest: RoleManifest, plan: ExplorationPlan, keys: Mapping[Role, bytes]
) -> Iterator[Fault]:
    """Check a manifest against itself, its plan and the four raw public keys."""
    authorities = manifest.authorities
    if len({each.authority_id for each in authorities.values()}) < len(ROLES):
        yield "roles_not_independent", "two roles share an authority id; give each its own"
    if len({each.public_key_digest for each in authorities.values()}) < len(ROLES):
        yield "roles_not_independent", "two roles share a key; give each its own"
    if own_digest(manifest.plain(), "manifestDigest") != manifest.manifest_digest:
        yield "manifest_digest", "the manifest's fields do not give its manifestDigest"
    if manifest.plan_digest != plan.plan_digest:
        yield "manifest_plan", "the manifest names another plan"
    if manifest.environment_digest != plan.environment_digest:
        yield "manifest_plan", "the manifest and the plan name different environments"
    for role, authority in authorities.items():
        if key_digest(keys[role]) != authority.public_key_digest:
            yield "key_mismatch", f"the {role} key is not the Ed25519 key that the manifest names"
