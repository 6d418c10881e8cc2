"""What each role is asked. A request is never stored: whoever checks its receipt rebuilds it."""

from .digests import Json, with_digest
from .journal import ExplorationJournal, Round
from .plan import RoleManifest, Terms
from .receipts import ExecutionPayload
from .values import Role

# The fields of a request that its receipt repeats, besides the three that all repeat.
_REPEATED: dict[Role, tuple[str, ...]] = {
    "execution": ("roundId", "stage", "branchId", "taskId", "inputMemoryDigest"),
    "grader": ("roundId", "executionReceiptDigest", "outputMemoryDigest"),
    "merge": ("mergeId", "branchCheckpoints"),
    "evaluator": ("mergeReceiptDigest", "finalCheckpointDigest", "finalMemoryDigest"),
}


def binding(role: Role, request: Json) -> Json:
    """Return the payload fields that tie a role's receipt to ``request``."""
    names = ("planDigest", "environmentDigest", "requestDigest", *_REPEATED[role])
    return {name: request[name] for name in names}


def run_request(manifest: RoleManifest, plan: Terms, round_: Round) -> Json:
    """Return the request that the execution role answers in a round."""
    fields = {
        "suiteDigest": plan.suite_digest,
        "trainingPartitionDigest": plan.training_partition_digest,
        "toolPolicyDigest": manifest.tool_policy_digest,
        **round_.plain(),
    }
    return _request("run-request/v1", manifest, fields)


def grade_request(
    manifest: RoleManifest,
    execution: ExecutionPayload,
    receipt_digest: str,
    *,
    legacy: bool = False,
) -> Json:
    """Return the request that the grader answers about an execution.

    The ``legacy`` form leaves out the task and the run request. Only case files may use it.
    """
    fields = {
        "roundId": execution.round_id,
        "inputMemoryDigest": execution.input_memory_digest,
        "outputMemoryDigest": execution.output_memory_digest,
        "executionStatus": execution.status,
        "executionReceiptDigest": receipt_digest,
        "traceDigest": execution.trace_digest,
    }
    if legacy:
        return _request("grade-request/v1", manifest, fields)
    fields |= {"taskId": execution.task_id, "executionRequestDigest": execution.request_digest}
    return _request("grade-request/v2", manifest, fields)


def merge_request(manifest: RoleManifest, journal: ExplorationJournal, merge_id: str) -> Json:
    """Return the request to merge the newest memory of each branch."""
    fields = {
        "mergeId": merge_id,
        "baseMemoryDigest": journal.plan.initial_memory_digest,
        "branchCheckpoints": journal.branch_heads(),
    }
    return _request("merge-request/v1", manifest, fields)


def evaluation_request(manifest: RoleManifest, journal: ExplorationJournal) -> Json:
    """Return the request to evaluate the newest memory of the deep stage."""
    fields = {
        "mergeDigest": journal.merge_digest,
        "mergeReceiptDigest": journal.merge_receipt_digest,
        "finalCheckpointDigest": journal.last_checkpoint_digest,
        "finalMemoryDigest": journal.head(None),
    }
    return _request("evaluation-request/v1", manifest, fields)


def _request(kind: str, manifest: RoleManifest, fields: Json) -> Json:
    common = {
        "planDigest": manifest.plan_digest,
        "environmentDigest": manifest.environment_digest,
        "executionManifestDigest": manifest.manifest_digest,
    }
    return with_digest(kind, "requestDigest", common | fields)
