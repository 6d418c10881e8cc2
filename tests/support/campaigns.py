"""A small campaign whose scores can be worked out by hand, and which can be made to misbehave."""

from support.workspace import Workspace

ARENA = """\
from evalledger.tools.arena import Arena, Outcome, Task

def hook(step, task, arm):
    {hook}

class Sums(Arena):
    def __init__(self, tasks):
        self.size = tasks

    def tasks(self):
        for n in range(self.size):
            yield Task(f"t{{n:02}}", f"Count to {{n}}. password: please reset it", world={{"n": n}})

    def treat(self, task, arm):
        hook("treat", task, arm.id)
        return {{"arm": arm.id, "query": task.query}}

    def run(self, task, given, model, seed):
        n = task.world["n"]
        score = {{"no_op": n % 2, "clarify": 1, "curate": n % 4 == 1}}[given["arm"]]
        returned = hook("run", task, given["arm"])
        return Outcome(score, trace=[n, given["arm"]]) if returned is None else returned
"""
CAMPAIGN = """\
study = "sums"
{keys}
[arena]
class = "arena.py:Sums"
{arena_keys}
[arena.parameters]
tasks = {tasks}
[[arms]]
id = "clarify"
[[arms]]
id = "curate"
"""


def write_campaign(space, tasks=4, hook="pass", keys="", arena_keys=""):
    """``hook`` is the body of a function that is called before each treatment and each run."""
    (space.folder / "arena.py").write_text(ARENA.format(hook=hook.replace("\n", "\n    ")))
    text = CAMPAIGN.format(tasks=tasks, keys=keys, arena_keys=arena_keys)
    (space.folder / "campaign.toml").write_text(text)
    return space


def small_campaign(folder, **options):
    return write_campaign(Workspace(folder).init(), **options)


def means(report):
    return {arm["arm"]: (arm["n"], arm["mean"], arm["effect"]) for arm in report["arms"]}


def types(space, *filters):
    return [event["type"] for event in space.ok("log", *filters)]
