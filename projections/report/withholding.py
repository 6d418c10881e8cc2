"""The one place that decides whether a figure may be stated."""

from collections.abc import Callable

from ...ledger.audit.audited import Audited, selects
from ...ledger.rules.aggregate import Undecidable
from ..common.document import Text
from ..common.subjects import Figures, Outline, ReportType, Subject
from .kinds import all_subjects

FAILED = "the events behind them did not pass the audit"


def withheld(subject: Subject, audited: Audited) -> bool:
    """Say whether the subject's events failed the audit, so that no figure may be stated."""
    return not audited.intact or any(map(selects(subject.streams), audited.failed_streams))


def figures_of(kind: ReportType, subject: Subject, audited: Audited) -> Figures:
    """Return the subject's figures, or else the reason for giving none, as ``withheld``."""
    if withheld(subject, audited):
        return no_figures(FAILED)
    try:
        return kind.figures(subject, audited)
    except Undecidable as missing:
        return no_figures(str(missing))


def outline_of(kind: ReportType, subject: Subject, audited: Audited) -> Outline:
    """Return the subject in brief, or else the reason for giving no figure, as ``withheld``."""
    reason = FAILED
    if not withheld(subject, audited):
        try:
            return kind.outline(subject, audited)
        except Undecidable as missing:
            reason = str(missing)
    return Outline(no_figures(reason).headline, withheld=reason)


def no_figures(reason: str) -> Figures:
    """Return what a report shows in place of figures that may not be stated."""
    sentence = f"No figures are given: {reason}."
    return Figures({"withheld": reason}, [Text(sentence)], headline=sentence, finding=sentence)


def quotable(audited: Audited) -> Callable[[str], bool]:
    """Return a test of whether what a stream's events say may be shown.

    A sound event can repeat a figure from unsound ones, as a campaign's close does.
    """
    if not audited.intact:
        return lambda _: False
    unsound = set(audited.failed_streams)
    if unsound:
        for _, subject in all_subjects(audited):
            if withheld(subject, audited):
                unsound.update(subject.streams)
    is_unsound = selects(unsound)
    return lambda stream: not is_unsound(stream)
