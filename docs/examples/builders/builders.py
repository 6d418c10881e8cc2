import secrets
from hashlib import sha256


def sha(text):
    return sha256(text.encode()).hexdigest()


SLOTS = "agent_model official_runtime corpus preprocessing index embedder retriever reranker"
DEPENDENCIES = {slot: sha(slot) for slot in [*SLOTS.split(), "reader", "scorer"]}
BRIDGE = {
    "bridge_id": "toy",
    "bridge_revision": sha("1"),
    "scorer_id": "toy",
    "scorer_revision": sha("1"),
}


class Builder:
    def fingerprint(self):
        return {"revision": 1}

    def preflight(self, parameters):
        return []


class Checkpoints(Builder):
    builder_kind = "arena_checkpoint"

    def build(self, request):
        unit = request.checkpoint_id
        return {
            "benchmark_id": request.benchmark_id,
            "checkpoint_id": unit,
            "group_id": unit,
            "source_revision": request.source_revision,
            "origin_state_hash": sha(unit),
            "replay_identity": sha(f"{unit} {request.seed}"),
            "locked_dependency_hashes": DEPENDENCIES,
            "visible_state": {"query": f"Refund {unit}"},
            "eligible_families": ["clarify"],
        }


class Payloads(Builder):
    builder_kind = "arm_payload"

    def build(self, request):
        named = {key: request[key] for key in ("arm_id", "release_id", "family", "profile_kind")}
        question = " Which card?" if request.family == "clarify" else ""
        return {**named, "payload": request.checkpoint.visible_state.query + question}


class Bridges(Builder):
    builder_kind = "atomic_bridge"

    def build(self, request):
        return {
            **BRIDGE,
            "atomic_replay_contract": "agentinputlab.atomic_external_pair.v1",
            "benchmark_id": request.checkpoint.benchmark_id,
            "source_revision": request.checkpoint.source_revision,
            "locked_dependency_hashes": DEPENDENCIES,
            "evaluate_pair": evaluate_pair,
        }


def evaluate_pair(request):
    origin = ("origin_state_hash", "replay_identity", "seed", "locked_dependency_hashes")
    receipts, results = [], []
    for arm in request.arms:
        named = {"role": arm.role, "arm_id": arm.arm_id}
        instance = {"runtime_instance_id": secrets.token_hex(32), "completed": True}
        receipts.append({**named, **instance, **{key: request[key] for key in origin}})
        solved = float("?" in arm.payload)
        metrics = {"solved": solved, "contract_preserved": 1, "privileged_leakage": 0}
        results.append({**named, "metrics": metrics, "trace_hash": sha(arm.payload)})
    return {"receipt": {**request, **BRIDGE, "arms": receipts}, "arms": results}
