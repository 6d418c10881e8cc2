"""From an error to a message and an exit code."""

import os
import sys
from collections.abc import Sequence

import typer

from ...ledger.errors import (
    DamagedError,
    EvalledgerError,
    EvidenceError,
    InconclusiveError,
    RefusedError,
)
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Undecidable
from ...ledger.rules.checks import READABLE
from ...ledger.store.postgres_url import without_urls
from ...projections.common.document import finding_lines, printable
from .exit_codes import INTERRUPTED
from .output import print_json, show


def report_failure(error: BaseException, arguments: Sequence[str]) -> int:
    """Tell the user what went wrong, and return the exit code for it."""
    code, message = _explain(error, arguments[0] if arguments else "")
    message = without_urls(message, arguments)
    findings: tuple[Finding, ...] = error.findings if isinstance(error, EvalledgerError) else ()
    if isinstance(error, DamagedError):
        findings = (READABLE.broken(message),)
        message = f"Failed: do not rely on this evidence. {message}"
    show(finding_lines(each for each in findings if each.message not in message), sys.stderr)
    print(f"evalledger: {printable(message)}", file=sys.stderr)
    if "--json" in arguments:
        verdict = {1: "failed", 3: "inconclusive"}.get(code)
        found = [each.as_json() for each in findings]
        print_json({"verdict": verdict, "error": message, "findings": found})
    return code


def _explain(error: BaseException, first: str) -> tuple[int, str]:
    if isinstance(error, KeyboardInterrupt | typer.Abort):
        return INTERRUPTED, "interrupted. What was recorded is kept; run it again to go on"
    if isinstance(error, InconclusiveError):
        return 3, str(error)
    if isinstance(error, DamagedError | EvidenceError | RefusedError):
        return 1, str(error)
    if isinstance(error, EvalledgerError):
        return 2, str(error)
    if isinstance(error, Undecidable):
        return 3, f"{error}; see why with: evalledger audit"
    if isinstance(error, typer.TyperException):
        text = " ".join(error.format_message().split())
        command = getattr(getattr(error, "ctx", None), "command_path", f"evalledger {first}")
        stop = "" if text.endswith((".", "?")) else "."
        return 2, f"{text}{stop} See: {command} --help"
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return 2, f"{place}{error.strerror or error}. Mend that, then run the same command again"
    if isinstance(error, ImportError):
        return 2, (
            f"this installation of evalledger is incomplete ({error}). That says nothing about "
            "the evidence; install it again, then run the same command"
        )
    if os.environ.get("EVALLEDGER_DEBUG"):
        raise error
    # An uncaught exception would exit with 1, which says that the evidence is bad.
    return 2, (
        f"internal error ({type(error).__name__}: {error}). What was recorded is kept. "
        "Please report it, with the output under EVALLEDGER_DEBUG=1"
    )
