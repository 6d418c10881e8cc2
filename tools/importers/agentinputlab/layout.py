"""Where run directories lie, and reading their files without following links.

agentinputlab writes ``<root>/<study>/<manifest hash>/<plan hash>/<driver hash>/``. The path is in
no digest, so a run directory may also be copied anywhere.
"""

from pathlib import Path
from typing import Any, cast

from ....ledger.errors import InputError
from ....ledger.format import strictjson
from ..source import Source

MANIFEST = "manifest.json"
PLAN = "plan.json"
IDENTITY = "run_identity.json"
INDEX = "result_index.json"
JOURNAL = "events.jsonl"
RESULTS = "results"
GUARDED = "operator_driver_fingerprint"

# An output root for each shard, gathered in one folder, puts the runs five levels down.
_DEEPEST = 5
# Notes, scripts and job logs gather beside shards, and are results of no format.
_CLUTTER = {".md", ".log", ".out", ".err", ".sh", ".py"}


def find_runs(source: Source, depth: int = _DEEPEST) -> list[Source]:
    """Return the folder if it is a run directory, or those in it if it holds nothing else."""
    if not source.is_folder:
        return []
    beside_index = (source.child(name) for name in (PLAN, MANIFEST, JOURNAL, RESULTS))
    if source.child(IDENTITY) or (source.child(INDEX) and any(beside_index)):
        return [source]
    children = _contents(source) if depth else []
    if not all(child.is_folder for child in children):
        return []
    found = [find_runs(child, depth - 1) for child in children]
    if any(not runs and _contents(child) for runs, child in zip(found, children, strict=True)):
        return []
    return [run for runs in found for run in runs]


def member(folder: Source, name: str) -> Source | None:
    """Return a file or folder of a run, if it is there.

    Raises:
        InputError: It is a symbolic link, which could lead anywhere on this machine.
    """
    for path in (folder.path / name, folder.path / f"{name}.gz"):
        _refuse_link(path)
    return folder.child(name)


def result_names(run: Source) -> set[str]:
    """Return the cell ids that have a file in ``results/``. Copies often lose it when empty."""
    folder = member(run, RESULTS)
    names = (child.path.name.removesuffix(".gz") for child in folder.children()) if folder else ()
    return {name.removesuffix(".json") for name in names if name.endswith(".json")}


def control_file(run: Source, name: str) -> Any:
    """Parse one of the four files that every run directory has.

    Raises:
        InputError: It is absent, or not strict JSON.
    """
    file = member(run, name)
    if file is None or file.is_folder:
        raise InputError(f"{run}: {name} is missing; copy the whole run directory")
    return strictjson.loads(file.read(), str(file))


def bare(fingerprint: object) -> dict[str, Any]:
    """Return the driver's own fingerprint, without the guard that the command line adds."""
    if not isinstance(fingerprint, dict):
        return {}
    members = cast("dict[str, Any]", fingerprint)
    inner = members.get(GUARDED)
    return cast("dict[str, Any]", inner) if isinstance(inner, dict) else members


def _contents(folder: Source) -> list[Source]:
    return [c for c in folder.children() if c.is_folder or c.path.suffix not in _CLUTTER]


def _refuse_link(path: Path) -> None:
    try:
        linked = path.is_symlink()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if linked:
        raise InputError(f"{path}: a run directory may hold no symbolic link; copy the file in")
