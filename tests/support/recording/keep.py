"""Writing a release's folder: its ledger in every form, and what its commands printed."""

import gzip
import json
import shutil
from pathlib import Path

from evalledger.tools.example import starter_files
from support.campaigns import write_campaign
from support.pinned import run_pinned
from support.postgres import Server
from support.surface import promised
from support.workspace import Workspace

COMMANDS = ("report", "log --type pair.recorded --from 350", "show 4", "why 8", "gate list")


def keep_ledger(space, folder):
    space.ok("seal", "-o", folder / "seal")
    space.ok("export", folder / "archive.zip")
    _write(folder / "evalledger.db.gz", gzip.compress(space.ledger.read_bytes(), mtime=0))
    with Server() as server:
        space.ok("copy", space.ledger, server.url("released"))
        _write(folder / "postgres.sql.gz", gzip.compress(server.dump("released"), mtime=0))
    # The rest of a home holds keys and local paths.
    for part in ("trusted", "seals"):
        shutil.copytree(space.home.folder / part, folder / "home" / part)


def keep_receipts(space, outside, folder):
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
        name = Path(shutil.copy(receipt, space.folder)).name
        verified = space.ok("verify", name, *outside.options)
        kept = {key: verified[key] for key in ("verdict", "findings", "size", "root", "events")}
        _expect(folder, f"verify-{receipt.stem}", kept)


def keep_reports(space, outside, folder):
    _expect(folder, "commands", {each: space.ok(*each.split()) for each in COMMANDS})
    _expect(folder, "audit", space.ok("audit", *outside.options))
    _expect(folder, "list", subjects := space.ok("list"))
    for number, subject in enumerate(subjects):
        _expect(folder, f"report-{number}", space.ok("report", subject["id"]))


def keep_pinned(commands, folder, scratch):
    for name, (command, code) in commands.items():
        answer = run_pinned(folder / "inputs", command, scratch / f"pinned-{name}")
        assert answer["exit"] == code, (command, answer)
        _expect(folder, f"pinned-{name}", {"command": command, **answer})


def keep_programs(folder, scratch):
    """Keep the starter files, a plan with its id, and the public surface."""
    for name, text in starter_files().items():
        _write(folder / "example" / name, text.encode())
    planned = write_campaign(Workspace(scratch / "planned").init())
    _expect(folder, "plan", planned.ok("preflight")["id"])
    for name in ("arena.py", "campaign.toml"):
        _write(folder / "planned" / name, (planned.folder / name).read_bytes())
    _write_json(folder / "surface.json", promised())


def _expect(folder, name, printed):
    _write_json(folder / "expected" / f"{name}.json", printed)


def _write_json(path, value):
    _write(path, json.dumps(value, indent=1, sort_keys=True).encode() + b"\n")


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
