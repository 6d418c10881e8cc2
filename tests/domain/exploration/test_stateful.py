"""Random commands, faults and restarts: whatever the host accepted, the audit passes."""

import json
import tempfile
from contextlib import ExitStack, suppress
from unittest import mock

from hypothesis import HealthCheck, event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from evalledger.domain.formats.chainlesschain.case_check import verify_case
from evalledger.ledger.errors import RefusedError, StorageError
from support.explorations import Troupe, budget
from support.sizes import sized
from support.workspace import Workspace

FAULTS = st.sampled_from(
    [
        {"decision": "reject"},
        {"decision": "unsafe"},
        {"then": "throw"},
        {"then": "hang"},
        {"then": "leave-tool-running"},
        {"returns": None},
        {"tools": ["pm.read", "pm.write"]},
        {"tools": ["shell"]},
        {"tokens": 130},
        {"ms": 400},
        {"billed": 10},
        {"billed": 11},
    ]
)
SCRIPTS = st.dictionaries(
    st.sampled_from(["runner", "grader", "merger", "evaluator"]), FAULTS, max_size=2
)
WRITES_LEFT = st.one_of(st.none(), st.none(), st.none(), st.integers(0, 6))


class Explorer(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.files, self.process = ExitStack(), ExitStack()
        self.space = Workspace(self.files.enter_context(tempfile.TemporaryDirectory())).init()
        self.host, self.spent = None, (0, 0, 0)

    @initialize(rounds=st.sampled_from([12, 5, 3]), tokens=st.sampled_from([2000, 250]))
    def open(self, rounds, tokens):
        limits = budget(rounds=rounds, tokens=tokens, tool_calls=3, wall_clock_ms=1000, no_gain=3)
        self.troupe = Troupe(budget=limits, prepare=lambda _, runtime: runtime.record_tokens(1))
        self.restart()

    @rule()
    def restart(self):
        self.process.close()
        self.host = self.process.enter_context(self.troupe.hosting(self.space))

    @rule(scripts=SCRIPTS, writes_left=WRITES_LEFT)
    def go_on(self, scripts, writes_left):
        """Take a step that is likely to be allowed, so that runs get as far as a freeze."""
        host, journal = self.host, self.host.repository.live.journal
        if idle := [("task-a", branch) for branch in "ab" if not journal.line(branch)]:
            self.attempt(lambda: host.rounds(idle), scripts, writes_left)
        elif journal.stage == "broad":
            self.attempt(lambda: (host.merge(), host.enter_deep()), scripts, writes_left)
        else:
            self.attempt(lambda: (host.round("task-b"), host.evaluate()), scripts, writes_left)

    @rule(
        command=st.sampled_from(["merge", "enter_deep", "evaluate"])
        | st.lists(st.sampled_from(["a", "b", None]), min_size=1, max_size=3),
        scripts=SCRIPTS,
        writes_left=WRITES_LEFT,
    )
    def try_anything(self, command, scripts, writes_left):
        if isinstance(command, str):
            self.attempt(getattr(self.host, command), scripts, writes_left)
        else:
            tasks = [("task-b", branch) for branch in command]
            self.attempt(lambda: self.host.rounds(tasks), scripts, writes_left)

    def attempt(self, command, scripts, writes_left):
        """With ``writes_left``, the disk fails after so many writes, and the host is replaced."""
        self.troupe.scripts = scripts
        store = self.host.repository.writer.store
        append, budget_of_writes = store.append, iter(range(writes_left or 0))

        def failing(*arguments):
            if writes_left is not None and next(budget_of_writes, None) is None:
                raise StorageError("the disk is gone")
            return append(*arguments)

        with mock.patch.object(store, "append", failing), suppress(StorageError):
            try:
                command()
            except RefusedError as refusal:
                # A start may be refused. What a role signed, or the host derived, may not.
                broken = {finding.rule.id for finding in refusal.findings}
                assert broken <= {"exploration.order", "exploration.reservation"}, refusal
        if writes_left is not None:
            self.restart()

    @invariant()
    def nothing_is_left_open_or_forgotten(self):
        live = self.host.repository.live
        assert not live.open_steps
        assert all(now >= then for now, then in zip(live.spent.amounts, self.spent, strict=True))
        self.spent = live.spent.amounts
        assert live.free_rounds >= 0
        assert live.spent.reaches(live.journal.plan.limits) == (live.stop == "budget-exhausted")

    def teardown(self):
        with self.files:
            self.process.close()
            if self.host:
                report = self.space.ok("report", self.host.id)
                event(f"ends in the stage {report['stage']}")
                assert report["budgets"]["tokens"]["used"] == self.spent[0]
                self.space.ok("exploration", "export", self.host.id, "-o", "case.json")
                case = verify_case(json.loads((self.space.folder / "case.json").read_bytes()))
                assert case.journal.stage == report["stage"]


TestExplorer = Explorer.TestCase
TestExplorer.settings = settings(
    max_examples=sized(8, full=20),
    stateful_step_count=14,
    deadline=None,
    database=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
