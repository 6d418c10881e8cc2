"""The suite says truly how many of its tests could not run."""

import json
import os
import subprocess
import sys

import pytest

from support import not_run, shared

FILES = {
    "test_made_from_data.py": "from support.shared import data\nCASES = data('cases')",
    "test_some.py": """
import pytest
from support.shared import data
def test_passes(): assert True
def test_reads_data(): assert data("cases")
@pytest.mark.parametrize("number", range(3))
def test_needs_a_library(number): assert pytest.importorskip("no_such_library", reason="no library")
""",
}


@pytest.fixture
def suite(tmp_path):
    """Runs pytest, with the reference data hidden, on a suite of the given files."""

    def run(files, *options, ci=""):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        env = os.environ | {"PYTHONPATH": str(shared.ROOT / "tests"), shared.HIDE: "1", "CI": ci}
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        command = [sys.executable, "-m", "pytest", "-q", "-p", "support.not_run", *options]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout

    return run


def test_the_recorded_counts_are_those_of_todays_tests():
    recorded = json.loads(not_run.COUNTS.read_text())
    assert not_run.lost_without_data() == recorded, "tests were added or removed: make counts"


def test_a_whole_run_ends_with_the_count_for_each_reason(suite):
    lost = sum(json.loads(not_run.COUNTS.read_text()).values())
    code, said = suite(FILES, "-p", "xdist", "-n", "1")
    assert code == 0
    assert said.splitlines()[-3:] == [
        f"{lost + 4:,} tests could not run here:",
        f"{lost + 1:>7,}  {shared.ABSENT}",
        "      3  no library",
    ]


def test_a_part_of_the_suite_is_not_given_the_count_of_the_whole(suite):
    code, said = suite(FILES, ".")
    assert code == 0 and "4 tests, and some whole files, could not run here:" in said


def test_in_ci_any_skip_fails_the_run(suite):
    files = {"test_some.py": FILES["test_some.py"]}
    code, said = suite(files, "-k", "passes or library", ci="1")
    assert code == 1 and "This fails the run, since CI is set." in said
    code, said = suite(files, "-k", "passes", ci="1")
    assert code == 0 and "could not run" not in said
