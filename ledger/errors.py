"""The errors that evalledger raises, split by what the caller should do next.

A message gives the place, the cause and the next step. Only the command line turns an error
into an exit code.
"""

from collections.abc import Sequence

from .findings import Finding


class EvalledgerError(Exception):
    """The root of every error that evalledger raises on purpose."""

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


class InputError(EvalledgerError):
    """Wrong usage, or input that cannot be read. Mend it and try again."""


class DamagedError(InputError):
    """A file is plainly a ledger, an archive or a receipt, but is too damaged to be read.

    A command gives it the verdict ``failed``.
    """


class StorageError(EvalledgerError):
    """The disk or the database failed. Nothing acknowledged is lost; try again."""


class EvidenceError(EvalledgerError):
    """The evidence is bad. Trying again will not help."""


class InconclusiveError(EvalledgerError):
    """Nothing is known to be wrong, but the command needs evidence that could not be verified."""


class RefusedError(EvalledgerError):
    """A rule refused the command, and nothing of it was written."""
