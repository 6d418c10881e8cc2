"""Each subject of a ledger in brief, for lists and for pages that lead to its report.

A summary is made in two steps, so that the first can be kept in the stored view:

1. ``own_summary`` follows from the subject's own streams, from ``notices``, and from its status.
2. ``with_findings`` adds what the audit found: the cautions, and whether figures are withheld.

A summary holds names and figures, and never the text of a task or an output, which may be erased.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import NonNegativeInt

from ...ledger.audit.audited import Audited
from ...ledger.audit.stored_view import stored_values
from ...ledger.findings import Finding, Weight
from ...ledger.format.names import StreamName
from ...ledger.rules.erasures import NOTICES
from ...ledger.rules.losses import DECLARED
from ..common.cautions import cautions_json
from ..common.models import CautionRow, ReportModel
from ..common.subjects import Outline, ReportType, Subject
from .kinds import all_subjects
from .withholding import FAILED, no_figures, outline_of, withheld

# The rules refuse any further event in the cells of a campaign that has one of these statuses.
_ENDED = ("closed", "abandoned")


class ScoreRow(ReportModel):
    """One system's main figure, without what was retracted."""

    system: str
    """Empty if the work names no system."""
    metric: str
    value: float


class CriterionSummary(ReportModel):
    """What came of one sealed criterion."""

    name: str
    outcome: Literal["met", "not_met", "unknown"]
    sentence: str


class SubjectSummary(ReportModel):
    """A campaign, run or other subject in brief. If figures are withheld, it holds none."""

    id: str
    kind: str
    status: str
    streams: list[str]
    """The streams that it rests on: names, and prefixes ending in ``/``."""
    study: str | None
    """A campaign's study, or a run's benchmark or name."""
    systems: list[str]
    """The systems or arms that it tried."""
    date: str | None
    """When it began, in ISO 8601: as an imported file states it, or else ``recorded``."""
    recorded: str | None
    """When its first event was signed, by the signer's clock."""
    harness: str | None
    """A run's harness, or a campaign's arena, class or command."""
    harness_version: str | None
    """As a run's harness states it. For a campaign, the start of a digest of its code."""
    tasks: NonNegativeInt | None
    synthetic: bool
    """Whether its tasks are known to be made up. False does not say that they are real."""
    headline: str
    scores: list[ScoreRow]
    criteria: list[CriterionSummary]
    cautions: list[CautionRow]
    withheld: str | None
    """Why no figures are given. Null when they are."""

    @property
    def subject(self) -> Subject:
        """The subject that this describes."""
        return Subject(self.id, self.kind, self.status, self.streams)


def summaries(audited: Audited) -> list[SubjectSummary]:
    """Summarise every subject, in the order in which ``evalledger list`` gives them."""
    view = audited.view if audited.intact and not audited.failed_streams else None
    if view is None:
        own = [own_summary(kind, subject, audited) for kind, subject in all_subjects(audited)]
        return with_findings(own, audited)
    # Even finding the subjects reads every plan, so an unchanged ledger has its list stored whole.
    whole = (audited.count, audited.replay.root(audited.count), _doubts(audited))
    if (own := view.get("summaries", whole)) is None:
        own = _kept_summaries(audited, whole)
        if not any(each.withheld for each in own):
            view.put([("summaries", whole, own)])
    return with_findings(own, audited)


def _kept_summaries(audited: Audited, whole: object) -> list[SubjectSummary]:
    """Summarise the subjects that have changed, and take the others from the stored view.

    ``whole`` stands for every event of the ledger.
    """
    found = {f"summary {each.kind}/{each.id}": (kind, each) for kind, each in all_subjects(audited)}
    shared = (audited.newest(NOTICES)[0], _doubts(audited))
    bases = {name: (shared, _basis(each, audited, whole)) for name, (_, each) in found.items()}

    def storable(name: str) -> SubjectSummary | None:
        # Why figures are withheld can change without an event, as when an attachment is restored.
        summary = own_summary(*found[name], audited)
        return None if summary.withheld else summary

    kept = zip(found, stored_values(audited.view, bases, storable), strict=True)
    return [summary or own_summary(*found[name], audited) for name, summary in kept]


def _basis(subject: Subject, audited: Audited, whole: object) -> object:
    """Return what stands for all of a subject's events, without looking at each of its cells."""
    heads: list[object] = []
    for name in subject.streams:
        if not name.endswith("/"):
            heads.append(audited.newest(name)[0])
        elif subject.status in _ENDED:
            heads.append(len(audited.replay.streams_under(name)))
        else:
            heads.append(whole)
    return subject.status, heads


def _doubts(audited: Audited) -> list[tuple[str, int | None]]:
    """Return what the audit could not check, such as an attachment that is absent."""
    doubts = (each for each in audited.findings if each.rule.weight is Weight.INCONCLUSIVE)
    return [(each.rule.id, each.index) for each in doubts]


def summary_of(kind: ReportType, subject: Subject, audited: Audited) -> SubjectSummary:
    """Summarise one subject."""
    [summary] = with_findings([own_summary(kind, subject, audited)], audited)
    return summary


def own_summary(kind: ReportType, subject: Subject, audited: Audited) -> SubjectSummary:
    """Summarise a subject without its cautions. Show it only after ``with_findings``."""
    return _summary(subject, outline_of(kind, subject, audited))


def with_findings(own: Iterable[SubjectSummary], audited: Audited) -> list[SubjectSummary]:
    """Add each summary's cautions, and take the figures out of those that failed the audit."""
    warnings = _WarningsByStream(audited.findings)
    finished: list[SubjectSummary] = []
    for summary in own:
        if withheld(summary.subject, audited):
            nothing = Outline(no_figures(FAILED).headline, withheld=FAILED)
            summary = _summary(summary.subject, nothing)
        rows = cautions_json(warnings.about(summary.streams))
        cautions = [CautionRow.model_validate(each) for each in rows]
        finished.append(summary.model_copy(update={"cautions": cautions}))
    return finished


class _WarningsByStream:
    """An audit's warnings, so arranged that each subject finds its own without a search."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self._findings = findings
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        # Any work may have had events in a history that is lost.
        self._losses = {place for place, each in enumerate(findings) if each.rule == DECLARED}
        for place, each in enumerate(findings):
            if each.rule.weight is Weight.WARNS and each.stream is not None:
                for name in (each.stream, *StreamName(each.stream).prefixes()):
                    self._places[name].append(place)

    def about(self, streams: Sequence[str]) -> list[Finding]:
        places = {place for name in streams for place in self._places.get(name, ())}
        return [self._findings[place] for place in sorted(places | self._losses)]


def _summary(subject: Subject, outline: Outline) -> SubjectSummary:
    return SubjectSummary(
        id=subject.id,
        kind=subject.kind,
        status=subject.status,
        streams=list(subject.streams),
        study=outline.study,
        systems=list(outline.systems),
        date=outline.started or outline.recorded,
        recorded=outline.recorded,
        harness=outline.harness,
        harness_version=outline.harness_version,
        tasks=outline.tasks,
        synthetic=outline.synthetic,
        headline=outline.headline,
        scores=[ScoreRow(**each._asdict()) for each in outline.scores],
        criteria=[CriterionSummary(**vars(each)) for each in outline.decisions],
        cautions=[],
        withheld=outline.withheld,
    )
