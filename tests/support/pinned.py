"""Commands whose JSON and exit code a release promises, and the files that they read.

``record.py`` runs them in a copy of ``<release>/inputs``, and so does every later version.
"""

import shlex
import shutil

from support.workspace import Workspace


def run_pinned(inputs, command, folder):
    """Run one command in a new copy of ``inputs``, and return its exit code and its JSON."""
    space, words = Workspace(folder), shlex.split(command)
    shutil.copytree(inputs, folder, dirs_exist_ok=True)
    if words[0] == "run":
        space.init()
    result = space.run(*words, "--json")
    return {"exit": result.code, "json": result.json}
