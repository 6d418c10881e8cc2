"""Campaigns that compare systems, and a paired one with criteria."""

from support.campaigns import write_campaign
from support.harnesses import write_harness
from support.systems import write_comparison
from support.workspace import Workspace

# A plan holds its command, so this must not be the interpreter's path.
PYTHON = "python3"
PAIRED_CRITERION = """\
[[criteria]]
metric = "valid_success"
system = "clarify"
against = "no_op"
at_least = 0.25
on = "estimate"
"""


def paired_with_criteria(space):
    """It also reads two undeclared files: one before its approval, and one only after."""
    for name in ("always.txt", "late.txt"):
        (space.folder / name).write_text("one\n")
    hook = "open('always.txt').read()\nif task.id == 't01': open('late.txt').read()"
    write_campaign(space, tasks=2, hook=hook, arena_keys="gated = true")
    _rename(space, "sums", "marked", more=PAIRED_CRITERION)
    _approve_and_run(space, "marked")


def command(space):
    """Each system's first launch leaves half of its results out."""
    write_harness(space, "write(rows[:2] if launch == 1 else rows[2:])", program=PYTHON)
    _rename(space, "quiz", "harness")
    space.ok("run")


def write_quiz(space):
    """Write the comparison that is handed over."""
    write_comparison(space, tasks=6, keys="trials = 2", evaluation_keys="gated = true")


def quiz(space):
    # In a folder of its own, or its plan would cover the modules that earlier steps imported.
    write_quiz(Workspace(space.folder / "quiz"))
    _approve_and_run(space, "quiz", "quiz/campaign.toml")


def _rename(space, study, name, more=""):
    path = space.folder / "campaign.toml"
    path.write_text(path.read_text().replace(f'"{study}"', f'"{name}"') + more)


def _approve_and_run(space, study, file="campaign.toml"):
    space.ok("gate", "request", file)
    space.ok("gate", "approve", study, "--reason", "checked")
    space.ok("run", file)
