"""One run directory, read and recomputed."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from typing import Any

from pydantic import ConfigDict

from ....domain.common.canonical import canonical, digest
from ....domain.formats.agentinputlab import rules
from ....domain.formats.agentinputlab.compare import differences
from ....domain.formats.agentinputlab.manifest import Manifest
from ....domain.formats.agentinputlab.plan import CellPlan, PlannedCell
from ....domain.formats.agentinputlab.types import Sha, Version1
from ....ledger.errors import EvidenceError, InputError
from ....ledger.findings import Finding, Rule
from ....ledger.format import strictjson
from ....ledger.format.model import Frozen
from ..source import Source
from . import layout
from .identity import Driver, IdentityFile, require_arena_driver
from .journal import RunJournal, read_journal
from .results import CellResult, read_result

_SHOWN_PATHS = 5


class _PlanFile(Frozen):
    model_config = ConfigDict(extra="ignore")
    unit_inventories: dict[str, list[str]]
    shard_index: int | None
    shard_count: int | None


class _Index(Frozen):
    schema_version: Version1
    results: dict[Sha, Sha]


@dataclass(frozen=True)
class RunDirectory:
    """A run whose manifest, plan and driver are sound. ``findings`` concern its results."""

    place: str
    plan: CellPlan
    identity: IdentityFile
    driver: Driver
    cells: dict[str, PlannedCell]
    """By cell id, in plan order."""
    results: dict[str, CellResult]
    result_set_hash: str
    journal: RunJournal
    findings: list[Finding]

    def summary(self) -> dict[str, Any]:
        """Return the figures that agentinputlab's own verification gives, under its names."""
        plan, manifest = self.plan, self.plan.manifest
        profile = {
            "manifest_hash": manifest.hash,
            "driver_hash": self.identity.driver_hash,
            "profile_kind": manifest.estimand_profile_kind,
        }
        complete = len(self.results) == len(plan)
        return {
            "study_id": manifest.study_id,
            "identity_hash": self.identity.identity_hash,
            "plan_hash": plan.hash,
            **profile,
            "comparison_profile_hash": digest({"schema_version": 1, **profile}),
            "planned_cells": len(plan),
            "completed_cells": len(self.results),
            "complete": complete,
            # The arena driver aborts a cell that goes wrong, and so writes no failed one.
            "succeeded_cells": len(self.results),
            "failed_cells": 0,
            "all_succeeded": complete,
            "is_shard": plan.parent is not None,
            "parent_plan_hash": None if plan.parent is None else plan.parent.hash,
            "shard_index": plan.shard_index,
            "shard_count": plan.shard_count,
        }


def read_run(folder: Source) -> RunDirectory:
    """Read a run directory.

    Raises:
        InputError: A file is missing, linked or not JSON, or another driver made the run.
        EvidenceError: The manifest, the plan or the driver is unsound, so no result can be
            checked. It carries the findings.
    """
    plan, identity, driver = _read_setup(folder)
    stated_index = layout.control_file(folder, layout.INDEX)
    with _failing(rules.INDEX):
        index = _Index.parse(stated_index, layout.INDEX).results
    cells = {cell.cell_id: cell for cell in plan}
    files = layout.member(folder, layout.RESULTS)
    findings: list[Finding] = []
    results: dict[str, CellResult] = {}
    # The digest of all results as one array, taken as they go by.
    result_set = sha256(b"[")
    for cell_id, checksum in sorted(index.items()):
        name = f"{layout.RESULTS}/{cell_id}.json"
        file = files and layout.member(files, f"{cell_id}.json")
        data = file.read() if file and not file.is_folder else None
        if problem := _index_problem(cell_id in cells, data, checksum):
            findings.append(rules.INDEX.broken(f"{name} {problem}"))
            continue
        try:
            value = strictjson.loads(data or b"", name)
        except InputError as error:
            findings.append(rules.RESULT.broken(str(error)))
            continue
        result, problems = read_result(value, cells[cell_id], plan, driver)
        findings += _broken(rules.RESULT, name, problems)
        if result:
            result_set.update((b"," if results else b"") + canonical(value))
            results[cell_id] = result
    result_set.update(b"]")

    journal = read_journal(folder)
    # A file's name need not be valid text, and these are signed.
    unindexed = sorted(ascii(name)[1:-1] for name in layout.result_names(folder) - set(index))
    disagreements = [
        *journal.problems,
        *journal.disagreements(cells, index.keys() & cells.keys()),
        *(f"results/{name}.json is not in the index, and is not counted" for name in unindexed),
    ]
    findings += [rules.JOURNAL.broken(each) for each in disagreements]
    set_hash = result_set.hexdigest()
    return RunDirectory(
        str(folder), plan, identity, driver, cells, results, set_hash, journal, findings
    )


def _read_setup(folder: Source) -> tuple[CellPlan, IdentityFile, Driver]:
    names = (layout.MANIFEST, layout.PLAN, layout.IDENTITY)
    stated_manifest, stated_plan, stated_identity = (layout.control_file(folder, n) for n in names)

    with _failing(rules.MANIFEST):
        manifest = Manifest.parse(stated_manifest, layout.MANIFEST)
    with _failing(rules.PLAN):
        plan = _expand(manifest, _PlanFile.parse(stated_plan, layout.PLAN))
    wrong = differences(stated_plan, plan.plain())
    _require(
        _broken(rules.PLAN, layout.PLAN, (f"{p} is not what the manifest gives" for p in wrong))
    )

    with _failing(rules.IDENTITY):
        identity = IdentityFile.parse(stated_identity, layout.IDENTITY)
    _require(_broken(rules.IDENTITY, layout.IDENTITY, identity.problems(plan)))
    require_arena_driver(identity, str(folder))
    with _failing(rules.DRIVER):
        driver = Driver.parse(identity)
    _require(driver.findings(manifest))
    return plan, identity, driver


def _expand(manifest: Manifest, stated: _PlanFile) -> CellPlan:
    plan = CellPlan(manifest, stated.unit_inventories)
    if stated.shard_index is None or stated.shard_count is None:
        return plan
    return plan.shard(stated.shard_index, stated.shard_count)


def _index_problem(planned: bool, data: bytes | None, checksum: str) -> str | None:
    if not planned:
        return "is in the index, but not in the plan"
    if data is None:
        return "is in the index, but missing"
    if sha256(data).hexdigest() == checksum:
        return None
    if sha256(data.replace(b"\r\n", b"\n")).hexdigest() == checksum:
        return "had its line end converted, and so fails its checksum; copy it as binary"
    return "does not match its checksum in the index"


def _broken(rule: Rule, name: str, problems: Iterable[str]) -> list[Finding]:
    # One edit can put every later digest out, and the first few places show where it was.
    return [rule.broken(f"{name}: {problem}") for problem in islice(problems, _SHOWN_PATHS)]


def _require(findings: list[Finding]) -> None:
    if findings:
        raise EvidenceError(findings[0].message, findings)


@contextmanager
def _failing(rule: Rule) -> Generator[None]:
    """Treat a file that is JSON, but not what it should be, as bad evidence."""
    try:
        yield
    except InputError as error:
        raise EvidenceError(str(error), [rule.broken(str(error))]) from None
