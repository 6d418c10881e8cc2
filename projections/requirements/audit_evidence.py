"""What an audited ledger or excerpt shows of one subject, and what it cannot show."""

from contextlib import suppress

from ...ledger.audit.anchors import recorded_anchors
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.rules.aggregate import Undecidable
from ...ledger.rules.erasures import NOTICES
from ...ledger.rules.losses import LOSSES, Losses
from ..cautions.later import as_of
from ..common.retracted import Retracted
from ..common.subjects import ReportType, Subject
from ..report.excerpts import SUPERSEDED
from ..report.kinds import all_subjects
from ..report.related import related_to
from .anchoring import ShownAnchors
from .evidence import Evidence, retraction_phrase
from .replayed import ReplayedCampaign
from .runs import RunWork
from .work import Work


def audit_evidence(audited: Audited, subject_id: str | None = None) -> Evidence:
    """Return what an audit shows of one subject, which by default is that of its excerpt."""
    excerpt, verdict = audited.excerpt, audited.verdict()
    form = "ledger" if excerpt is None else "excerpt"
    if subject_id is None and excerpt is not None:
        subject_id = excerpt.subject
    if verdict == "failed":
        return Evidence(form, verdict)
    found = [each for each in all_subjects(audited) if each[1].id == subject_id]
    if excerpt and excerpt.issued and excerpt.issued.subject == subject_id:
        found = [each for each in found if each[1].kind == excerpt.issued.kind]
    if found:
        kind, subject = found[0]
        with suppress(InputError, Undecidable):  # The audit has said what it could not read.
            work, undone = _audited_work(subject, audited), _undone(subject, audited)
            hidden, related = _hidden(subject, audited), _related(kind, subject, audited)
            return Evidence(form, verdict, [work], undone, hidden, related, bool(_losses(audited)))
    return Evidence(form, verdict)


def _audited_work(subject: Subject, audited: Audited) -> Work:
    if subject.kind == "campaign":
        return ReplayedCampaign(subject, audited)
    if subject.kind == "run":
        anchors = ShownAnchors(audited.anchors, recorded_anchors(audited))
        return RunWork(subject.id, subject.status, list(audited.events(*subject.streams)), anchors)
    return Work(subject.kind, subject.id, subject.status)


def _undone(subject: Subject, audited: Audited) -> str | None:
    if retractions := Retracted.of(audited, *subject.streams).events:
        return retraction_phrase(retractions[0])
    issued = audited.excerpt.issued if audited.excerpt else None
    status = issued.status if issued and issued.subject == subject.id else subject.status
    if status in (SUPERSEDED, "retracted"):
        return f"it is {status}"
    return None


def _hidden(subject: Subject, audited: Audited) -> str | None:
    if any(_began_before(subject, each.index, audited) for each in _losses(audited)):
        return "history that came after its start is recorded as lost"
    if audited.excerpt is None:
        return "the ledger was read only as far as --at" if as_of(audited) else None
    if audited.excerpt.issued is None:
        return "nobody vouches for what this excerpt withholds"
    if audited.excerpt.issued.subject != subject.id:
        return "the owner vouches only for the excerpt's own subject"
    return None


def _losses(audited: Audited) -> Losses:
    return audited.replay.stream(NOTICES).state(LOSSES)


def _began_before(subject: Subject, index: int, audited: Audited) -> bool:
    first = next(iter(audited.events(*subject.streams)), None)
    return first is not None and first.index < index


def _related(kind: ReportType, subject: Subject, audited: Audited) -> int | None:
    if kind.tasks is None:
        return None
    if audited.excerpt is not None:
        return sum((audited.excerpt.related or {}).values())
    rows = related_to(kind, subject, audited).data["related"]
    assert isinstance(rows, list)
    return len(rows)  # pyright: ignore[reportUnknownArgumentType]
