"""docs/architecture.md is true of the source, and its recipe works."""

import re
import shutil
import subprocess
import sys

from support.campaigns import write_campaign
from support.manual import blocks, write_files
from support.shared import ROOT

PAGE = "docs/architecture.md"
LAYERS = ("domain", "ledger", "projections", "tools")


def apply(diff, root):
    """Put each added line after the line of context that comes before it."""
    for line in diff.splitlines():
        if line.startswith("--- "):
            path = root / line.removeprefix("--- ")
        elif line.startswith(" "):
            before = f"\n{line[1:]}\n"
        else:
            text = path.read_text("utf-8")
            assert text.count(before) == 1, (path, before)
            path.write_text(text.replace(before, f"{before}{line[1:]}\n"), "utf-8")


def test_the_map_names_every_folder():
    page = (ROOT / PAGE).read_text("utf-8")
    for layer in LAYERS:
        rows = "".join(re.findall(rf"(?m)^\| `{layer}/[^|]*", page))
        folders = [each.parent.name for each in (ROOT / layer).glob("*/__init__.py")]
        assert [name for name in folders if f"{name}/`" not in rows] == []


def test_the_recipe_for_a_new_event_type(space, tmp_path):
    copy = tmp_path / "changed" / "evalledger"
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, copy / layer)
    for name in ("__init__.py", "__main__.py", "pyproject.toml"):
        shutil.copy(ROOT / name, copy)
    write_files(PAGE, copy)
    apply(blocks(PAGE, "diff")[0], copy)

    def changed(*arguments):
        command = [sys.executable, "-m", "evalledger", *arguments, "--ledger", space.ledger]
        with space.entered():
            done = subprocess.run(command, cwd=copy.parent, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    campaign = write_campaign(space, tasks=1).ok("run")["id"]
    space.ok("key", "grant", "approver")
    code, printed = changed("comment", "unregistered", "good")
    assert code == 1 and "comment.about" in printed
    assert changed("comment", campaign, "good, with password=hunter2hunter2")[0] == 0
    code, printed = changed("log", "--type", "comment.made")
    assert code == 0 and "commented: good" in printed and "hunter2" not in printed
    assert changed("audit", "--strict")[0] == 0
    assert space.run("audit", "--json").rules == {"event.unknown"}
