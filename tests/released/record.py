"""Write what a release must be able to read for ever, into a new folder beside this file.

    PYTHONPATH=tests .venv/bin/python tests/released/record.py VERSION

The keys are made for the occasion and thrown away. All tasks and scores are synthetic.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from evalledger.domain.catalog import CATALOG
from evalledger.domain.formats.agentinputlab.arenas import BUILT_IN
from evalledger.domain.formats.agentinputlab.config import CONFIG_CHECKSUM_VARIABLE, CONFIG_VARIABLE
from evalledger.ledger.errors import RefusedError
from evalledger.tools.example import starter_files
from evalledger.tools.importers.live import record
from evalledger.tools.runners.workload import Ports
from support import workloads
from support.anchors import Outside
from support.campaigns import write_campaign
from support.explorations import Troupe
from support.manual import EXAMPLES, blocks
from support.postgres import Server
from support.shared import ROOT, data
from support.surface import promised
from support.workspace import Workspace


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
    space.ok("key", "grant", "approver", "--holder", "compliance")
    space.ok("gate", "request")
    space.ok("gate", "reject", "--reason", "not yet")
    space.ok("preflight", code=1)
    space.ok("gate", "approve", "--reason", "checked")
    gated = space.ok("run")["id"]
    space.ok("gate", "revoke", "--reason", "done")
    space.ok("retract", gated, "--task", "t00", "--reason", "its answer was in the prompt")
    space.ok("erase", "--containing", str(space.folder), "--reason", "tracebacks name local paths")
    space.ok("key", "rotate", "runner")
    space.ok("key", "rotate", "log")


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


def explorations(space):
    troupe = Troupe()
    troupe.scripts["runner"] = {"tools": ["pm.read"]}
    troupe.scripts["runner", "round-2"] = {"tools": ["pm.delete"]}
    with troupe.hosting(space) as host:
        host.round("task-a", "a")
        host.round("task-b", "b")
        troupe.clock.now = lambda: 1 / 0
        with suppress(ZeroDivisionError):
            host.round("task-b", "b")
        del troupe.clock.now
        host.round("task-b", "b")
        host.merge()
        host.enter_deep()
        host.round("task-a")
        host.evaluate()
    other = Workspace(space.folder / "other").init()
    with Troupe(id="elsewhere").hosting(other) as host:
        host.round("task-a", "a")
    other.ok("exploration", "export", "elsewhere", "-o", "case.json")
    space.ok("import", other.folder / "case.json")


def workload(space):
    with space.writing() as writer:
        ports = Ports(writer, workloads.Tuning(), "search")
        with suppress(RefusedError):
            ports.benchmark.open(workloads.PLAN.model_copy(update={"max_evaluations": 1}))
        workloads.search(ports)
        failing = Ports(writer, workloads.Plain(evaluate=lambda _: 1 / 0), "failing")
        with suppress(ZeroDivisionError):
            workloads.begin(failing)
    # Only AgentEvolve writes such a file. It is not ours to keep, so it is erased.
    case = space.ok("import", data("agent-evolve", "valid", "prepared-only.json"))["id"]
    space.ok("erase", case, "--reason", "another project's file")


def runs(space):
    with space.entered(), record("sums", tasks=["a", "b", "c"], system="toy") as run:
        run.result("a", 1)
        run.error("b", retry=True)
        run.result("b", 0.5)
    records = [
        {"task_id": task, "trial": trial, "reward": float(task > trial), "info": {}, "traj": ["hi"]}
        for task in range(3)
        for trial in range(2)
    ]
    (space.folder / "trials.json").write_text(json.dumps(records))
    space.ok("import", "trials.json", "--keep-text")


def keep(space, outside, folder):
    def write(name, content):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    def write_json(name, value):
        write(name, json.dumps(value, indent=1, sort_keys=True).encode() + b"\n")

    write("policy.txt", re.sub(rb" http\S+", b"", outside.policy.read_bytes()))
    write("tsa-root.crt", outside.authority.root_file.read_bytes())
    space.ok("seal", "-o", folder / "seal")
    space.ok("export", folder / "archive.zip")
    stored = space.ledger.read_bytes()
    assert bytes(space.folder) not in stored and bytes(ROOT) not in stored
    write("evalledger.db.gz", gzip.compress(stored, mtime=0))
    with Server() as server:
        space.ok("copy", space.ledger, server.url("released"))
        write("postgres.sql.gz", gzip.compress(server.dump("released"), mtime=0))
    for part in ("trusted", "seals"):
        shutil.copytree(space.home.folder / part, folder / "home" / part)

    (folder / "receipts").mkdir()
    for name, ref in {
        "event": space.ok("log", "--type", "pair.recorded")[0]["id"],
        "gate": space.ok("log", "--type", "gate.requested")[0]["stream"],
        "selector": space.ok("log", "--type", "selector.frozen")[0]["stream"],
        "run": space.ok("log", "--type", "run.opened")[0]["stream"],
    }.items():
        space.ok("receipt", ref, "-o", folder / "receipts" / f"{name}.json")
    approval = space.ok("log", "--type", "gate.approved")[0]["id"]
    space.ok("receipt", approval, "--attachments", "-o", folder / "receipts" / "attached.json")
    for receipt in (folder / "receipts").iterdir():
        # By its bare name, since findings quote it.
        verified = space.ok(
            "verify", Path(shutil.copy(receipt, space.folder)).name, *outside.options
        )
        kept = {key: verified[key] for key in ("verdict", "findings", "size", "root", "events")}
        write_json(f"expected/verify-{receipt.stem}.json", kept)
    commands = ["report", "log --type pair.recorded --from 350", "show 4", "why 8", "gate list"]
    write_json("expected/commands.json", {each: space.ok(*each.split()) for each in commands})
    write_json("expected/audit.json", space.ok("audit", *outside.options))
    write_json("expected/list.json", subjects := space.ok("list"))
    for number, subject in enumerate(subjects):
        write_json(f"expected/report-{number}.json", space.ok("report", subject["id"]))

    for name, text in starter_files().items():
        write(f"example/{name}", text.encode())
    planned = write_campaign(Workspace(space.folder / "planned").init())
    write_json("expected/plan.json", planned.ok("preflight")["id"])
    for name in ("arena.py", "campaign.toml"):
        write(f"planned/{name}", (planned.folder / name).read_bytes())
    write_json("surface.json", promised())


def require_every_event_type(space):
    stored = {(event["type"], event["schema"]) for event in space.ok("log")}
    known = {(fact.TYPE, fact.SCHEMA) for each in CATALOG.aggregates for fact in each.facts}
    assert stored == known, f"add a step that records {sorted(known - stored)}"


def main(version):
    folder = Path(__file__).resolve().parent / version
    folder.mkdir()
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        space = Workspace(Path(scratch) / "space").init("--origin", f"evalledger/{version}")
        for step in (selector, past_campaign, explorations, workload, runs):
            step(space)
        outside = Outside(Path(scratch), stack)
        campaigns(outside.serve(space))
        require_every_event_type(space)
        keep(space, outside, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
