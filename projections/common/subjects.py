"""The things that can be reported on, and what each protocol supplies to report on them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...ledger.audit.audited import Audited
from .document import Block, Text
from .known_tasks import KnownTasks

Rows = Callable[[], Iterable[Mapping[str, object]]]


@dataclass(frozen=True)
class Subject:
    """One thing that can be reported on, such as a campaign or a run."""

    id: str
    kind: str
    status: str
    streams: Sequence[str]
    """Names, and prefixes ending in ``/``. An error in any of them withholds the figures."""


@dataclass(frozen=True)
class CriterionDecision:
    """What came of one sealed criterion."""

    name: str
    outcome: Literal["met", "not_met", "unknown"]
    sentence: str


class SystemScore(NamedTuple):
    """One system's main figure."""

    system: str
    metric: str
    value: float


@dataclass(frozen=True)
class Outline:
    """A subject in brief, for where it is one among many. It costs far less than its figures.

    ``report/listing.py`` describes the fields, as users see them.
    """

    headline: str
    recorded: str | None = None
    started: str | None = None
    study: str | None = None
    systems: Sequence[str] = ()
    harness: str | None = None
    harness_version: str | None = None
    tasks: int | None = None
    synthetic: bool = False
    scores: Sequence[SystemScore] = ()
    decisions: Sequence[CriterionDecision] = ()
    withheld: str | None = None


@dataclass(frozen=True)
class Figures:
    """What a protocol contributes to the report of one subject."""

    data: Mapping[str, object]
    """Fields for the report's JSON, as the protocol's ``models.py`` declares them."""
    blocks: Sequence[Block]
    """The result. The next two are what the kind adds to the sections of those names."""
    completeness: Sequence[Block] = ()
    provenance: Sequence[Block] = ()
    headline: str = ""
    """The result in a line, for where the subject is one among many."""
    sheets: Mapping[str, Rows] = field(default_factory=dict[str, Rows])
    """Tables for CSV, Parquet and data frames, by name. The first is the default."""
    cautions: Sequence[Text] = ()
    """What a sound ledger's verdict must not hide. It stands right under that verdict."""
    decisions: Sequence[CriterionDecision] = ()
    """They stand right under the finding, and the exit code follows them."""
    finding: str = ""
    """What was tried, on how many tasks, and what came out, without what was retracted."""
    context: Sequence[str] = ()
    """What else a reader should know at once, such as who approved it."""
    synthetic: bool = False


class TasksOfSome(NamedTuple):
    """The tasks that each of some subjects has."""

    ids: Sequence[str]
    """The subjects' ids."""
    tasks: KnownTasks


@dataclass(frozen=True)
class ReportType:
    """How to find one kind of subject, and compute its figures.

    Its functions must give the same answer from the same events: no clock, no I/O.
    """

    name: str
    subjects: Callable[[Audited], Iterable[Subject]]
    figures: Callable[[Subject, Audited], Figures]
    outline: Callable[[Subject, Audited], Outline]
    tasks: Callable[[Sequence[Subject], Audited], Iterable[TasksOfSome]] | None = None
    """The tasks of sound subjects, in any order, by which other attempts at them are found.

    A subject whose tasks cannot be read is left out.
    """
