"""Prints docs/rules.md from the rules that the code applies: ``make docs``."""

import sys

from ...domain.catalog import CATALOG
from ...domain.formats.chainlesschain import case_rules
from ...domain.run import assessment
from ...ledger.findings import Rule, Rulebook, Weight
from ...ledger.receipts.verify import RULES as RECEIPTS
from ...ledger.rules import checks

_INTRODUCTION = """\
# Rules

<!-- Generated from the code by `make docs`. -->

A finding names one of these rules. The writer refuses an event that breaks one, and the audit
applies the same code to what is stored. A released rule keeps its id and its meaning. A rule
marked *live* can hold only of work that was recorded as it ran; for an import it is listed as
unchecked.
"""
_IF_BROKEN = {
    Weight.FAILS: "error",
    Weight.INCONCLUSIVE: "inconclusive",
    Weight.WARNS: "warning",
    Weight.NOTES: "note",
}


def rulebooks() -> list[Rulebook]:
    books = [checks.RULES, RECEIPTS, *(aggregate.rules for aggregate in CATALOG.aggregates)]
    books.append(assessment.RULES)
    books.append(case_rules.RULES)
    return list({book.title: book for book in books}.values())


def rule_table() -> str:
    parts = [_INTRODUCTION]
    for book in rulebooks():
        rows = "".join(map(_row, book.rules))
        parts.append(
            f"## {book.title}\n\n| Rule | What must hold | If not |\n|---|---|---|\n{rows}"
        )
    return "\n".join(parts)


def _row(rule: Rule) -> str:
    live = " *live*" if rule.live_only else ""
    return f"| `{rule.id}` | {rule.sentence}{live} | {_IF_BROKEN[rule.weight]} |\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(rule_table().encode())
