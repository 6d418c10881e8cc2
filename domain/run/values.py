"""The records that a run's events are made of."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...ledger.format.free_text import Verbatim
from ...ledger.format.model import Count, Frozen, Sha256
from .printed import NUMBER, Printed
from .reducers import COUNTING, REDUCER

MAX_NAME = 400
MAX_TASKS = 10**9
MAX_TRIALS = 10**6

PASS_MARK = "pass mark"
"""The setting and condition that give the score from which an importer counted a pass."""
UNKNOWN_IDS = "not in the file"
"""The setting ``task ids`` of a result that names only some of its tasks."""

Name = Annotated[str, Field(max_length=MAX_NAME), Verbatim]
Number = float | Literal["Infinity", "-Infinity"]
"""Strict JSON has no infinity, so it is spelt out. NaN is no value, and is stored as null."""

Status = Literal["match", "mismatch", "not_stated", "not_recomputable", "incomplete"]
Statistic = Literal["mean", "sum", "median", "stderr", "std", "var"]
Ending = Literal["finished", "cancelled", "failed", "killed"]
Topic = Literal["header", "submission", "edited", "repeated", "outside", "doubt", "note"]


def stored(value: float | None) -> Number | None:
    """Return a value as an event holds it: NaN as None, and an infinity as text."""
    if value is None or math.isnan(value):
        return None
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value


class PartPlan(Frozen):
    """One part of a run: tasks that one system was to try, each the same number of times."""

    name: Name = ""
    tasks: Annotated[int, Field(ge=0, le=MAX_TASKS)] | None = None
    """How many tasks there are, or null if nobody said."""
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 1
    dataset: Count | None = None
    """The size of the data set from which the tasks were chosen."""
    counts: dict[Name, Count] = Field(default_factory=dict[str, int])
    """Other numbers of tasks that the source gives, by which someone may have divided."""


class Method(Frozen):
    """How a figure of one part departs from a plain statistic. It needs schema 2."""

    kind: Literal[
        "group", "macro", "clustered", "perplexity", "weighted_perplexity", "bits_per_byte"
    ]
    key: Name = ""
    """The tag that groups the tasks, or the score that holds the length of each."""
    group: Name = ""
    """For the kind ``group``, the value of that tag."""


class Formula(Frozen):
    """Reduce each task's trials, apply the statistic to each pool of parts, and average pools."""

    score: Name
    pools: Annotated[list[Annotated[list[Count], Field(min_length=1)]], Field(min_length=1)] = [[0]]
    """Lists of parts, by their numbers."""
    reducer: Annotated[str, Field(pattern=REDUCER)] = "mean"
    statistic: Statistic = "mean"
    zeros: Literal["none", "trials", "planned"] = "none"
    """What counts as 0 without a score: nothing, a recorded task's trials, or all the plan."""

    @model_validator(mode="after")
    def _is_defined(self) -> Self:
        if self.zeros != "none" and not (self.statistic == "mean" and COUNTING.match(self.reducer)):
            raise ValueError("zeros can be added only to a mean of means or of pass rates")
        if self.method is not None and (len(self.parts) > 1 or self.zeros != "none"):
            raise ValueError("a method applies to the scored records of one part")
        if len(set(self.parts)) != len(self.parts):
            raise ValueError("a part is named twice")
        return self

    @property
    def parts(self) -> list[int]:
        """The numbers of the parts in all the pools."""
        return [part for pool in self.pools for part in pool]

    @property
    def method(self) -> Method | None:
        """How the formula departs from a plain statistic, if it does."""
        return None

    def with_method(self, method: Method | None) -> "Formula":
        """Return this formula with a method, or as it is if there is none."""
        if method is None:
            return self
        return FormulaWithMethod.model_validate(dict(self) | {"using": method})


class FormulaWithMethod(Formula):
    """A formula that only schema 2 of ``run.measured`` can hold."""

    using: Method

    @property
    def method(self) -> Method:
        return self.using


class Stated(Frozen):
    """A number that someone gave for a figure."""

    text: Annotated[str, Field(pattern=NUMBER)]
    """The number, with the digits that were given."""
    by: Literal["file", "submission", "claim"]
    rounded: bool = True
    """False for a number that a program wrote with all its digits."""
    records: Count | None = None
    """From how many records the source says that it was computed."""

    @property
    def printed(self) -> Printed:
        """The number, with the precision at which it was given."""
        return Printed.of(self.text, rounded=self.rounded)


class Figure(Frozen):
    """A metric: how it is computed, and what was stated of it."""

    name: Name
    labels: dict[Name, Name] = Field(default_factory=dict[str, str])
    """What sets it apart from others of its name, such as a scorer or a filter."""
    formula: Formula
    unknown: Name | None = None
    """Why it cannot be recomputed. The formula then only says which records it is about."""
    stated: Stated | None = None

    @property
    def title(self) -> str:
        """The name and the labels, as messages show them."""
        labels = ", ".join(self.labels.values())
        return f"{self.name} ({labels})" if labels else self.name


class FigureOutcome(Frozen):
    """What the records give for a figure. All counts but ``n`` are of records."""

    recomputed: Number | None
    status: Status
    n: Count
    """The number of values behind the statistic: tasks, unless trials are not reduced."""
    planned: Count | None
    present: Count
    scored: Count
    errored: Count
    """A record may have both an error and a score."""
    missing: Count | None


class Measure(Frozen):
    """A figure, and what the records give for it."""

    figure: Figure
    outcome: FigureOutcome


class FigureWithMethod(Figure):
    """A figure as schema 2 holds it."""

    formula: FormulaWithMethod | Formula


class MeasureWithMethod(Measure):
    """A measure as schema 2 holds it."""

    figure: FigureWithMethod  # pyright: ignore[reportIncompatibleVariableOverride]

    @classmethod
    def of(cls, measure: Measure) -> Self:
        """Return a measure in the form in which its formula's method is stored too."""
        return cls(figure=FigureWithMethod(**dict(measure.figure)), outcome=measure.outcome)


class Remark(Frozen):
    """Something that the reader saw in the source, and that the scores do not show."""

    topic: Topic
    message: Annotated[str, Field(max_length=1000)]


class SourceFile(Frozen):
    """The name and the digests of the file that a run was read from."""

    name: Name
    sha256: Sha256
    """The digest of the file as it was stored."""
    content: Sha256
    """The digest of its unpacked bytes, together with those of the files read with it."""
