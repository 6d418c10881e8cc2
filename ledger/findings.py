"""Rules, the findings that they give, and the verdict that findings add up to."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, Flag, auto
from typing import Literal

Severity = Literal["error", "warning", "note"]
Verdict = Literal["passed", "failed", "inconclusive"]


class Weight(Enum):
    """What a finding does to the verdict."""

    FAILS = "fails"
    INCONCLUSIVE = "inconclusive"
    WARNS = "warns"
    NOTES = "notes"


class Scope(Flag):
    """Where a rule is applied. Members combine with ``|``."""

    WRITER = auto()
    AUDIT = auto()
    VERIFY = auto()
    CHECK = auto()
    """``check`` and ``import``, which read other programs' files."""
    REPORT = auto()
    COMPARE = auto()
    ANCHOR = auto()
    RUNNER = auto()
    """The code that runs the work. A writer who goes round that code is not caught."""

    LEDGER = WRITER | AUDIT
    """The writer refuses what breaks the rule, and the audit replays it."""


_SEVERITY: dict[Weight, Severity] = {
    Weight.FAILS: "error",
    Weight.INCONCLUSIVE: "warning",
    Weight.WARNS: "warning",
    Weight.NOTES: "note",
}


@dataclass(frozen=True, slots=True)
class Rule:
    """One thing that must hold. A released rule keeps its id and its meaning for ever."""

    id: str
    sentence: str
    weight: Weight
    scope: Scope
    live_only: bool = False
    """True if it can hold only of work recorded as it ran; an import lists it as unchecked."""

    def broken(self, message: str, count: int = 1) -> "Finding":
        """Return the finding that this rule did not hold, for ``count`` things."""
        return Finding(self, message, count=count)


@dataclass(frozen=True, slots=True)
class Finding:
    """A rule that did not hold, and where."""

    rule: Rule
    message: str
    index: int | None = None
    stream: str | None = None
    count: int = 1
    """How many cells, records or other things it stands for."""
    other: str | None = None
    """The id of other work that the message names, for code that must know which it is."""

    @property
    def severity(self) -> Severity:
        """The word by which commands and their JSON grade the finding."""
        return _SEVERITY[self.rule.weight]

    @property
    def fails(self) -> bool:
        """Whether the finding makes the verdict ``failed``."""
        return self.rule.weight is Weight.FAILS

    def at(self, index: int | None, stream: str | None) -> "Finding":
        """Return the same finding, placed at an event and a stream."""
        return replace(self, index=index, stream=stream)

    def naming(self, other: str) -> "Finding":
        """Return the same finding, with the id of the other work that its message names."""
        return replace(self, other=other)

    def as_json(self) -> dict[str, object]:
        """Return the finding as commands print it with ``--json``."""
        return {
            "rule": self.rule.id,
            "severity": self.severity,
            "message": self.message,
            "index": self.index,
            "stream": self.stream,
        }


@dataclass(frozen=True)
class Rulebook:
    """The rules of one subject. Each is registered in ``projections/report/rulebooks.py``."""

    title: str
    scope: Scope = Scope.LEDGER
    """The scope of the rules that name none of their own."""
    rules: list[Rule] = field(default_factory=list[Rule])

    def add(
        self,
        rule_id: str,
        sentence: str,
        weight: Weight = Weight.FAILS,
        *,
        scope: Scope | None = None,
        live_only: bool = False,
    ) -> Rule:
        """Define a rule, and return it.

        A protocol's rule keeps the default scope if ``admit`` applies it. One that only
        ``review`` applies needs ``Scope.AUDIT``, unless it is a warning or a note.
        """
        scope = scope or self.scope
        if weight in (Weight.WARNS, Weight.NOTES):
            # The writer refuses nothing for a warning or a note.
            scope &= ~Scope.WRITER
        rule = Rule(rule_id, sentence, weight, scope, live_only)
        self.rules.append(rule)
        return rule


def verdict_of(findings: Iterable[Finding], *, strict: bool = False) -> Verdict:
    """Add findings up. With ``strict``, what would pass with warnings fails."""
    weights = {finding.rule.weight for finding in findings}
    if Weight.FAILS in weights:
        return "failed"
    if Weight.INCONCLUSIVE in weights:
        return "inconclusive"
    return "failed" if strict and Weight.WARNS in weights else "passed"
