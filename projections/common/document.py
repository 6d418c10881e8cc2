"""What a report or a command has to say, apart from how it is shown.

Every string here is plain text. Each renderer escapes it for its own medium, and leaves out what
that cannot show: a terminal has no pictures or links.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Union

from ...ledger.findings import Finding

# A command that only prints text need not wait for the pictures' classes to be made.
if TYPE_CHECKING:
    from .pictures import Picture


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    text: str


@dataclass(frozen=True)
class Text:
    """A paragraph. Its tone gives it the colour of a verdict."""

    text: str
    tone: Literal["plain", "passed", "failed", "inconclusive"] = "plain"


@dataclass(frozen=True)
class Lead(Text):
    """The sentence to read if only one is read."""


@dataclass(frozen=True)
class Note(Text):
    """Small print: a method, or a limit."""


@dataclass(frozen=True)
class Fields:
    """Labels with their values."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    """Rows of text under named columns."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = Union[Heading, Text, Fields, Table, "Picture"]


def printable(text: str) -> str:
    """Spell out control and direction characters, so that users' text cannot pose as ours."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def number(value: float | None, *, signed: bool = False) -> str:
    """Write a figure with three decimals, or "n/a"."""
    if value is None:
        return "n/a"
    return f"{value:+.3f}" if signed else f"{value:.3f}"


def span(interval: Sequence[float] | None, *, signed: bool = True) -> str:
    """Write an interval as "low to high", or "n/a"."""
    return " to ".join(number(end, signed=signed) for end in interval or ()) or "n/a"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 cell" or "1,200 cells"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def finding_lines(findings: Iterable[Finding]) -> list[Block]:
    """One line a finding, errors first."""
    return [
        Text(f"{each.severity} [{each.rule.id}]{_place(each)}: {each.message}")
        for each in gravest_first(findings)
    ]


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings into errors, warnings and notes."""
    order = {"error": 0, "warning": 1, "note": 2}
    return sorted(findings, key=lambda each: order[each.severity])


def _place(finding: Finding) -> str:
    event = "" if finding.index is None else f" event {finding.index}"
    return event + (f" ({finding.stream})" if finding.stream else "")
