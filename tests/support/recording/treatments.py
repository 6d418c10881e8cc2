"""Paired campaigns, a selector, and a campaign that agentinputlab ran."""

import json
import os
import re
import subprocess
import sys
from hashlib import sha256
from unittest.mock import patch

from evalledger.domain.formats.agentinputlab.arenas import BUILT_IN
from evalledger.domain.formats.agentinputlab.config import CONFIG_CHECKSUM_VARIABLE, CONFIG_VARIABLE
from evalledger.tools.example import starter_files
from support.campaigns import write_campaign
from support.manual import EXAMPLES, blocks


def campaigns(space):
    """One that fails and is abandoned, and a gated one with a retry and a retraction."""
    write_campaign(space, tasks=2, hook="raise RuntimeError('no model')")
    space.run("run")
    space.ok("abandon", "sums", "--reason", "the model is gone")

    fail_once = (
        "import pathlib\n"
        "if task.id == 't03' and step == 'run' and not (mark := pathlib.Path('failed')).exists():\n"
        "    mark.touch()\n"
        "    raise RuntimeError('timed out')"
    )
    write_campaign(space, tasks=12, hook=fail_once, arena_keys="gated = true")
    space.ok("gate", "request")
    space.ok("gate", "reject", "sums", "--reason", "not yet")
    space.ok("preflight", code=1)
    space.ok("gate", "approve", "sums", "--reason", "checked")
    gated = space.ok("run")["id"]
    space.ok("gate", "revoke", "sums", "--reason", "done")
    space.ok("retract", gated, "--task", "t00", "--reason", "its answer was in the prompt")


def selector(space):
    (space.folder / "arena.py").write_text(starter_files()["arena.py"])
    for name, text in zip(
        ("discovery", "confirm"), blocks("docs/selectors.md", "toml"), strict=True
    ):
        tasks = f"tasks = {12 if name == 'discovery' else 3}"
        (space.folder / f"{name}.toml").write_text(re.sub(r"tasks = \d+", tasks, text))
    space.ok("run", "discovery.toml")
    space.ok("selector", "discover")
    for stage in ("fit", "calibrate", "freeze"):
        space.ok("selector", stage, "ridge_t_learner")
    space.ok("selector", "policy")
    space.ok("run", "confirm.toml")


def past_campaign(space):
    """The example of builders.md, in a built-in arena, run by agentinputlab itself."""
    from agentinputlab.experiments.cli import main as upstream

    arena = "tau3.banking_knowledge"
    builders = (EXAMPLES / "builders" / "builders.py").read_text("utf-8")
    lock = (EXAMPLES / "builders" / "lock.py").read_text("utf-8")
    lock = lock.replace("shop", arena).replace('"solved"', '"official_reward"')
    lock = lock.replace('revision": "1"', f'revision": "{BUILT_IN[arena].source_revision}"')
    lock = lock.replace("clarify.ask", "clarify.udcs.paper_spec_deterministic_route")
    (space.folder / "builders.py").write_text(
        builders.replace('"solved"', '"official_reward"') + TYPED
    )
    subprocess.run([sys.executable, "-c", lock], cwd=space.folder, check=True)
    manifest = json.loads((space.folder / "manifest.json").read_bytes())
    manifest["driver_entrypoint"] = "agentinputlab.experiments.drivers.external_arena:factory"
    manifest["benchmarks"][0] |= {
        "external": True,
        "source_revision": BUILT_IN[arena].source_revision,
    }
    manifest["metadata"] = {"requires_atomic_external_replay": True}
    (space.folder / "manifest.json").write_text(json.dumps(manifest))
    config = {
        CONFIG_VARIABLE: str(space.folder / "config.json"),
        CONFIG_CHECKSUM_VARIABLE: sha256((space.folder / "config.json").read_bytes()).hexdigest(),
    }
    with space.entered(), patch.dict(os.environ, config), patch("sys.path", [".", *sys.path]):
        assert upstream(["run", "manifest.json", "--execute", "--output-root", "theirs"]) == 0
    space.ok("import", next(space.folder.glob("theirs/**/plan.json")).parent)


TYPED = """
from types import SimpleNamespace

from agentinputlab import benchmarks as replay
from agentinputlab.contracts.enums import SemanticFamily
from agentinputlab.contracts.state import FrozenAgentState
from agentinputlab.experiments.drivers import external_arena as arena
from agentinputlab.observability.models import ResourceUsage


class Checkpoints(Checkpoints):
    def build(self, request):
        plain = super().build(request)
        plain["visible_state"] = FrozenAgentState(**plain["visible_state"])
        plain["eligible_families"] = (SemanticFamily("clarify"),)
        return arena.ExternalArenaCheckpoint(**plain)


class Payloads(Payloads):
    def build(self, request):
        named = (request.arm_id, request.release_id, request.family, request.profile_kind)
        return arena.ExternalArmPayload(*named, "Which card?" * (request.arm_id == "clarify"))


class Bridges(Bridges):
    def build(self, request):
        return SimpleNamespace(**super().build(request) | {"evaluate_pair": typed_pair})


class Request(dict):
    __getattr__ = dict.__getitem__


def typed_pair(pair):
    answer = evaluate_pair(Request({key: getattr(pair, key) for key in pair.__dataclass_fields__}))
    fields = replay.AtomicReplayReceipt.__dataclass_fields__
    receipt = {key: value for key, value in answer["receipt"].items() if key in fields}
    receipt["arms"] = tuple(replay.AtomicReplayArmReceipt(**each) for each in receipt["arms"])
    results = (replay.AtomicReplayArmResult(**arm, usage=ResourceUsage()) for arm in answer["arms"])
    return replay.AtomicReplayPairResult(replay.AtomicReplayReceipt(**receipt), tuple(results))
"""
