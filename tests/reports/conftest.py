import csv

import pytest

from support.campaigns import small_campaign, write_campaign
from support.reports import HOSTILE, MISHAPS


@pytest.fixture(scope="session")
def studied(tmp_path_factory):
    """Two campaigns and a run on the same tasks. Tests write files here, but never events."""
    space = small_campaign(
        tmp_path_factory.mktemp("studied"), tasks=12, hook=MISHAPS, keys="max_attempts = 2"
    )
    first = space.ok("run", code=3)["id"]
    then = space.ok("audit")["size"]
    space.ok("report", first, "-o", "then.html", "-o", "then.md", "-o", "then.json")
    space.ok("report", "-o", "all-then.html")
    space.ok("retract", first, "--task", "t05", "--reason", HOSTILE[0])
    write_campaign(space, tasks=2, keys='models = ["a", "b"]')
    second = space.ok("run")["id"]
    with (space.folder / "scores.csv").open("w", newline="") as file:
        rows = [("t00", 1), *((task, 0) for task in HOSTILE), *((f"u{n}", 1) for n in range(6))]
        csv.writer(file).writerows([("task_id", "score"), *rows])
    space.first, space.second, space.then = first, second, then
    space.imported = space.ok("import", "scores.csv")["id"]
    return space
