"""Choosing among the subjects of a ledger, as ``evalledger list`` does."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase

from ...ledger.errors import InputError
from .listing import SubjectSummary


@dataclass(frozen=True)
class SubjectFilter:
    """What a subject must fit. An empty field lets all through, and a list needs one to fit.

    Names are matched whole and in any case, and ``*`` stands for any text.
    """

    kinds: Sequence[str] = ()
    systems: Sequence[str] = ()
    statuses: Sequence[str] = ()
    harnesses: Sequence[str] = ()
    harness_versions: Sequence[str] = ()
    first_day: str = ""
    """A year, a month or a day, as ``checked_date`` returns it."""
    last_day: str = ""

    def fits(self, summary: SubjectSummary) -> bool:
        """Say whether a subject passes every part of the filter."""
        statuses = [summary.status, *summary.status.split(", ")]
        return (
            _any_fits(self.kinds, [summary.kind])
            and _any_fits(self.systems, summary.systems)
            and _any_fits(self.statuses, statuses)
            and _any_fits(self.harnesses, [summary.harness])
            and _any_fits(self.harness_versions, [summary.harness_version])
            and self._is_in_time(summary.date)
        )

    def _is_in_time(self, began: str | None) -> bool:
        if began is None:
            return not (self.first_day or self.last_day)
        return self.first_day <= began and began[: len(self.last_day)] <= self.last_day


def _any_fits(patterns: Sequence[str], values: Iterable[str | None]) -> bool:
    if not patterns:
        return True
    # A bracket is part of many a system's name, so it opens no set of characters here.
    wanted = [each.casefold().replace("[", "[[]") for each in patterns]
    return any(fnmatchcase(v.casefold(), each) for v in values if v for each in wanted)


def checked_date(typed: str, option: str) -> str:
    """Return a year, a month or a day in ISO 8601, or raise InputError."""
    try:
        if re.fullmatch("[0-9]{4}(-[0-9]{2}){0,2}", typed):
            date.fromisoformat(f"{typed}-01-01"[:10])
            return typed
    except ValueError:
        pass
    raise InputError(f"{option} {typed!r} is no date; write it as 2027, 2027-01 or 2027-01-31")
