"""Recording one result from Python, beside MLflow's ``log_metrics``, both on SQLite.

MLflow is the extra ``bench``. To keep it in another environment, name that one's interpreter in
``BENCH_MLFLOW_PYTHON``.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from unittest import mock

from evalledger import record
from evalledger.ledger.errors import InputError
from evalledger.tools.operations.ledgers import create_ledger

from .lines import Line, alternate, seconds
from .setting import Ledger, Setting

_SCORES = ("accuracy", "recall", "precision", "fluency", "safety")
_ASK_FOR_MLFLOW = "import importlib.util as u, sys; sys.exit(not u.find_spec('mlflow'))"
_MLFLOW = """
import sys, time
import mlflow
count, scores = int(sys.argv[1]), sys.argv[2:]
mlflow.set_tracking_uri("sqlite:///mlflow.db")
with mlflow.start_run():
    mlflow.log_metrics(dict.fromkeys(scores, 0.0), step=count)
    began = time.perf_counter()
    for step in range(count):
        mlflow.log_metrics(dict.fromkeys(scores, step / count), step=step, synchronous=True)
    print(count / (time.perf_counter() - began))
"""
_NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


def results(setting: Setting) -> Iterator[Line]:
    """Neither side's time includes opening or closing its run, or its first result."""
    name, baseline = "`record().result()` with five scores", "MLflow's `log_metrics`"
    python = os.environ.get("BENCH_MLFLOW_PYTHON") or sys.executable
    if subprocess.run([python, "-c", _ASK_FOR_MLFLOW], check=False).returncode:
        yield Line(name, f"{baseline}; install the extra `bench`", "calls/s", [], "at least", 15)
        return
    rounds = alternate(setting.rounds, lambda: _ours(setting), lambda: _mlflow(setting, python))
    yield Line(name, baseline, "calls/s", rounds, "at least", 15)


def _ours(setting: Setting) -> float:
    count = setting.appends
    with setting.scratch() as folder:
        ledger = Ledger.within(folder)
        create_ledger(ledger.location, ledger.home)
        with (
            mock.patch.dict(os.environ, EVALLEDGER_HOME=str(ledger.home.folder)),
            record("bench", range(count + 1), ledger=ledger.location) as run,
        ):

            def work() -> None:
                for task in range(count):
                    run.result(task, dict.fromkeys(_SCORES, task / count))

            run.result(count, dict.fromkeys(_SCORES, 0.0))
            return count / seconds(work)


def _mlflow(setting: Setting, python: str) -> float:
    # A tenth as many calls take about as long as ours.
    count = max(1, setting.appends // 10)
    # The user's own MLflow settings could name a server.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("MLFLOW_")}
    with setting.scratch() as folder:
        command = [python, "-c", _MLFLOW, str(count), *_SCORES]
        done = subprocess.run(
            command, cwd=folder, env=variables | _NO_TELEMETRY, capture_output=True, text=True
        )
    if done.returncode:
        raise InputError(f"MLflow failed: {done.stderr[-500:]}")
    return float(done.stdout.split()[-1])
