"""Rules, the findings that they give, and the verdict that findings add up to."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Literal

Severity = Literal["error", "warning", "note"]
Verdict = Literal["passed", "failed", "inconclusive"]


class Weight(Enum):
    """What a finding does to the verdict."""

    FAILS = "fails"
    INCONCLUSIVE = "inconclusive"
    WARNS = "warns"
    NOTES = "notes"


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
    weight: Weight = Weight.FAILS
    live_only: bool = False
    """True if it can hold only of work recorded as it ran; an import lists it as unchecked."""

    def broken(self, message: str) -> "Finding":
        return Finding(self, message)


@dataclass(frozen=True, slots=True)
class Finding:
    """A rule that did not hold, and where."""

    rule: Rule
    message: str
    index: int | None = None
    stream: str | None = None

    @property
    def severity(self) -> Severity:
        return _SEVERITY[self.rule.weight]

    @property
    def fails(self) -> bool:
        return self.rule.weight is Weight.FAILS

    def at(self, index: int | None, stream: str | None) -> "Finding":
        return replace(self, index=index, stream=stream)

    def as_json(self) -> dict[str, object]:
        return {
            "rule": self.rule.id,
            "severity": self.severity,
            "message": self.message,
            "index": self.index,
            "stream": self.stream,
        }


@dataclass(frozen=True)
class Rulebook:
    """The rules of one subject. ``docs/rules.md`` is generated from the rulebooks."""

    title: str
    rules: list[Rule] = field(default_factory=list[Rule])

    def add(
        self, rule_id: str, sentence: str, weight: Weight = Weight.FAILS, *, live_only: bool = False
    ) -> Rule:
        rule = Rule(rule_id, sentence, weight, live_only)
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
