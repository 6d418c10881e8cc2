"""A small comparison of systems whose scores can be worked out by hand, and made to misbehave.

``old`` is right on the odd tasks, and ``New/GPT-5.1`` on all.
"""

from support.workspace import Workspace

NEW = "New/GPT-5.1"
EVALUATION = """\
import asyncio, os, time
from pathlib import Path
from evalledger import Answer, Evaluation, Task

def first_time(name):
    path = Path(__file__).with_name("seen-" + name)
    return not path.exists() and not path.touch()

class Quiz(Evaluation):
    def tasks(self):
        for n in range({tasks}):
            yield Task(f"t{{n:02}}", f"{{n}}+1", target=n + 1, tags={{"odd": n % 2 == 1}})

    {prefix}def solve(self, task, system, trial):
        assert task.target is None and task.world is None
        with Path(__file__).with_name("solved.log").open("a") as log:
            log.write(f"{{task.id}} {{system.name}} {{trial}}\\n")
        n = int(task.id[1:])
        {solve}
        right = n % 2 or system.parameters.get("clever")
        usage = {{"cost_usd": 0.25, "input_tokens": 10}}
        return Answer(n + 1 if right else 0, usage=usage, metrics={{"latency": n}})

    {prefix}def grade(self, task, output):
        {grade}
        return output == task.target
"""
CRITERION = f"""\
[[criteria]]
metric = "accuracy"
system = "{NEW}"
against = "old"
at_least = 0.5
on = "estimate"
"""
CAMPAIGN = """\
study = "quiz"
{keys}
[evaluation]
class = "quiz.py:Quiz"
{evaluation_keys}
[[systems]]
name = "old"
[[systems]]
name = "New/GPT-5.1"
parameters = {{ clever = true, max_tokens = 5 }}
[metrics]
accuracy = {{ range = [0, 1] }}
latency = {{ better = "lower", unit = "s" }}
{criteria}
"""


def write_comparison(
    space,
    tasks=4,
    solve="pass",
    grade="pass",
    keys="",
    evaluation_keys="",
    criteria=CRITERION,
    is_async=False,
):
    """``solve`` and ``grade`` are statements that run first in those methods."""
    solve, grade = (each.replace("\n", "\n        ") for each in (solve, grade))
    prefix = "async " if is_async else ""
    source = EVALUATION.format(tasks=tasks, solve=solve, grade=grade, prefix=prefix)
    (space.folder / "quiz.py").write_text(source)
    text = CAMPAIGN.format(keys=keys, evaluation_keys=evaluation_keys, criteria=criteria)
    (space.folder / "campaign.toml").write_text(text)
    return space


def small_comparison(folder, **options):
    return write_comparison(Workspace(folder).init(), **options)


def solved(space):
    """Return "task system trial" for each call of ``solve`` so far, in order."""
    log = space.folder / "solved.log"
    return log.read_text().splitlines() if log.exists() else []
