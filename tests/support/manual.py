"""Runs a page of the manual: its `sh` blocks in one shell, after writing the files it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

from support.forked_command import forked_command
from support.shared import ROOT
from support.sizes import FULL

EXAMPLES = ROOT / "docs" / "examples"


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text)


def write_files(page, folder):
    """Write each block that the page marks as a file."""
    text = (ROOT / page).read_text("utf-8")
    for name, content in re.findall(r"(?ms)^<!-- file: (\S+) -->\n```\w+\n(.*?)^```$", text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def write_tutorial(folder, trials):
    """Write the two files of the README's tutorial, with so many trials."""
    write_files("README.md", folder)
    campaign = folder / "campaign.toml"
    campaign.write_text(campaign.read_text().replace("trials = 3", f"trials = {trials}"))


def follow(page, space, commands=None):
    """Return what the commands printed. In a full run, each is the installed program."""
    write_files(page, space.folder)
    with forked_command() as forked, TemporaryFile("w+") as out, TemporaryFile("w+") as err:
        path = [str(Path(sys.executable).parent), os.environ["PATH"]]
        if not FULL:
            path.insert(0, forked.folder)
        script = subprocess.Popen(
            ["sh", "-ec", "\n".join(commands or blocks(page, "sh"))],
            cwd=space.folder,
            env={**os.environ, **space.env, "PATH": os.pathsep.join(path)},
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        )
        forked.serve(script)
        out.seek(0)
        err.seek(0)
        printed = out.read()
        assert script.returncode == 0, printed + err.read()
    return printed
