"""The options with which whoever reads a table can shape its figures."""

from collections.abc import Mapping

from ...domain.run.values import PASS_MARK

_CLAUSES = {
    "where": ", keeping only the rows where {}",
    PASS_MARK: ", counting each score of {} or more as a pass",
}


def choice_clauses(settings: Mapping[str, str]) -> str:
    """Name those among a run's settings, as clauses that each begin with a comma."""
    return "".join(text.format(settings[key]) for key, text in _CLAUSES.items() if key in settings)
