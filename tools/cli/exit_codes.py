"""The exit codes of the command line."""

from collections.abc import Iterable

from ...ledger.findings import Verdict

FAILED = 1
UNREADABLE = 2
INCONCLUSIVE = 3
NOT_MET = 4
"""The evidence is sound, and a criterion or a requirement is not met."""

INTERRUPTED = 130
"""What a shell reports for a command that was ended with Ctrl-C."""


def exit_code(verdict: Verdict, outcomes: Iterable[str] = ()) -> int:
    """Combine the verdict on the evidence with the outcomes of criteria and requirements.

    Each outcome is ``met``, ``not_met`` or ``unknown``. A fault in the evidence goes first.
    """
    found = set(outcomes)
    if verdict == "failed":
        return FAILED
    if verdict == "inconclusive":
        return INCONCLUSIVE
    if "not_met" in found:
        return NOT_MET
    if "unknown" in found:
        return INCONCLUSIVE
    return 0
