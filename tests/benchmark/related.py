"""The report of one run among many on the same tasks, beside the audit of them all.

Both are timed as whole commands. The scores are synthetic.
"""

import io
import json
import os
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from random import Random
from unittest import mock

from evalledger.ledger.errors import EvidenceError
from evalledger.tools.cli.main import run
from evalledger.tools.operations.ledgers import create_ledger

from .audited import run_command
from .lines import Line, alternate, seconds
from .setting import Ledger, Setting

# The default setting of 40 gives 200 runs of 1,000 tasks.
_RUNS_FOR_EACH, _TASKS_FOR_EACH = 5, 25
# Each tag is an event, and a ledger with too few events gets no stored view.
_TAGS = ("topic", "level", "language", "origin")


def one_among_many(setting: Setting) -> Iterator[Line]:
    runs = setting.tasks * _RUNS_FOR_EACH
    for tasks, overlapping in (("the same tasks", False), ("overlapping tasks", True)):
        ledger = _ledger(setting, overlapping=overlapping)
        run_id = json.loads(run_command(ledger, "list", "--json"))[0]["id"]
        report = ["report", run_id, "--json"]
        printed = {run_command(ledger, *report, *options) for options in ([], [], ["--no-cache"])}
        if len(printed) != 1 or len(json.loads(printed.pop())["related"]) != runs - 1:
            raise EvidenceError("the list of related work is wrong; please report this")
        for state, options in (("no cache", ["--no-cache"]), ("verified before", [])):
            timers = [partial(_time, ledger, *each, *options) for each in (report, ["audit"])]
            name = f"Report of 1 of {runs} runs on {tasks}, {state}"
            yield Line(
                name, "their audit", "ms", alternate(setting.rounds, *timers), "at most", 1.5
            )


def _time(ledger: Ledger, *arguments: str) -> float:
    return 1000 * seconds(partial(run_command, ledger, *arguments))


def _ledger(setting: Setting, *, overlapping: bool) -> Ledger:
    """Return a ledger of imported runs, which is built unless an earlier run left it."""
    folder = setting.folder / f"related-{setting.tasks}-{'overlapping' if overlapping else 'same'}"
    if not folder.exists():
        with setting.scratch() as scratch:
            ledger = Ledger.within(scratch / "new")
            create_ledger(ledger.location, ledger.home)
            for number in range(setting.tasks * _RUNS_FOR_EACH):
                first = number if overlapping else 0
                tasks = range(first, first + setting.tasks * _TASKS_FOR_EACH)
                _import(ledger, scratch / f"system{number}.csv", tasks, Random(number))
            (scratch / "new").rename(folder)
    return Ledger.within(folder)


def _import(ledger: Ledger, path: Path, tasks: range, random: Random) -> None:
    tags = ",".join("a" for _ in _TAGS)
    rows = (f"repo__issue-{task}x,{random.randint(0, 1)},{tags}\n" for task in tasks)
    path.write_text(f"task_id,score,{','.join(_TAGS)}\n" + "".join(rows))
    options = [f"--tag-column={name}" for name in _TAGS]
    with (
        mock.patch.dict(os.environ, EVALLEDGER_HOME=str(ledger.home.folder)),
        redirect_stdout(io.StringIO()),
    ):
        if run(["import", str(path), *options, "--ledger", ledger.location]):
            raise EvidenceError(f"{path} could not be imported; please report this")
