"""The prompt extension: fixed text for the model, declared to be older than the campaign."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from ....ledger.format.model import Sha256
from ...common.validators import No, Yes
from .fields import Ascending, HashedRecord, LongName, One, Positive
from .values import TypedObject, record_digest, record_json

RESERVED_KEY = "workload_prompt_extension"
"""Where a context holds the extension."""

MAX_PAYLOAD_BYTES = 65_536
_SECTIONS = (
    "action_semantics",
    "candidate_semantics",
    "constraints_and_invariants",
    "domain_context",
    "metric_semantics",
    "reasoning_guidance",
    "reference_facts",
)


def _payload(payload: dict[str, Any]) -> dict[str, Any]:
    if not payload or not payload.keys() <= set(_SECTIONS):
        raise ValueError(f"should have one or more keys, all among {', '.join(_SECTIONS)}")
    if len(record_json(payload)) > MAX_PAYLOAD_BYTES:
        raise ValueError(f"should take at most {MAX_PAYLOAD_BYTES} bytes as JSON")
    return payload


Payload = Annotated[TypedObject, AfterValidator(_payload)]
Arm = Literal["semantic", "matched_control"]
SourceKind = Literal["benchmark_specification", "preexisting_domain_knowledge", "public_reference"]


class Claims(HashedRecord):
    """What the author claims about where the text came from. Nothing can check it."""

    source_kind: SourceKind
    source_artifact_sha256s: Annotated[Ascending, Field(min_length=1)]
    frozen_before_campaign: Yes
    evaluator_outcomes_accessed: No
    campaign_traces_accessed: No
    tuned_on_benchmark_outcomes: No


class PromptProvenance(Claims):
    """The author's claims as a versioned record."""

    schema_version: One

    def digest(self) -> str:
        """Compute what an extension's ``provenance_sha256`` should be."""
        return record_digest("workload-prompt-provenance", self.record())


class _View(HashedRecord):
    schema_version: One
    extension_id: LongName
    extension_version: Positive
    extension_definition_sha256: Sha256
    arm: Arm
    view_sha256: Sha256


class PromptRecord(_View):
    """The extension as it stands in a context."""

    payload: Payload
    provenance: Claims
    evidence_status: Literal["static_preoptimization_context_not_measured_search_evidence"]


class Extension(_View):
    """The extension as a configuration pins it: the payload by digest alone."""

    payload_sha256: Sha256
    provenance_sha256: Sha256
    provenance: PromptProvenance

    def digest(self) -> str:
        """Compute what ``view_sha256`` should be."""
        view = self.record("view_sha256", "provenance")
        return record_digest("workload-prompt-extension-view", view)

    def shown(self, payload: dict[str, Any]) -> dict[str, Any]:
        """Return what a context must hold under the reserved key."""
        return self.record("payload_sha256", "provenance_sha256") | {
            "payload": payload,
            "provenance": self.provenance.record("schema_version"),
            "evidence_status": "static_preoptimization_context_not_measured_search_evidence",
        }
