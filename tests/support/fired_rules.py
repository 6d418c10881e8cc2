"""A pytest plugin that fails a whole run in which some registered rule never fired.

A rule fires when the product's own code makes a finding of it. Only the processes of pytest and
of its xdist workers are watched, so every rule needs a case that runs in the test's own process,
as the forger and ``space.run`` do.

A run of some tests, or one that skips a test for lack of data or a program, cannot fail for this.
"""

import sys

import pytest

from evalledger.ledger.findings import Rule

# With any of these options, pytest does not run every test.
_NARROWING = (
    "keyword",
    "markexpr",
    "deselect",
    "ignore",
    "ignore_glob",
    "lf",
    "stepwise",
    "collectonly",
    "setuponly",
    "showfixtures",
    "show_fixtures_per_test",
)


def pytest_configure(config):
    config.pluginmanager.register(FiredRules(config))


def is_whole_run(config):
    names_tests = config.args_source is pytest.Config.ArgsSource.ARGS
    in_subfolder = config.invocation_params.dir != config.rootpath
    is_narrowed = any(config.getoption(name, None) for name in _NARROWING)
    return not (names_tests or in_subfolder or is_narrowed)


class FiredRules:
    def __init__(self, config):
        self.config = config
        self.fired = set()
        self.unfired = []
        self.has_skipped = False
        self._watch()

    def _watch(self):
        make_finding = Rule.broken

        def broken(rule, message, count=1):
            # A finding that a test makes for itself shows nothing about the product.
            if sys._getframe(1).f_globals.get("__name__", "").startswith("evalledger."):
                self.fired.add(rule.id)
            return make_finding(rule, message, count)

        patch = pytest.MonkeyPatch()
        patch.setattr(Rule, "broken", broken)
        self.config.add_cleanup(patch.undo)

    def pytest_collectreport(self, report):
        self.has_skipped |= report.skipped

    def pytest_runtest_logreport(self, report):
        if report.skipped and not hasattr(report, "wasxfail"):
            self.has_skipped = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        """Add what an xdist worker saw. One that crashed has no output."""
        self.fired.update(getattr(node, "workeroutput", {}).get("fired_rules", ()))

    def pytest_sessionfinish(self, session):
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["fired_rules"] = sorted(self.fired)
        elif is_whole_run(self.config):
            from evalledger.projections.report.rulebooks import RULES  # It imports every protocol.

            self.unfired = [rule.id for rule in RULES if rule.id not in self.fired]
            if self.unfired and not self.has_skipped and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if not self.unfired:
            return
        terminalreporter.section("rules that never fired", red=not self.has_skipped)
        terminalreporter.line(", ".join(self.unfired))
        if self.has_skipped:
            terminalreporter.line("Some tests were skipped, so this does not fail the run.")
        else:
            terminalreporter.line("This fails the run. Write a test that breaks each of them.")
