"""How close ``run --concurrency`` comes to the rate that a slow endpoint allows."""

import os
import subprocess
import sys
from collections.abc import Iterator

from evalledger.ledger.errors import InputError
from evalledger.tools.operations.ledgers import create_ledger
from support.mock_models import MockModel, write_echo_campaign

from .lines import Line, alternate, seconds
from .setting import Ledger, Setting

_CONCURRENCY = 32
_LATENCY = 0.2
_SYSTEMS = _TRIALS = 3
# The default setting of 40 gives 200 tasks.
_TASKS_FOR_EACH = 5


def concurrent_cells(setting: Setting) -> Iterator[Line]:
    """Time the whole command, with its start, its preflight and its close."""
    tasks = setting.tasks * _TASKS_FOR_EACH
    rounds = alternate(
        setting.rounds, lambda: _cells_a_second(setting, tasks), lambda: _CONCURRENCY / _LATENCY
    )
    name = f"Run {tasks * _SYSTEMS * _TRIALS:,} cells of 200 ms, {_CONCURRENCY} at once"
    yield Line(name, "the ideal rate", "cells/s", rounds, "at least", 0.8)


def _cells_a_second(setting: Setting, tasks: int) -> float:
    with setting.scratch() as folder, MockModel(_LATENCY) as model:
        ledger = Ledger.within(folder)
        create_ledger(ledger.location, ledger.home)
        write_echo_campaign(folder, tasks, _TRIALS)
        command = [sys.executable, "-P", "-m", "evalledger", "run", "--ledger", ledger.location]
        command += ["--concurrency", str(_CONCURRENCY)]
        variables = {"EVALLEDGER_HOME": str(folder / "home"), "MOCK_PORT": str(model.port)}

        def run() -> None:
            done = subprocess.run(
                command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
            )
            if done.returncode:
                raise InputError(f"the campaign did not finish: {done.stdout}{done.stderr}")

        return tasks * _SYSTEMS * _TRIALS / seconds(run)
