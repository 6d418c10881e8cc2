import shlex
import shutil
import subprocess
import sys

import pytest

from support.campaigns import means
from support.manual import EXAMPLES, blocks
from support.workspace import Workspace


@pytest.mark.parametrize(
    ("page", "folder", "expected"),
    [
        ("builders.md", "builders", {"no_op": (2, 0.0), "clarify": (2, 1.0)}),
        ("runtimes.md", "node", {"no_op": (8, 0.5), "decompose": (8, 1.0)}),
    ],
)
def test_the_examples_run_in_order(tmp_path, page, folder, expected):
    space = Workspace(tmp_path)
    shutil.copytree(EXAMPLES / folder, tmp_path, dirs_exist_ok=True)
    scripts = blocks(f"docs/{page}", "sh")
    assert scripts
    for script in scripts:
        for program, *words in map(shlex.split, script.splitlines()):
            if program == "python":
                subprocess.run([sys.executable, *words], cwd=tmp_path, check=True)
            else:
                report = space.ok(*words)
        assert {arm: figures[:2] for arm, figures in means(report).items()} == expected
