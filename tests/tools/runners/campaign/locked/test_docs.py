import re
import shlex
import subprocess
import sys

import pytest

from support.campaigns import means
from support.shared import ROOT
from support.workspace import Workspace


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("builders.md", {"no_op": (2, 0.0), "clarify": (2, 1.0)}),
        ("runtimes.md", {"no_op": (8, 0.5), "decompose": (8, 1.0)}),
    ],
)
def test_the_examples_run_in_order(tmp_path, page, expected):
    text, space = (ROOT / "docs" / page).read_text("utf-8"), Workspace(tmp_path)
    for name, content in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", text, re.S):
        (tmp_path / name).write_text(content)
    scripts = re.findall(r"```sh\n(.*?)```", text, re.S)
    assert scripts
    for script in scripts:
        for program, *words in map(shlex.split, script.splitlines()):
            if program == "python":
                subprocess.run([sys.executable, *words], cwd=tmp_path, check=True)
            else:
                report = space.ok(*words)
        assert {arm: figures[:2] for arm, figures in means(report).items()} == expected
