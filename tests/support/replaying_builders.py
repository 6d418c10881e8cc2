"""Plain builders that answer from ``transcripts.json`` beside them. Copied as ``demo_arena``."""

import json
from pathlib import Path

HERE = Path(__file__).parent
CELLS = json.loads((HERE / "transcripts.json").read_text())
LOCKED = ("bridge_id", "bridge_revision", "scorer_id", "scorer_revision")


def transcript(unit, request):
    return CELLS[f"{unit} {request.model_slot} {request.seed}"]


class Builder:
    def fingerprint(self):
        return {"builder_id": f"demo.{self.builder_kind}", "revision": 3, "note": "naïve ✓"}

    def preflight(self, parameters):
        return parameters.get("blockers", [])


class PlainCheckpoints(Builder):
    builder_kind = "arena_checkpoint"

    def build(self, request):
        return transcript(request.checkpoint_id, request)["checkpoint"]


class Checkpoints(PlainCheckpoints):
    def preflight_units(self, request):
        return [f"unknown unit {unit}" for unit in request.unit_ids if unit.startswith("missing")]

    def preflight_group_ids(self, request):
        return {unit: f"task-{unit.partition('#')[0]}" for unit in request.unit_ids}


class Payloads(Builder):
    builder_kind = "arm_payload"

    def build(self, request):
        cell = transcript(request.checkpoint.checkpoint_id, request)
        return cell["payloads"][cell["arm_ids"].index(request.arm_id)]


class Bridges(Builder):
    builder_kind = "atomic_bridge"

    def build(self, request):
        checkpoint = request.checkpoint
        cell = transcript(checkpoint.checkpoint_id, request)
        answers = dict(zip(cell["arm_ids"][1:], cell["pairs"], strict=False))
        return {
            "atomic_replay_contract": "agentinputlab.atomic_external_pair.v1",
            "benchmark_id": checkpoint.benchmark_id,
            "source_revision": checkpoint.source_revision,
            "locked_dependency_hashes": checkpoint.locked_dependency_hashes,
            **{name: cell["bridge_lock"][name] for name in LOCKED},
            "evaluate_pair": lambda pair: answers[pair.arms[1].arm_id],
        }


checkpoint, checkpoint_plain, payload, bridge = Checkpoints, PlainCheckpoints, Payloads, Bridges
