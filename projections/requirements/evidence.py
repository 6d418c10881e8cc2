"""Evidence as the work that it shows and what it cannot show, and a receipt as such evidence.

A protocol is imported only when a receipt holds its events, so that ``verify`` starts quickly.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Literal

from ...domain.notices.retractions import ResultRetracted
from ...ledger.anchors.recorded import AnchorRecorded
from ...ledger.errors import InputError
from ...ledger.findings import Verdict, verdict_of
from ...ledger.receipts.verify import VerifiedReceipt
from ...ledger.rules.aggregate import Event, Fact
from .anchoring import ShownAnchors
from .work import AS_SIGNED, Work

_MOST_DESCRIBED = 3
_SUPERSEDED = "superseded"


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
    lost_history: bool = False
    """Whether the ledger went on from a backup, so that other attempts may be gone."""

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


def retraction_phrase(event: Event[Fact]) -> str:
    """Say when the operator retracted something, and what."""
    return f"at event {event.index} the operator {event.fact.summary()}"


def receipt_evidence(checked: VerifiedReceipt, attachments: Mapping[str, bytes]) -> Evidence:
    """Return what a verified receipt shows. ``attachments`` are those that it was verified with."""
    verdict = verdict_of(checked.findings)
    if verdict == "failed":
        return Evidence("receipt", verdict)
    streams: defaultdict[tuple[str, str], list[Event[Fact]]] = defaultdict(list)
    for event in checked.events:
        is_of_work = event.stream.kind in ("campaign", "cell", "run")
        streams[event.stream.kind, event.stream.subject if is_of_work else ""].append(event)
    work = list(_receipt_work(streams, checked, attachments))
    undone = [retraction_phrase(e) for e in checked.events if isinstance(e.fact, ResultRetracted)]
    undone += [f"{each.id} is superseded" for each in work if each.status == _SUPERSEDED]
    hidden = "a receipt can leave out later notices and other work"
    return Evidence("receipt", verdict, work, next(iter(undone), None), hidden)


def _receipt_work(
    streams: Mapping[tuple[str, str], list[Event[Fact]]],
    checked: VerifiedReceipt,
    attachments: Mapping[str, bytes],
) -> Iterator[Work]:
    recorded = [each for each in checked.events if isinstance(each.fact, AnchorRecorded)]
    anchors = ShownAnchors(checked.anchors, recorded)
    for (kind, name), events in streams.items():
        if kind == "run":
            # A receipt holds just the opening of the versions before and after its own.
            if len(events) > 1:
                yield _receipt_run(name, events, checked, anchors)
        elif kind == "campaign" and events[0].fact.TYPE == "campaign.registered":
            yield _receipt_campaign(name, streams, checked, attachments, anchors)


def _receipt_run(
    name: str, events: list[Event[Fact]], checked: VerifiedReceipt, anchors: ShownAnchors
) -> Work:
    from ...domain.run.events import RunOpened
    from .runs import RunWork

    openings = (each.fact for each in checked.events if isinstance(each.fact, RunOpened))
    status = "as signed"
    if any(each.supersedes == name for each in openings):
        status = _SUPERSEDED
    return RunWork(name, status, events, anchors, AS_SIGNED)


def _receipt_campaign(
    name: str,
    streams: Mapping[tuple[str, str], list[Event[Fact]]],
    checked: VerifiedReceipt,
    attachments: Mapping[str, bytes],
    anchors: ShownAnchors,
) -> Work:
    from ...domain.campaign.aggregates import CAMPAIGNS
    from ...domain.campaign.campaign_state import Campaign
    from ...domain.campaign.plan import parse_plan
    from .approvals import Approvals
    from .campaigns import CampaignSources, CampaignWork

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
