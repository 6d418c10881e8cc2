"""Campaigns whose runner can lie, and a reviewer who shares only files with their owner.

The code is the same on both sides. The owner's lies come from a variable that only they set.
"""

import shutil

from support.systems import small_comparison
from support.workspace import Workspace

# `old` is wrong on the even tasks. This grades 2 in 5 of those as right: a tenth of all cells.
INFLATE = "if os.environ.get('INFLATE') and int(task.id[1:]) % 5 < 2: return True"


def recorded(folder, inflate=False, **options):
    """Return a workspace in which the small comparison has run."""
    space = small_comparison(folder, **{"grade": INFLATE, **options})
    if inflate:
        space.env["INFLATE"] = "1"
    space.id = space.run("run", "--json").json["id"]
    space.env.pop("INFLATE", None)
    return space


def reviewer_of(owner, folder):
    """Return another home, which trusts the owner's ledger and has a copy of the code."""
    reviewer = Workspace(folder)
    for path in (*owner.folder.glob("*.py"), owner.folder / "campaign.toml"):
        shutil.copy(path, reviewer.folder)
    reviewer.ok("trust", "add", owner.fingerprint)
    return reviewer


def recheck(space, *options, seed="mine", code=0, subject="quiz"):
    return space.ok("recheck", subject, "campaign.toml", "--seed", seed, *options, code=code)
