"""A home-made harness for campaigns with a command, which can be made to misbehave.

``old`` is right on the odd tasks, and ``New/GPT-5.1`` on all.
"""

import json
import sys

from support.systems import CRITERION
from support.workspace import Workspace

HARNESS = """\
import json, os, sys, time
from pathlib import Path

system, out, *rest = sys.argv[1:]
out, log = Path(out), Path("launched.log")
assert not any(out.iterdir())
with log.open("a") as file:
    file.write(json.dumps([system, *rest]) + "\\n")
launch = sum(json.loads(line)[0] == system for line in log.read_text().splitlines())
rows = [f"t{{n}},{{int(n % 2 or system != 'old')}},{{launch}}" for n in range(4)]
header = "task_id,accuracy,latency"

def write(rows, end="\\n"):
    (out / "scores.csv").write_text("\\n".join([header, *rows]) + end)

{body}
"""
METRICS = 'accuracy = { range = [0, 1] }\nlatency = { better = "lower" }'
CAMPAIGN = """\
study = "quiz"
{keys}
[evaluation]
command = {command}
tasks = "ids.txt"
{evaluation_keys}
[[systems]]
name = "old"
parameters = {{ heat = 0.5, note = "a b; $HOME {{out}}" }}
[[systems]]
name = "New/GPT-5.1"
parameters = {{ heat = true, note = "" }}
[metrics]
{metrics}
{criteria}
"""


def write_harness(
    space,
    body="write(rows)",
    words=(),
    keys="",
    evaluation_keys="",
    metrics=METRICS,
    criteria=CRITERION,
    program=sys.executable,
):
    """``body`` writes the output. The metric ``latency`` tells which launch a result is from."""
    (space.folder / "harness.py").write_text(HARNESS.format(body=body))
    (space.folder / "ids.txt").write_text("t0\nt1\nt2\nt3\n")
    command = json.dumps([program, "-S", "harness.py", "{system}", "{out}", *words])
    (space.folder / "campaign.toml").write_text(
        CAMPAIGN.format(
            keys=keys,
            command=command,
            evaluation_keys=evaluation_keys,
            metrics=metrics,
            criteria=criteria,
        )
    )
    return space


def small_harness(folder, **options):
    return write_harness(Workspace(folder).init(), **options)


def launched(space):
    """Return the system and the further arguments of each launch so far."""
    log = space.folder / "launched.log"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def results(forger, metric, system="old"):
    """Return one metric of a system's cells, by task and trial."""
    starts = {each.stream: each.data for each in forger.all("trial.started")}
    return {
        (starts[each.stream]["task"], starts[each.stream]["trial"]): each.data["scores"][metric]
        for each in forger.all("output.graded")
        if starts[each.stream]["system"] == system
    }
