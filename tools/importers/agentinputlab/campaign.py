"""The run directories of one campaign, checked together: a whole run, or shards of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ....domain.formats.agentinputlab import rules
from ....ledger.errors import EvidenceError
from ....ledger.findings import Finding, Rule
from ..interface import Checked, Recorded
from ..source import Source
from .results import CellResult
from .run import RunDirectory, read_run
from .single import secrets_in

if TYPE_CHECKING:
    from ....ledger.write.writer import Writer

FORMAT = "agentinputlab-run"
_SHOWN_PER_RULE = 20


@dataclass(frozen=True, kw_only=True)
class CheckedRuns(Checked):
    """The checked run directories of one campaign."""

    runs: Sequence[RunDirectory]

    def record(self, writer: "Writer") -> Recorded:
        """Append what the ledger lacks of this campaign."""
        # Checking needs no ledger, and should not wait for its libraries to load.
        from .record import record_runs

        return record_runs(self.runs, writer)


def check_runs(folders: Sequence[Source]) -> Checked:
    """Check run directories that state the same whole plan and the same driver."""
    runs: list[RunDirectory] = []
    findings: list[Finding] = []
    for folder in folders:
        try:
            runs.append(read_run(folder))
            found = runs[-1].findings
        except EvidenceError as error:
            found = error.findings
        prefix = f"{folder}: " if len(folders) > 1 else ""
        findings += [replace(finding, message=prefix + finding.message) for finding in found]
    if len(runs) < len(folders):
        return Checked(format=FORMAT, findings=_abridged(findings))

    results: dict[str, CellResult] = {}
    for run in runs:
        for cell_id, result in run.results.items():
            if not results.setdefault(cell_id, result).same_as(result):
                message = f"{run.place}: cell {cell_id[:12]} has another result in an earlier run"
                findings.append(rules.ONE_RESULT.broken(message))
    plan = runs[0].plan.parent or runs[0].plan
    findings += secrets_in(plan.manifest, plan.inventories)
    findings += _prerequisite_changes(runs)
    if not any(finding.fails for finding in findings):
        if len(results) < len(plan):
            findings += _gaps(runs, len(plan))
        if results:
            findings += _unchecked(runs[0])

    ended = {
        cell_id
        for run in runs
        for cell_id, attempts in run.journal.attempts.items()
        if cell_id in run.cells and attempts[-1].end != "interrupted"
    }
    aborted = len(ended - results.keys())
    cells = {
        "planned": len(plan),
        "completed": len(results),
        "aborted": aborted,
        "missing": len(plan) - len(results) - aborted,
    }
    return CheckedRuns(
        format=FORMAT,
        findings=_abridged(findings),
        fields={"cells": cells, "runs": [{"path": run.place, **run.summary()} for run in runs]},
        lines=[
            f"Study {plan.manifest.study_id}, plan {plan.hash[:12]}: "
            f"{len(results):,} of {len(plan):,} cells have a result that recomputes."
        ],
        runs=runs,
    )


def _gaps(runs: Sequence[RunDirectory], planned: int) -> Iterator[Finding]:
    for run in runs:
        if left := len(run.plan) - len(run.results):
            yield rules.COMPLETE.broken(
                f"{run.place} is unfinished: {left:,} of its {len(run.plan):,} cells have no result"
            )
    if elsewhere := planned - len({cell for run in runs for cell in run.cells}):
        shards = ", ".join(f"{run.plan.shard_index} of {run.plan.shard_count}" for run in runs)
        yield rules.COMPLETE.broken(
            f"this is only shard {shards}, and {elsewhere:,} cells lie in other shards; "
            "check a folder that holds them all, or import each into one ledger"
        )


def _prerequisite_changes(runs: Sequence[RunDirectory]) -> Iterator[Finding]:
    seen = {pair for run in runs for pair in run.driver.prerequisites().items()}
    for name, contents in sorted(Counter(name for name, _ in seen).items()):
        if contents > 1:
            yield rules.PREREQUISITES.broken(f"the runs differ in the content of {name}")


def _unchecked(run: RunDirectory) -> Iterator[Finding]:
    manifest = run.plan.manifest
    absent = "checkpoints, payloads, requests and traces"
    if not manifest.trains_selectors:
        absent = f"states, features, groups, {absent}"
    notes = [
        "nothing in a run directory is signed, so a careful edit of a raw measurement cannot be "
        "seen, nor that the plan came first",
        f"the digests of {absent} cannot be recomputed: a run directory lacks their content",
    ]
    if run.driver.fingerprint.resolved_gate_bindings:
        notes.append("the gate receipt fits this run, but nothing shows who approved it")
    if run.driver.policies:
        notes.append("policy decisions fit their bindings, but the selector was not run again")
    for target in manifest.benchmarks:
        if len(manifest.arms_of(target)) == 2:
            notes.append(f"no-op parity was never tested on {target.key}, which has one treatment")
    return map(rules.UNCHECKED.broken, notes)


def _abridged(findings: Sequence[Finding]) -> list[Finding]:
    counts: Counter[Rule] = Counter()
    shown: list[Finding] = []
    for finding in findings:
        counts[finding.rule] += 1
        if counts[finding.rule] <= _SHOWN_PER_RULE:
            shown.append(finding)
    return shown + [
        rule.broken(f"and {count - _SHOWN_PER_RULE:,} more of this kind")
        for rule, count in counts.items()
        if count > _SHOWN_PER_RULE
    ]
