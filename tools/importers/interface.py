"""What ``check`` and ``import`` ask of a format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...ledger.errors import InputError
from ...ledger.findings import Finding, Rule
from .source import Source

if TYPE_CHECKING:
    from ...ledger.write.writer import Writer


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user said about a source that the source does not say itself."""

    claims: Sequence[tuple[str, str]] = ()
    """Pairs of a metric's name and a number as it was printed, such as ``42.70%``."""
    tasks: int | Sequence[str] | None = None
    """How many tasks the benchmark has, or their ids."""
    task_column: str | None = None
    score_columns: Sequence[str] = ()
    trial_column: str | None = None
    system_column: str | None = None
    where: Sequence[tuple[str, str]] = ()
    """Pairs of a column and a value. Rows must have one of the values given for each column."""
    keep_text: bool = False
    """Whether an import may store prompts and transcripts, as erasable attachments."""
    group_column: str | None = None
    """The column over whose groups the mean is a macro average."""
    pairs_by_group: bool = False
    """Whether every id is led by its group, so that two tables pair whatever their order."""
    tag_columns: Sequence[str] = ()
    """Further columns to keep with each task."""
    match: tuple[str, str] | None = None
    """Two columns. A row scores 1 where they are equal, and 0 otherwise."""
    pass_mark: float | None = None
    """A score counts as 1 from this mark on, and as 0 below it."""
    repeats: Literal["first", "last", "trials"] | None = None
    """What to do with rows that have the same system, task and trial."""
    rows: str | None = None
    """The sheet of a workbook, or the key in a JSON object, that holds the rows."""

    @property
    def needs_a_table(self) -> bool:
        """Whether an option is given that no harness's own reader can follow."""
        given = (self.group_column, self.tag_columns, self.match, self.repeats, self.rows)
        return any(given)

    @property
    def describes_a_table(self) -> bool:
        """Whether the user said anything about columns, other than which is the score."""
        columns = (self.task_column, self.trial_column, self.system_column, self.where)
        return self.needs_a_table or any(columns)


@dataclass(frozen=True)
class Recorded:
    """What an import left in the ledger."""

    id: str
    """The id that ``list`` shows and ``report`` takes."""
    new: bool
    """False if the ledger held all of it already, and nothing was written."""
    findings: Sequence[Finding] = ()
    fields: Mapping[str, object] = field(default_factory=dict[str, object])
    lines: Sequence[str] = ()
    resolved: Sequence[Rule] = ()
    """Rules whose findings no longer stand, because the ledger had what the source lacks."""


@dataclass(frozen=True, kw_only=True)
class Checked:
    """What checking a source found. A format that can be imported overrides :meth:`record`."""

    format: str
    findings: Sequence[Finding] = ()
    metrics: Sequence[Mapping[str, object]] = ()
    """Each has name, stated, recomputed, status, planned, scored, errored and missing."""
    fields: Mapping[str, object] = field(default_factory=dict[str, object])
    """Further members of the JSON output."""
    lines: Sequence[str] = ()
    """Plain text for the terminal, shown above the metrics and findings."""
    companions: Sequence[Path] = ()
    """Other files and folders that were read with the source, and are no results of their own."""

    def refusals(self) -> list[Finding]:
        """Return the findings that make this invalid evidence, which an import refuses."""
        return [finding for finding in self.findings if finding.fails]

    def record(self, writer: "Writer") -> Recorded:
        """Append whatever the ledger does not hold yet. Called only if nothing refuses it."""
        raise InputError(f"this {self.format} file can be checked, but holds nothing to import")


@dataclass(frozen=True)
class Format:
    """One layout of file or folder."""

    recognises: Callable[[Source], bool]
    """Decides by content, never by a file's name. It is offered files and folders alike."""
    check: Callable[[Source, Options], Checked]
    """Raises InputError for what cannot be read; what is wrong with the evidence is a finding."""
