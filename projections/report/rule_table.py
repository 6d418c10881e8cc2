"""Prints docs/rules.md from the registered rulebooks: ``make docs``."""

import sys

from ...ledger.findings import Rule, Rulebook, Scope, Weight
from .rulebooks import RULEBOOKS

_INTRODUCTION = """\
# Rules

<!-- Generated from the code by `make docs`. -->

A finding names one of these rules. A released rule keeps its id and its meaning. A rule marked
*live* can hold only of work that was recorded as it ran; for an import it is listed as unchecked.

Not every rule is applied everywhere. The last column of each table says where it is:

"""
_SCOPES = {
    Scope.WRITER: "Nothing that breaks the rule is written, whichever command or program asks.",
    Scope.AUDIT: "`audit` applies it to what is stored, so it also binds a writer with valid keys.",
    Scope.VERIFY: "`verify` applies it to a receipt.",
    Scope.CHECK: "`check` and `import` apply it to the files that they read.",
    Scope.REPORT: "`report` applies it to a recorded run.",
    Scope.COMPARE: "`compare` applies it to two runs.",
    Scope.ANCHOR: "It is applied when witnesses or timestamp authorities are asked.",
    Scope.RUNNER: "The code that runs the work applies it. The ledger cannot show that it held.",
}
_HEADER = "| Rule | What must hold | If not | Applied by |\n|---|---|---|---|\n"
_IF_BROKEN = {
    Weight.FAILS: "error",
    Weight.INCONCLUSIVE: "inconclusive",
    Weight.WARNS: "warning",
    Weight.NOTES: "note",
}


def rule_table() -> str:
    """Return the text of docs/rules.md."""
    legend = "".join(f"- **{_names(scope)}**: {meaning}\n" for scope, meaning in _SCOPES.items())
    return "\n".join([_INTRODUCTION + legend, *map(_section, RULEBOOKS)])


def _section(rulebook: Rulebook) -> str:
    rows = "".join(map(_row, rulebook.rules))
    return f"## {rulebook.title}\n\n{_HEADER}{rows}"


def _row(rule: Rule) -> str:
    sentence = rule.sentence
    if rule.live_only:
        sentence += " *live*"
    return f"| `{rule.id}` | {sentence} | {_IF_BROKEN[rule.weight]} | {_names(rule.scope)} |\n"


def _names(scope: Scope) -> str:
    return ", ".join(str(member.name).lower() for member in scope)


if __name__ == "__main__":
    sys.stdout.buffer.write(rule_table().encode())
