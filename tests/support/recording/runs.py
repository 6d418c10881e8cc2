"""Live and imported runs."""

import json
import os
import subprocess
import sys

from evalledger.tools.importers.live import record
from support.shared import ROOT

INSPECT_TASKS = ROOT / "tests/tools/importers/live/inspect_features.py"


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
    (space.folder / "subjects.csv").write_text("id,subject,score\n1,law,1\n2,law,1\n3,art,0\n")
    space.ok("import", "subjects.csv", "--group-column", "subject")


def inspect_runs(space):
    """A retry, added and skipped samples and a vote, on Inspect's mock model."""
    folders = {name: str(space.folder / name) for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME")}
    subprocess.run(
        [sys.executable, INSPECT_TASKS, "grown", "stopped", "voted"],
        cwd=space.folder,
        env={**os.environ, **space.env, **folders, "EVALLEDGER_LEDGER": str(space.ledger)},
        check=True,
    )
    space.ok("import", next(space.folder.glob("logs/grown/*.eval")), "--keep-text")
