"""Reading what the command of a campaign wrote, in the way that ``check`` reads it."""

import json
import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...domain.run.assessment import UNCLEAR, UNREADABLE
from ...ledger.errors import InputError
from ..runners.campaign.command.results import HarnessOutput, HarnessRow
from .examine import CheckedFolder, examine
from .interface import Checked, Options
from .scores.checked import CheckedRun
from .scores.draft import Draft
from .tables.reading import RepeatedRowsError
from .tasklist import tasks_from

_FIRST_TRIAL = {"inspect-eval": 1, "inspect-json": 1, "tau-bench": 0, "tau2-bench": 0}
_WRITTEN_BY_LINE = (".jsonl", ".csv", ".tsv")


class LaunchOutputReader:
    """Implements the runner's ``HarnessReader``."""

    def task_ids(self, path: Path) -> list[str]:
        """Return the ids that a file lists, or raise InputError."""
        try:
            ids = tasks_from(str(path.absolute()))
        except InputError as error:
            raise InputError(f"evaluation.tasks: {str(error).removeprefix('--tasks ')}") from None
        assert not isinstance(ids, int)  # A whole path is no number.
        return ids

    def output(
        self, folder: Path, metrics: Sequence[str], *, keep_text: bool, killed: bool
    ) -> HarnessOutput:
        """Read a folder. If its writer was ``killed``, a file's last line may be cut short."""
        options = Options(keep_text=keep_text)
        with _without_torn_lines(folder, killed=killed) as whole:
            # A table may have any columns, so the plan's metrics are asked for by name first.
            output = _read(whole, replace(options, score_columns=metrics))
            if output.unreadable:
                plainly = _read(whole, options)
                if len(plainly.rows) > len(output.rows):
                    output = plainly
        # The messages are signed, so they give no whole path.
        output.unreadable = [each.replace(str(whole), "{out}") for each in output.unreadable]
        return output


def _read(folder: Path, options: Options) -> HarnessOutput:
    """Read a folder. Where a table gives one trial several rows, the first counts."""
    try:
        checked = _examine_with_first_repeats(folder, options)
    except InputError as error:
        return HarnessOutput(unreadable=[str(error)])
    output = HarnessOutput()
    output.unreadable = [f.message for f in checked.findings if f.rule in (UNREADABLE, UNCLEAR)]
    for draft in _drafts(checked):
        output.first_trial = _FIRST_TRIAL.get(draft.format)
        output.contradicted += draft.contradicted
        _add_rows(draft, output)
    if not output.rows and not output.unreadable:
        output.unreadable.append(
            f"it holds {checked.format} with no scores of single tasks; "
            "have the harness log its samples"
        )
    return output


def _examine_with_first_repeats(folder: Path, options: Options) -> Checked:
    # That option would turn a harness's own reader off, so it is given only when asked for.
    with suppress(RepeatedRowsError):
        checked = examine(folder, options)
        errors = checked.unreadable if isinstance(checked, CheckedFolder) else ()
        if not any(isinstance(each, RepeatedRowsError) for each in errors):
            return checked
    return examine(folder, replace(options, repeats="first"))


def _drafts(checked: Checked) -> Iterator[Draft]:
    if isinstance(checked, CheckedRun):
        yield checked.draft
    elif isinstance(checked, CheckedFolder):
        for _, each in checked.results:
            yield from _drafts(each)


def _add_rows(draft: Draft, output: HarnessOutput) -> None:
    labels: dict[int, dict[str, str]] = {}
    for figure in draft.figures:
        if len(figure.formula.parts) == 1:
            labels.setdefault(figure.formula.parts[0], {}).update(figure.labels)
    several_systems = len({each.get("system") for each in labels.values()}) > 1
    for index, part in enumerate(draft.parts):
        own = labels.get(index, {})
        names = {name: _name_of_score(name, draft, index, own) for name in part.score_names}
        for figure in draft.figures:
            formula = figure.formula
            is_a_mean = formula.statistic == "mean" and formula.reducer in ("mean", "each")
            if is_a_mean and formula.method is None and formula.score in names:
                output.means.setdefault(figure.name, set()).add(names[formula.score])
        suite = own.get("task") or draft.settings.get("task", "")
        system = own.get("system") if several_systems else None
        transcripts = dict(draft.transcripts.get(index, ()))
        for row, (task, trial) in enumerate(zip(part.tasks, part.trials, strict=True)):
            values = ((shown, part.score(name, row)) for name, shown in names.items())
            scores = {name: value for name, value in values if value is not None}
            transcript, usage = transcripts.get(row), draft.usage.get((task, trial))
            output.rows.append(HarnessRow(task, trial, scores, suite, system, transcript, usage))


def _name_of_score(name: str, draft: Draft, part: int, labels: dict[str, str]) -> str:
    """Return a score's name as the harness's own files spell it."""
    if labels.get("filter", "none") != "none":
        return f"{name},{labels['filter']}"
    return draft.score_columns.get(part, name)


@contextmanager
def _without_torn_lines(folder: Path, *, killed: bool) -> Generator[Path]:
    """Yield the folder, or a copy in which no file ends in the middle of a line.

    Such a line would hide the results above it, or turn a score of 0.75 into 0.7.
    """
    by_line = (each for each in folder.rglob("*") if each.suffix in _WRITTEN_BY_LINE)
    torn = [each for each in by_line if killed and each.is_file() and _is_torn(each)]
    if not torn:
        yield folder
        return
    with TemporaryDirectory() as temporary:
        copy = shutil.copytree(folder, Path(temporary, "out"), ignore_dangling_symlinks=True)
        for path in torn:
            content = path.read_bytes()
            (copy / path.relative_to(folder)).write_bytes(content[: content.rfind(b"\n") + 1])
        yield copy


def _is_torn(path: Path) -> bool:
    last_line = path.read_bytes().rpartition(b"\n")[2]
    if last_line and path.suffix == ".jsonl":
        try:
            json.loads(last_line)
        except ValueError:
            return True
        return False
    return bool(last_line)
