"""``preflight/<digest>``: a plan was found ready to run, or every reason why it was not."""

from typing import Annotated

from ...ledger.format.free_text import Verbatim
from ...ledger.format.model import Count
from ...ledger.rules.aggregate import Fact


class PreflightPassed(Fact):
    """A runner found a plan ready to run. It carries the attachment ``plan``."""

    TYPE = "preflight.passed"
    ROLE = "runner"

    study_id: Annotated[str, Verbatim]

    def summary(self) -> str:
        return f"found {self.study_id} ready to run"


class PreflightPassedV2(PreflightPassed):
    """The same event, for a plan that uses a part which release 0.1.0 cannot read."""

    SCHEMA = 2


class PreflightBlocked(Fact):
    """A runner found reasons why a study cannot run.

    It carries the attachment ``blockers``, a JSON list of them all.
    """

    TYPE = "preflight.blocked"
    ROLE = "runner"

    study_id: Annotated[str, Verbatim]
    count: Count
    """How many reasons there are."""
    blockers: list[str]
    """The first few of them."""

    def summary(self) -> str:
        return f"found {self.study_id} blocked, for {self.count} reason(s)"


PreflightFact = PreflightPassed | PreflightBlocked


def stream_of(preflight_id: str) -> str:
    """Return the name of the stream that holds the preflights with a plan's ``preflight_id``."""
    return f"preflight/{preflight_id}"
