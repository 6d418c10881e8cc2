"""Reading the cautions that commands print, and campaigns and runs that earn them."""

from evalledger.tools.live import record

ARENA = """\
from evalledger.tools.arena import Arena, Task

failed = set()

def fail_once(task):
    if task.id not in failed:
        failed.add(task.id)
        raise OSError("try again")

class Coins(Arena):
    def tasks(self):
        for n in range({tasks}):
            yield Task({id}, {query}, group={group}, world={world})

    def treat(self, task, arm):
        return arm.id

    def run(self, task, arm, model, seed):
        n = int("".join(filter(str.isdigit, task.id)))
        {run}
"""
CAMPAIGN = """\
study = "{study}"
[arena]
class = "arena.py:Coins"
gated = {gated}
[[arms]]
id = "clarify"
parameters = {{ model = "the-large-one" }}
"""
_DEFAULTS = {
    "tasks": 2,
    "id": 'f"t{n}"',
    "query": 'f"Toss coin {n}."',
    "group": None,
    "world": None,
    "run": "return float(arm == 'clarify')",
}


def write_coins(space, study="coins", gated=False, **code):
    """Write a campaign with one arm. ``code`` replaces parts of its arena's source."""
    parts = _DEFAULTS | code
    parts["run"] = parts["run"].replace("\n", "\n        ")
    (space.folder / "arena.py").write_text(ARENA.format(**parts))
    text = CAMPAIGN.format(study=study, gated=str(gated).lower())
    (space.folder / "campaign.toml").write_text(text)
    return space


def live(space, scores, planned=None, retried=(), name="quiz", system=""):
    """Record a live run with these scores, of which None is an error, and return its id."""
    with space.entered(), record(name, range(planned or len(scores)), system=system) as run:
        for task, score in enumerate(scores):
            if task in retried:
                run.error(task, retry=True)
            if score is None:
                run.error(task)
            else:
                run.result(task, score)
    return run.id


def grant_approver(space):
    space.ok("key", "grant", "approver", space.ok("key", "new")["public_key"], "--holder", "far")


def lose(space, work):
    """Do some work, and go on from a backup that was made before it."""
    space.ok("export", "backup.zip")
    work()
    for path in space.folder.glob("evalledger.db*"):
        path.unlink()
    space.ok("recover", "backup.zip", "--reason", "the disk failed")


def cautions(space, *command):
    """Return a command's cautions by rule, having checked that --strict fails on them alone."""
    result = space.run(*command, "--strict", "--json")
    found = {each["rule"]: each for each in result.json["cautions"]}
    assert result.code == (1 if found else 0), result.out
    assert not [each for each in result.json["findings"] if each["severity"] == "error"]
    return found


def receipt_cautions(space, subject):
    """Write the subject's receipt to ``r.json``, and return the cautions of ``verify``."""
    space.ok("receipt", subject, "-o", "r.json")
    return cautions(space, "verify", "r.json")
