"""A receipt, an excerpt or a ledger, as the work that it shows and what it cannot show."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Literal

from ...domain.campaign.aggregates import CAMPAIGNS
from ...domain.campaign.campaign_events import CampaignRegistered
from ...domain.campaign.campaign_state import Campaign
from ...domain.campaign.plan import parse_plan
from ...domain.notices.retractions import ResultRetracted
from ...domain.run.events import RunOpened
from ...ledger.anchors.recorded import AnchorRecorded
from ...ledger.audit.anchors import recorded_anchors
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.findings import Verdict, verdict_of
from ...ledger.receipts.verify import VerifiedReceipt
from ...ledger.rules.aggregate import Event, Fact, Undecidable
from ..cautions.later import as_of
from ..common.retracted import Retracted
from ..common.subjects import ReportType, Subject
from ..report.excerpts import SUPERSEDED
from ..report.kinds import all_subjects
from ..report.related import related_to
from .anchoring import ShownAnchors
from .approvals import Approvals
from .campaigns import CampaignSources, CampaignWork
from .replayed import ReplayedCampaign
from .runs import RunWork
from .work import AS_SIGNED, Work

_MOST_DESCRIBED = 3


@dataclass(frozen=True)
class Evidence:
    """What requirements and claims are held against."""

    form: Literal["receipt", "excerpt", "ledger"]
    verdict: Verdict
    work: Sequence[Work] = ()
    """Its subject. A receipt may show several, or none. Failed evidence shows none."""
    undone: str | None = None
    """What shows that some of the work was retracted or superseded."""
    hidden: str | None = None
    """Why a retraction or another attempt could exist unseen, if one could."""
    related: int | None = None
    """How many other attempts at its tasks there are, if they can be counted."""

    def sentence(self) -> str:
        """Say in one sentence what is vouched for."""
        if self.verdict == "failed":
            return f"This {self.form} vouches for nothing, as it failed its checks."
        opening = f"This {self.form} vouches for"
        if self.verdict == "inconclusive":
            opening = f"This {self.form} could not be fully checked, and states"
        results = [phrase for each in self.work if (phrase := each.description())]
        if not results:
            named = " and ".join(f"the {each.kind} {each.id}" for each in self.work[:2])
            about = f"some events of {named}" if named else "some events"
            return (
                f"This {self.form} holds no result that is final for a campaign or a run: it shows "
                f"only {about}, and who signed them."
            )
        listed = "; and ".join(results[:_MOST_DESCRIBED])
        if len(results) > _MOST_DESCRIBED:
            listed += f"; and {len(results) - _MOST_DESCRIBED:,} more"
        if self.undone:
            listed += f"; but {self.undone}"
        return f"{opening} {listed}."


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
            return Evidence(form, verdict, [work], undone, hidden, related)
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
        return _retraction(retractions[0])
    issued = audited.excerpt.issued if audited.excerpt else None
    status = issued.status if issued and issued.subject == subject.id else subject.status
    if status in (SUPERSEDED, "retracted"):
        return f"it is {status}"
    return None


def _retraction(event: Event[Fact]) -> str:
    return f"at event {event.index} the operator {event.fact.summary()}"


def _hidden(subject: Subject, audited: Audited) -> str | None:
    if audited.excerpt is None:
        return "the ledger was read only as far as --at" if as_of(audited) else None
    if audited.excerpt.issued is None:
        return "nobody vouches for what this excerpt withholds"
    if audited.excerpt.issued.subject != subject.id:
        return "the owner vouches only for the excerpt's own subject"
    return None


def _related(kind: ReportType, subject: Subject, audited: Audited) -> int | None:
    if kind.tasks is None:
        return None
    if audited.excerpt is not None:
        return sum((audited.excerpt.related or {}).values())
    rows = related_to(kind, subject, audited).data["related"]
    assert isinstance(rows, list)
    return len(rows)  # pyright: ignore[reportUnknownArgumentType]


def receipt_evidence(checked: VerifiedReceipt, attachments: Mapping[str, bytes]) -> Evidence:
    """Return what a verified receipt shows. ``attachments`` are those that it was verified with."""
    verdict = verdict_of(checked.findings)
    if verdict == "failed":
        return Evidence("receipt", verdict)
    streams: defaultdict[tuple[str, str], list[Event[Fact]]] = defaultdict(list)
    for event in checked.events:
        is_of_work = event.stream.kind in ("campaign", "cell", "run")
        streams[event.stream.kind, event.stream.subject if is_of_work else ""].append(event)
    openings = (each.fact for each in checked.events if isinstance(each.fact, RunOpened))
    superseded = {each.supersedes for each in openings}
    work = list(_receipt_work(streams, checked, attachments, superseded))
    undone = [_retraction(e) for e in checked.events if isinstance(e.fact, ResultRetracted)]
    undone += [f"{each.id} is superseded" for each in work if each.status == SUPERSEDED]
    hidden = "a receipt can leave out later notices and other work"
    return Evidence("receipt", verdict, work, next(iter(undone), None), hidden)


def _receipt_work(
    streams: Mapping[tuple[str, str], list[Event[Fact]]],
    checked: VerifiedReceipt,
    attachments: Mapping[str, bytes],
    superseded: set[str | None],
) -> Iterator[Work]:
    recorded = [each for each in checked.events if isinstance(each.fact, AnchorRecorded)]
    anchors = ShownAnchors(checked.anchors, recorded)
    for (kind, name), events in streams.items():
        if kind == "run":
            # A receipt holds just the opening of the versions before and after its own.
            if len(events) > 1:
                status = SUPERSEDED if name in superseded else "as signed"
                yield RunWork(name, status, events, anchors, AS_SIGNED)
        elif kind == "campaign" and isinstance(events[0].fact, CampaignRegistered):
            yield _receipt_campaign(name, streams, checked, attachments, anchors)


def _receipt_campaign(
    name: str,
    streams: Mapping[tuple[str, str], list[Event[Fact]]],
    checked: VerifiedReceipt,
    attachments: Mapping[str, bytes],
    anchors: ShownAnchors,
) -> CampaignWork:
    events = streams["campaign", name]
    state = reduce(CAMPAIGNS.evolve, events, Campaign())
    plan = None
    if state.plan is not None and state.plan in attachments:
        with suppress(InputError):  # It may need a newer version.
            plan = parse_plan(attachments[state.plan])
    sources = CampaignSources(
        state=state,
        events=events,
        cell_events=lambda: streams.get(("cell", name), []),
        approvals=Approvals(streams.get(("gate", ""), []), state.plan, checked.keys),
        plan=plan,
        anchors=anchors,
    )
    return CampaignWork(name, state.status, sources)
