"""When to start the next attempt, when to wait, and when to stop and save the rest.

Every attempt is on the record and a cell has only so many. A run judges by the failures since the
last success, and ``probes.py`` guards each cell's last attempt. This module has no clock, thread or
ledger: the scheduler tells it the time and what happened.

Cells with the most attempts left go first, and after three failures in a row they go one at a time.
A few tasks that always fail usually let a campaign close in one or two runs. If over a quarter fail
with a provider's kind of error, it takes more, and if all do, the campaign stays open.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

FIRST_WAIT = 0.05
"""Seconds after a first failure. Each further one in a row makes the wait longer."""
LONGEST_ASKED_WAIT = 300.0
"""A provider that asks for more seconds than this is taken to be down."""

_GROWTH = 1.6
_LONGEST_OWN_WAIT = 5.0
# From this many failures in a row, or failing tasks, an outage is suspected.
_SUSPICIOUS = 3
# The failures in a row that stop a run: fewer, the fewer attempts the next cell has left.
_STOP_AFTER = 10
_STOP_AFTER_BY_ATTEMPTS_LEFT = {1: 3, 2: 5}
# A run that finds the outage still going on spends one in so many of the attempts to spare.
_SPARE_PER_PROBE = 8
# Until a campaign has any result, a run keeps so many attempts to spare for later runs, if it can.
_KEPT_FOR_LATER = 12

_ASKED_WAIT = re.compile(r"retry[-_ ]after\W{0,4}(\d{1,12}(?:\.\d+)?) ?(ms|milli)?", re.IGNORECASE)
_SOUNDS_LIKE_A_PROVIDER = re.compile(
    r"\b(40[138]|429|5\d\d|down|api|busy|rate)\b|rate.?limit|too many|quota|throttl|overload|outage"
    r"|unavailable|unreachable|time.?out|timed out|connect|network|provider|server|service|http"
    r"|oserror|urlerror|apierror|auth|retry|try again|its worker|its process|credit|billing|ssl",
    re.IGNORECASE,
)
# The runner's own words around an error name an arm, a file and a line, and none is a symptom.
_OUR_WORDS = re.compile(r"^.*? raised | \([^()]*, line \d+\)$")


def sounds_like_a_provider(message: str) -> bool:
    """Say whether an abort's message speaks of a connection, a limit or a service's status."""
    return _SOUNDS_LIKE_A_PROVIDER.search(_OUR_WORDS.sub("", message)) is not None


@dataclass(frozen=True, slots=True)
class WaitingCell:
    """A cell that has no result, and attempts left."""

    position: int
    task: str
    attempts: int
    """How many it has had."""


@dataclass(frozen=True)
class _Failure:
    message: str
    successes_before: int
    retry_at: float


class OutagePolicy:
    """Decides for one run. It is not safe across threads: the scheduler holds a lock."""

    def __init__(
        self,
        waiting: Sequence[WaitingCell],
        max_attempts: int,
        *,
        has_results: bool,
        first_wait: float = FIRST_WAIT,
    ) -> None:
        """Begin with the cells that are waiting. ``has_results`` says if any other has one."""
        self.running = 0
        """How many attempts have started and not ended."""
        self.asked_too_much: float | None = None
        """The seconds that a provider asked for, if that is longer than a run waits."""
        self.blames_tasks = False
        """Set once it is known that there is no outage. Every attempt is then used."""
        self._max_attempts, self._has_results = max_attempts, has_results
        self._first_wait = first_wait
        self._successes = self._failures_in_a_row = 0
        self._failing_tasks: set[str] = set()
        self._provider_blamed = False
        self._last_failures: dict[int, _Failure] = {}
        self._probe: int | None = None
        self._resume_at = 0.0

        failed = [cell for cell in waiting if cell.attempts]
        self._resumed_in_outage = self._too_many({cell.task for cell in failed}) or (
            len(failed) > 1 and not has_results
        )
        self._task_count = len({cell.task for cell in waiting})
        self._all_tried = len(failed) == len(waiting)
        self._spare = sum(max_attempts - cell.attempts - 1 for cell in waiting)

    def should_stop(self, cell: WaitingCell) -> bool:
        """Say whether to leave this cell and the rest to a later run, unless a success comes."""
        if self.asked_too_much is not None:
            return True
        if self.blames_tasks:
            return False
        if not cell.attempts:
            limit = _STOP_AFTER
        elif self._suspects_outage():
            left = self._max_attempts - cell.attempts
            limit = _STOP_AFTER_BY_ATTEMPTS_LEFT.get(left, _STOP_AFTER)
        else:
            return False  # A task or two that always fail must not keep a campaign open.
        if self._nothing_works() and self._spare >= _KEPT_FOR_LATER:
            limit = min(limit, max(_SUSPICIOUS, self._spare - _KEPT_FOR_LATER))
        if self._outage_goes_on():
            limit = min(limit, max(1, self._spare // _SPARE_PER_PROBE))
        return self._failures_in_a_row >= limit

    def should_put_off_retries(self, first: WaitingCell) -> bool:
        """Say whether to stop before a new pass over the cells, which would begin with ``first``.

        While an outage is suspected, half of each cell's attempts are kept for a later run.
        """
        is_late = 2 * (first.attempts + 1) > self._max_attempts
        return is_late and self._suspects_outage() and not self.blames_tasks

    def is_last_retry(self, cell: WaitingCell) -> bool:
        """Say whether this cell has failed before, and is lost if it fails once more."""
        return cell.attempts > 0 and cell.attempts + 1 >= self._max_attempts

    @property
    def many_tasks_fail(self) -> bool:
        """Whether so many tasks fail, or failed in an earlier run, that an outage is likely."""
        return self._suspects_outage() or (self._resumed_in_outage and not self._successes)

    @property
    def resumed_only_failures(self) -> bool:
        """Whether earlier runs left results, and no cell but such as have failed."""
        return self._has_results and self._all_tried

    def seconds_to_wait(self, cell: WaitingCell, now: float) -> float | None:
        """Return how long this cell must wait, or None if it must wait for an attempt to end."""
        one_at_a_time = self._one_at_a_time()
        if one_at_a_time and self._probe is not None:
            return None
        until = now
        # While other attempts run, a stray failure holds up only its own cell.
        if one_at_a_time or not self.running:
            until = max(until, self._resume_at)
        if earlier := self._last_failures.get(cell.position):
            until = max(until, earlier.retry_at)
        return until - now

    def started(self, cell: WaitingCell) -> None:
        """Note that an attempt begins. ``ended`` must follow."""
        self.running += 1
        if self._one_at_a_time():
            self._probe = cell.position

    def ended(self, cell: WaitingCell) -> None:
        """Note that an attempt is over, however it went."""
        self.running -= 1
        if self._probe == cell.position:
            self._probe = None

    def succeeded(self) -> None:
        """Note a result, which shows that there is no outage."""
        self._successes += 1
        self._has_results, self._provider_blamed = True, False
        self._failures_in_a_row, self._resume_at = 0, 0.0
        self._failing_tasks.clear()

    def failed(self, cell: WaitingCell, message: str, now: float) -> float:
        """Note a failure. Return the seconds that the provider asked this caller to wait."""
        asked = asked_wait_in(message)
        if asked > LONGEST_ASKED_WAIT:
            self.asked_too_much, asked = asked, 0.0
        blamed = sounds_like_a_provider(message)
        earlier = self._last_failures.get(cell.position)
        successes = self._successes
        if earlier and not blamed and earlier.message == message:
            successes = earlier.successes_before
        retry_at = now + max(asked, self._own_wait(cell.attempts + 1))
        self._last_failures[cell.position] = _Failure(message, successes, retry_at)

        # It failed in just this way while other cells succeeded, so the fault is the task's own.
        if successes < self._successes:
            return asked
        self._failures_in_a_row += 1
        self._failing_tasks.add(cell.task)
        self._provider_blamed |= blamed
        wait = max(asked, self._own_wait(self._failures_in_a_row))
        self._resume_at = max(self._resume_at, now + wait)
        return asked

    def _own_wait(self, failures: int) -> float:
        wait = self._first_wait * _GROWTH ** min(failures - 1, 50)
        return min(wait, _LONGEST_OWN_WAIT * self._first_wait / FIRST_WAIT)

    def _too_many(self, tasks: set[str]) -> bool:
        """Say whether an outage explains these failing tasks better than faults of their own."""
        return len(tasks) >= _SUSPICIOUS or (len(tasks) > 1 and not self._has_results)

    def _suspects_outage(self) -> bool:
        if self._successes:
            return self._too_many(self._failing_tasks)
        if self._resumed_in_outage:
            return self._failures_in_a_row > 0
        several_cells = len(self._last_failures) > 1
        return len(self._failing_tasks) > 1 or (several_cells and not self._has_results)

    def _nothing_works(self) -> bool:
        """Say whether no cell has a result, although several tasks, or all, have been tried."""
        enough = min(_SUSPICIOUS, self._task_count)
        return not self._has_results and len(self._failing_tasks) >= enough

    def _outage_goes_on(self) -> bool:
        """Say whether this run has met only what stopped an earlier one."""
        if self._successes or not self._resumed_in_outage:
            return False
        return self._provider_blamed or not (self._has_results and self._all_tried)

    def _one_at_a_time(self) -> bool:
        if self._resumed_in_outage and not self._successes:
            return True
        return self._failures_in_a_row >= _SUSPICIOUS


def asked_wait_in(message: str) -> float:
    """Read a wait from an abort's message, which carries it from any process or machine."""
    found = _ASKED_WAIT.search(message)
    if found is None:
        return 0.0
    return float(found[1]) / (1000 if found[2] else 1)
