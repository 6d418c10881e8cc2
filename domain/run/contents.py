"""A run's plan, records and figures, folded from its facts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from hashlib import sha256
from typing import Self

from ...ledger.rules.aggregate import Fact
from .events import (
    ResultsCarried,
    ResultsRecorded,
    RunExcluded,
    RunExtended,
    RunListed,
    RunMeasured,
    RunPlanned,
    RunRetried,
    RunSkipped,
    RunTagged,
)
from .part import Part
from .values import Measure


@dataclass
class Contents:
    """The parts, figures and retried attempts that a run's facts add up to."""

    parts: list[Part] = field(default_factory=list[Part])
    measures: list[Measure] = field(default_factory=list[Measure])
    retried: list[RunRetried] = field(default_factory=list[RunRetried])
    carried: int = 0
    """How many records were taken over from an earlier attempt."""
    added: int = 0
    """How many tasks were added to the plan while it ran."""

    @classmethod
    def of(cls, facts: Iterable[Fact]) -> Self:
        """Return the contents of a run that has these facts, in this order."""
        contents = cls()
        for fact in facts:
            contents.apply(fact)
        return contents

    def digest(self) -> str | None:
        """Return one digest of all that the tasks asked, or None if no record says."""
        asked = sorted({each for part in self.parts for each in part.contents.values()})
        if not asked:
            return None
        return sha256("".join(asked).encode()).hexdigest()

    def apply(self, fact: Fact) -> None:
        """Add one fact. A fact about a part that was never planned is ignored."""
        if isinstance(fact, RunPlanned):
            self.parts += map(Part, fact.parts)
        elif isinstance(fact, RunListed) and fact.part < len(self.parts):
            self.parts[fact.part].listed.update(dict.fromkeys(fact.tasks))
        elif isinstance(fact, ResultsRecorded) and fact.part < len(self.parts):
            _add(self.parts[fact.part], fact)
            if isinstance(fact, ResultsCarried):
                self.carried += len(fact.tasks)
        elif isinstance(fact, RunExtended) and fact.part < len(self.parts):
            self.parts[fact.part].extend(fact.tasks)
            self.added += len(fact.tasks)
        elif isinstance(fact, RunSkipped) and fact.part < len(self.parts):
            self.parts[fact.part].skipped.update((task, trial) for task, trial in fact.trials)
        elif isinstance(fact, RunExcluded) and fact.part < len(self.parts):
            excluded = self.parts[fact.part].excluded.setdefault(fact.score, set())
            excluded.update((task, trial) for task, trial in fact.trials)
        elif isinstance(fact, RunTagged) and fact.part < len(self.parts):
            self.parts[fact.part].tags.setdefault(fact.name, {}).update(fact.tags)
        elif isinstance(fact, RunRetried):
            self.retried.append(fact)
        elif isinstance(fact, RunMeasured):
            self.measures += fact.measures


def _add(part: Part, results: ResultsRecorded) -> None:
    errors, columns = set(results.errors), results.scores.items()
    for row, (task, trial) in enumerate(zip(results.tasks, results.trials, strict=True)):
        scores: dict[str, float | None] = {}
        for name, column in columns:
            score = column[row]
            scores[name] = None if score is None else float(score)
        part.add(
            task,
            trial,
            scores,
            error=row in errors,
            content=results.contents[row] if results.contents else None,
            grader=results.graders[row] if results.graders else None,
        )


class Facts:
    """An immutable list of facts that grows in constant time, and knows what they add up to.

    Copying a million records for each event would be too slow. So the contents are a cache,
    which each list hands on to the next; an older list folds its facts again if it is asked.
    """

    __slots__ = ("_contents", "_earlier", "_last")

    def __init__(self, earlier: Self | None = None, last: Fact | None = None) -> None:
        self._earlier, self._last = earlier, last
        self._contents: Contents | None = None

    def then(self, fact: Fact) -> "Facts":
        """Return a list with one more fact, and hand the cached contents on to it."""
        longer = Facts(self, fact)
        if self._contents is not None:
            longer._contents, self._contents = self._contents, None
            longer._contents.apply(fact)
        return longer

    @property
    def contents(self) -> Contents:
        """What the facts add up to. Do not change it, or keep it past :meth:`then`."""
        if self._contents is not None:
            return self._contents
        facts = self._in_order()
        contents = Contents.of(facts)
        # The empty list is shared by all runs, on all threads, and so keeps nothing.
        self._contents = contents if facts else None
        return contents

    def _in_order(self) -> list[Fact]:
        facts: list[Fact] = []
        link: Facts | None = self
        while link is not None and link._last is not None:
            facts.append(link._last)
            link = link._earlier
        return facts[::-1]

    def __reduce__(self) -> tuple[object, ...]:
        # Pickling link by link would exceed the recursion limit.
        return _facts_from, (self._in_order(),)


def _facts_from(facts: list[Fact]) -> Facts:
    return reduce(Facts.then, facts, Facts())
