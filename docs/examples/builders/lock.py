import json
from pathlib import Path

from builders import BRIDGE, DEPENDENCIES, sha


def lock(name):
    # The digest is of the fingerprint as JSON: keys sorted, no spaces, text unescaped.
    return {"entrypoint": f"builders:{name}", "fingerprint_sha256": sha('{"revision":1}')}


profile = "controlled_adapter"
arms = {
    "no_op": {"release_id": "baseline.no_op", "family": "no_op", "profile_kind": profile},
    "clarify": {"release_id": "clarify.ask", "family": "clarify", "profile_kind": profile},
}
manifest = {
    "schema_version": 1,
    "study_id": "refunds",
    "stage": "smoke",
    "estimand_profile_kind": profile,
    "benchmarks": [{"cell_id": "shop", "split": "test", "unit_ids": ["order-1", "order-2"]}],
    "arms": [{"arm_id": name, **arm} for name, arm in arms.items()],
    "seeds": [0],
}
target = {
    "benchmark_id": "shop",
    "split": "test",
    "source_revision": "1",
    "checkpoint_builder": lock("Checkpoints"),
    "bridge_builder": lock("Bridges"),
    "bridge_lock": {**BRIDGE, "dependency_hashes_by_model_slot": {"default": DEPENDENCIES}},
    "outcome_contract": {
        "formula_id": "agentinputlab.valid_success.v1",
        "official_success_metric": "solved",
    },
}
config = {
    "schema_version": 3,
    "driver_id": "toy",
    "driver_revision_sha256": sha("1"),
    "baseline_arm_id": "no_op",
    "benchmark_targets": {"shop:test": target},
    "arms": {name: {**arm, "payload_builder": lock("Payloads")} for name, arm in arms.items()},
}
Path("manifest.json").write_text(json.dumps(manifest))
Path("config.json").write_text(json.dumps(config))
