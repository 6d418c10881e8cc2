"""The reference campaigns, laid out in a workspace with builders that replay their transcripts."""

import json
import re
import shutil
import sys
from hashlib import sha256
from pathlib import Path

from evalledger.domain.formats.agentinputlab.config import CONFIG_CHECKSUM_VARIABLE, CONFIG_VARIABLE
from support.agentinputlab import ROOT, config_of, lines, plan_of, read
from support.shared import ROOT as PROJECT

MANIFEST = ("--manifest", "manifest.json")


def bind(space, variable, name, content):
    """Write a file, and set the variables for its path and its checksum."""
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    (space.folder / name).write_bytes(data)
    space.env[variable] = str(space.folder / name)
    space.env[f"{variable}_SHA256"] = sha256(data).hexdigest()


def transcripts_of(campaign):
    path = f"campaigns/{campaign}/transcripts.jsonl"
    return lines(path) if (ROOT / path).exists() else []


def lay_out(space, campaign, *, manifest=None, config=None, transcripts=None):
    for name, value in read(f"campaigns/{campaign}/environment.json").items():
        space.env[name] = str(ROOT / value["file"]) if isinstance(value, dict) else value
    assert CONFIG_CHECKSUM_VARIABLE in space.env
    original = (ROOT / f"campaigns/{campaign}/config.json").read_bytes()
    bind(space, CONFIG_VARIABLE, "config.json", config or original)
    manifest = manifest or read(f"campaigns/{campaign}/manifest.json")
    (space.folder / "manifest.json").write_text(json.dumps(manifest))

    cells = {cell.cell_id: cell for cell in plan_of(campaign)}
    locks = config_of(campaign).benchmark_targets
    replayed = {}
    for each in transcripts or transcripts_of(campaign):
        cell = cells[each["cell_id"]]
        replayed[f"{cell.unit_id} {cell.model_slot} {cell.seed}"] = each | {
            "arm_ids": list(cell.arm_ids),
            "bridge_lock": locks[cell.target_key].bridge_lock.identity(),
        }
    (space.folder / "transcripts.json").write_text(json.dumps(replayed))
    shutil.copy(Path(__file__).with_name("replaying_builders.py"), space.folder / "demo_arena.py")
    # An earlier test in this process may have imported its own copy, with other transcripts.
    sys.modules.pop("demo_arena", None)
    sys.path[:] = [each for each in sys.path if not Path(each, "demo_arena.py").exists()]


POLICY_ARMS = ("locked_best_eligible_global", "eligibility_aware_selector")
FAMILY_BUILDER = """
def build(self, request):
    names = ("arm_id", "release_id", "family", "profile_kind")
    return {name: request[name] for name in names} | {
        "payload": {"apply": request.family, "seed": request.seed}
    }

Payloads.build = build
"""


def with_our_builder(space, **changes):
    """Lay out the policy campaign, with the payload builder that the guide locks."""
    page = (PROJECT / "docs" / "builders.md").read_text("utf-8")
    lock = json.loads(re.search(r"```json\n(.*?)```", page, re.S)[1])
    config = read("campaigns/policy/config.json")
    for arm_id in POLICY_ARMS:
        config["arms"][arm_id]["payload_builder"] = lock | changes
    lay_out(space, "policy", config=config)
    with (space.folder / "demo_arena.py").open("a") as builders:
        builders.write(FAMILY_BUILDER)
