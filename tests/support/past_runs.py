"""Copies of agentinputlab run directories, edited as a careful forger would edit them."""

import json
import shutil
from hashlib import sha256

from evalledger.domain.common.canonical import canonical, digest
from evalledger.domain.formats.agentinputlab.manifest import Manifest
from evalledger.domain.formats.agentinputlab.plan import CellPlan
from support.agentinputlab import ROOT, run_dir


def copy_run(name, folder):
    shutil.copytree(run_dir(name), folder, copy_function=shutil.copyfile)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755)
    return folder


def case_run(case, folder):
    copy_run(case["campaign"], folder)
    overlay = ROOT / case["overlay"] if case["overlay"] else None
    for file in overlay.rglob("*.json*") if overlay else ():
        (folder / file.relative_to(overlay)).write_bytes(file.read_bytes())
    for name in case["delete"]:
        (folder / name).unlink()
    return folder


def edit(path, change):
    value = json.loads(path.read_bytes())
    change(value)
    path.write_bytes(canonical(value) + b"\n")


def reindex(run):
    results = {f.stem: sha256(f.read_bytes()).hexdigest() for f in (run / "results").iterdir()}
    edit(run / "result_index.json", lambda index: index.update(results=results))


def edit_result(run, change):
    """Change the first result file, and update its checksum."""
    edit(min((run / "results").iterdir()), change)
    reindex(run)


def edit_identity(run, change):
    """Change ``run_identity.json``, and update the digests around the fingerprint."""

    def rehash(value):
        change(value)
        value["identity"]["driver_hash"] = digest(value["driver_fingerprint"])
        value["identity_hash"] = digest(value["identity"])

    edit(run / "run_identity.json", rehash)


def shard_run(name, index, count, folder):
    """Write what agentinputlab would have written for one shard of a whole run."""
    run = copy_run(name, folder)
    manifest = Manifest.from_json((run / "manifest.json").read_bytes(), "manifest")
    inventories = json.loads((run / "plan.json").read_bytes())["unit_inventories"]
    shard = CellPlan(manifest, inventories).shard(index, count)
    kept = {cell.cell_id for cell in shard}
    (run / "plan.json").write_bytes(canonical(shard.plain()) + b"\n")
    edit_identity(run, lambda value: value["identity"].update(plan_hash=shard.hash))
    for file in list((run / "results").iterdir()):
        if file.stem in kept:
            edit(file, lambda value: value.update(plan_hash=shard.hash))
        else:
            file.unlink()
    reindex(run)
    lines = (run / "events.jsonl").read_bytes().splitlines(keepends=True)
    (run / "events.jsonl").write_bytes(
        b"".join(x for x in lines if json.loads(x)["cell_id"] in kept)
    )
    return run


def rebind(run, name, **identity):
    """Change what the command line recorded of one prerequisite, with every digest over it."""

    def change(value):
        guard = value["driver_fingerprint"]
        receipt, covered = guard["frozen_binding_receipt"], []
        for binding in receipt["bindings"]:
            binding["identity"].update(identity if binding["name"] == name else {})
            covered.append({key: each for key, each in binding.items() if key != "binding_hash"})
            binding["binding_hash"] = digest(covered[-1])
        receipt["receipt_hash"] = guard["frozen_binding_receipt_hash"] = digest(
            {"schema_version": 1, "manifest_hash": receipt["manifest_hash"], "bindings": covered}
        )

    edit_identity(run, change)
