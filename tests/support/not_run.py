"""A pytest plugin that says how many tests could not run, and why. In CI, that fails the run.

Many tests are made from the files of the reference data, so without it pytest cannot even count
them. ``tests/needs_data.json`` therefore records how many each file loses. ``make counts`` writes
it, and ``test_not_run.py`` fails if it is stale.
"""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from support import shared
from support.fired_rules import is_whole_run

COUNTS = shared.ROOT / "tests" / "needs_data.json"


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(NotRun(config))


class NotRun:
    def __init__(self, config):
        self.config = config
        self.reasons = Counter()
        self.uncounted = set()
        """Why whole files were skipped, whose tests are not in ``reasons``."""

    def pytest_collectreport(self, report):
        if report.skipped:
            self.uncounted.add(_reason(report))

    def pytest_runtest_logreport(self, report):
        if report.skipped and not hasattr(report, "wasxfail"):
            self.reasons[_reason(report)] += 1

    def pytest_sessionfinish(self, session):
        if shared.ABSENT in self.uncounted and is_whole_run(self.config):
            self.uncounted.remove(shared.ABSENT)
            self.reasons[shared.ABSENT] += sum(json.loads(COUNTS.read_text()).values())
        if self._fails() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_unconfigure(self):
        """Have the last word, after pytest's own tally, which counts a skipped file as one."""
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        if terminal is None or not (self.reasons or self.uncounted):
            return
        total = self.reasons.total()
        tests = f"{total:,} {'test' if total == 1 else 'tests'}"
        if self.uncounted:
            tests = f"{tests}, and some whole files," if total else "Some whole files"
        terminal.line(f"{tests} could not run here:")
        for reason, count in self.reasons.most_common():
            terminal.line(f"{count:>7,}  {reason}")
        for reason in sorted(self.uncounted):
            terminal.line(f"  files  {reason}")
        if self._fails():
            terminal.line("This fails the run, since CI is set.", red=True)

    def _fails(self):
        return bool(os.environ.get("CI") and (self.reasons or self.uncounted))


def _reason(report):
    return report.longrepr[2].removeprefix("Skipped: ")


def lost_without_data():
    """Collect the tests with the reference data and without, and return what each file loses."""
    shared.data()
    lost = _collected({}) - _collected({shared.HIDE: "1"})
    return dict(sorted(lost.items()))


def _collected(settings):
    ours = ("CI", "PYTEST_ADDOPTS", shared.HIDE)
    env = {name: value for name, value in os.environ.items() if name not in ours} | settings
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=shared.ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    lines = done.stdout.splitlines()
    return Counter(
        line.partition("::")[0] for line in lines if line.startswith("tests/") and "::" in line
    )


if __name__ == "__main__":
    COUNTS.write_text(json.dumps(lost_without_data(), indent=2) + "\n")
