"""Runs a page of the manual: its `sh` blocks in one shell, after writing the files it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.shared import ROOT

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
    """Return what the commands printed."""
    write_files(page, space.folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", "\n".join(commands or blocks(page, "sh"))],
        cwd=space.folder,
        env={**os.environ, **space.env, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
