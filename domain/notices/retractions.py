"""``result.retracted``: an operator's signed word that some results should not be relied on.

Nothing is removed. Reports give their figures both with and without what was retracted.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import Field

from ...ledger.findings import Finding, Rulebook, Scope, Weight
from ...ledger.format.free_text import Verbatim
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Aggregate, Context, Event, Fact
from ...ledger.rules.erasures import NOTICES

RESULT = "result"
RETRACTABLE = re.compile(r"(?:campaign|run)/[^/]+|cell/[^/]+/[^/]+")

RULES = Rulebook("Retractions")
TARGET = RULES.add(
    "retraction.target",
    "A retraction names a campaign, a cell or a run, and cites its first event.",
)
TASKS = RULES.add(
    "retraction.tasks", "Tasks are retracted from a campaign or a run, and each is listed once."
)
ONCE = RULES.add("retraction.once", "Nothing is retracted twice from one campaign, cell or run.")
MADE = RULES.add("retraction.made", "The audit lists each retraction.", Weight.NOTES)
WHOLE_RUN = RULES.add(
    "retraction.whole_run", "A run that was retracted whole is not compared.", scope=Scope.COMPARE
)
COMPARED = RULES.add(
    "retraction.compared",
    "No compared task was retracted; one that was is left out of both sides.",
    Weight.WARNS,
    scope=Scope.COMPARE,
)
SHOWN = RULES.add(
    "retraction.in_receipt",
    "Nothing that a receipt shows was retracted.",
    Weight.WARNS,
    scope=Scope.VERIFY,
)


class ResultRetracted(Fact):
    """An operator withdraws a campaign, a cell or a run, or some of its tasks.

    It cites the first event of ``stream`` as its ``result``. Citing the last would bring all of the
    stream into each receipt that holds a later notice.
    """

    TYPE = "result.retracted"
    ROLE = "operator"

    stream: Annotated[str, Verbatim]
    """The stream of the campaign, cell or run."""
    tasks: Annotated[list[str], Verbatim]
    """Each an id, or ``<target or part>/<id>``. Empty for all that the stream records."""
    reason: Annotated[str, Field(min_length=1)]

    @property
    def what(self) -> str:
        """What was retracted, as a phrase."""
        if not self.tasks:
            return self.stream
        if len(self.tasks) == 1:
            return f"the task {self.tasks[0]} of {self.stream}"
        listed = ", ".join(self.tasks[:3])
        if len(self.tasks) > 3:
            listed += f" and {len(self.tasks) - 3:,} more"
        return f"the tasks {listed} of {self.stream}"

    def summary(self) -> str:
        return f"retracted {self.what}: {self.reason}"


Retractions = tuple[Event[ResultRetracted], ...]


def admit(event: Event[ResultRetracted], made: Retractions, context: Context) -> Iterator[Finding]:
    """Name the rules that a retraction breaks, given those made before it."""
    fact = event.fact
    if not RETRACTABLE.fullmatch(fact.stream):
        yield TARGET.broken(f"{fact.stream} is not a campaign, a cell or a run")
    elif not event.cites(RESULT, context.first(fact.stream)):
        yield TARGET.broken(f"it does not cite the first event of {fact.stream}")
    if fact.tasks and StreamName(fact.stream).kind == "cell":
        yield TASKS.broken("a cell has one task; retract the cell")
    elif len(set(fact.tasks)) != len(fact.tasks):
        yield TASKS.broken("a task is listed twice")
    for earlier in (each for each in made if each.fact.stream == fact.stream):
        again = set(earlier.fact.tasks).intersection(fact.tasks)
        if again or not earlier.fact.tasks:
            what = f"the task {min(again)}" if again else fact.stream
            yield ONCE.broken(f"{what} was retracted at event {earlier.index}")


def evolve(made: Retractions, event: Event[ResultRetracted]) -> Retractions:
    """Add a retraction to those that were made."""
    return (*made, event)


def review(_: str, made: Retractions, __: Context) -> Iterable[Finding]:
    """List each retraction as a note of the audit."""
    return (MADE.broken(each.fact.summary()).at(each.index, NOTICES) for each in made)


RETRACTIONS = Aggregate[Retractions](
    "retractions", NOTICES, (ResultRetracted,), (), admit, evolve, RULES, review
)
