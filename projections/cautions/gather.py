"""The one place where an audit gains its cautions. Reports take theirs from its findings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ...domain.campaign.aggregates import CAMPAIGNS, campaign_of, id_in
from ...domain.campaign.cell_events import cells_prefix
from ...domain.campaign.undeclared_files import files_stream, warning_about
from ...domain.run.aggregate import PREFIX, RUN
from ...domain.run.cautions import SUPERSEDED
from ...domain.selector.training_content import trained_on
from ...ledger.audit.audited import Audited, selects
from ...ledger.errors import InputError
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Context, Event, Undecidable
from ...ledger.rules.erasures import NOTICES
from ...ledger.rules.history import History
from ...ledger.rules.losses import LOSSES, loss_warning
from ..common.document import counted
from .attempts import erased_attempts, other_attempts
from .campaigns import CampaignView, campaign_views, plan_views, view_of
from .empty_passes import empty_pass_cautions
from .gates import StandingAnswer, gate_cautions, standing_answers
from .later import later_cautions
from .ranges import range_cautions
from .retractions import (
    campaign_retraction_cautions,
    nothing_left_of_campaign,
    run_retraction_cautions,
)
from .retries import Failures, failures_in, retry_cautions
from .revisions import revision_cautions
from .rules import BYPASSED, RELATED, TRAINED
from .runs import other_runs, run_cautions
from .tasks import copy_cautions, related_campaigns, related_caution


def with_cautions(audited: Audited, is_quotable: Callable[[str], bool]) -> Audited:
    """Return the audit with the cautions about all its subjects among its findings.

    Nothing is said of a damaged ledger, or of events that failed, since cautions quote figures.
    ``is_quotable`` says of a stream whether all the events that its figures rest on are sound.
    """
    if not audited.intact:
        return audited
    replay = audited.replay
    runs = {name: replay.stream(name).state(RUN) for name in replay.streams_under(PREFIX)}
    found = [*_campaign_cautions(audited), *run_cautions(runs), *later_cautions(audited)]
    found += run_retraction_cautions(runs.keys(), audited)
    found += revision_cautions(runs, audited)
    found += _from_owners_word(audited)
    sound = [each for each in found if each.stream is None or is_quotable(each.stream)]
    return replace(audited, findings=[*audited.findings, *sound])


def cautions_without_an_audit(
    history: History, campaign_id: str, events_of: Callable[[str], Iterable[Event[Any]]]
) -> list[Finding]:
    """Return the cautions about a closed campaign, having read no other campaign's cells."""
    registration = campaign_of(history, campaign_id).registration
    if registration is None:
        return []
    campaign = view_of(history, registration)
    retried = campaign.retried()
    failures = failures_in(each for name in retried for each in events_of(name))
    others = _OtherWork.of(plan_views(history), history)
    return [
        *_from_own_events(campaign, history, failures if retried else None),
        *nothing_left_of_campaign(campaign_id, history),
        *others.attempts_at(campaign),
        *others.refusals_of(campaign),
        *warning_about(events_of(files_stream(campaign_id))),
        *map(loss_warning, history.stream(NOTICES).state(LOSSES)),
    ]


def count_attempts(stream: str, audited: Audited, *, with_erased: bool) -> int:
    """Count the other attempts that ``tasks.related`` names for a campaign or a run."""
    replay = audited.replay
    if stream.startswith(PREFIX):
        runs = {name: replay.stream(name).state(RUN) for name in replay.streams_under(PREFIX)}
        return len(other_runs(runs).get(stream, ()))
    campaigns = campaign_views(audited)
    found = set(other_attempts(campaigns).get(stream, ()))
    if with_erased:
        found.update(erased_attempts(campaigns).get(stream, ()))
    return len(found)


def count_refusals(stream: str, audited: Audited) -> int:
    """Count the refusals that ``gate.bypassed`` names for a campaign."""
    campaigns = campaign_views(audited) if standing_answers(audited.replay) else []
    for campaign in campaigns:
        if campaign.stream == stream:
            found = _OtherWork.of(campaigns, audited.replay).refusals_of(campaign)
            return sum(each.count for each in found if each.rule == BYPASSED)
    return 0


def _from_owners_word(audited: Audited) -> Iterator[Finding]:
    """Yield the cautions that an excerpt's statement gives in place of withheld events."""
    issued = audited.excerpt.issued if audited.excerpt else None
    if issued is None:
        return
    stream = f"{issued.kind}/{issued.subject}"
    if others := issued.attempts:
        attempts = counted(others, "other attempt")
        message = f"on the owner's word, the ledger holds {attempts} at the same study or tasks"
        yield RELATED.broken(message, others).at(None, stream)
    if issued.refusals > count_refusals(stream, audited):
        refusals = counted(issued.refusals, "refusal")
        message = f"on the owner's word, it ran despite {refusals} of this study, arena or tasks"
        yield BYPASSED.broken(message, issued.refusals).at(None, stream)
    if issued.status == "superseded":
        yield SUPERSEDED.broken("on the owner's word, a later run supersedes it").at(None, stream)


class _OtherWork(NamedTuple):
    """What a ledger's campaigns and gates say of each campaign, by its stream."""

    related: Mapping[str, Sequence[str]]
    attempts: Mapping[str, Sequence[str]]
    erased: Mapping[str, Sequence[str]]
    answers: Sequence[StandingAnswer]
    history: History

    @classmethod
    def of(cls, campaigns: Sequence[CampaignView], history: History) -> "_OtherWork":
        attempts, erased = other_attempts(campaigns), erased_attempts(campaigns)
        related = related_campaigns(campaigns)
        return cls(related, attempts, erased, standing_answers(history), history)

    def attempts_at(self, campaign: CampaignView) -> Iterator[Finding]:
        stream = campaign.stream
        return related_caution(self.attempts.get(stream, ()), self.erased.get(stream, ()))

    def refusals_of(self, campaign: CampaignView) -> Iterator[Finding]:
        related = set(map(id_in, self.related[campaign.stream]))
        return gate_cautions(campaign, self.answers, related, _end(campaign, self.history))


def _campaign_cautions(audited: Audited) -> Iterator[Finding]:
    campaigns = campaign_views(audited)
    others = _OtherWork.of(campaigns, audited.replay)
    retried = {each.stream: _retried_cells(each, audited) for each in campaigns}
    # Only the cells that were retried are read again, and all in one pass.
    streams = [stream for own in retried.values() for stream in own]
    failures = failures_in(audited.events(*streams) if streams else ())
    for campaign in campaigns:
        if campaign.stream in audited.failed_streams:
            continue
        own_failures = failures if retried[campaign.stream] else None
        found = list(_from_own_events(campaign, audited.replay, own_failures))
        if audited.excerpt is None:
            found += others.attempts_at(campaign)
        found += others.refusals_of(campaign)
        yield from (each.at(None, campaign.stream) for each in found)


def _from_own_events(
    campaign: CampaignView, history: History, failures: Failures | None
) -> Iterator[Finding]:
    """Yield what a campaign's plan, cells and retractions show. Retries need ``failures``."""
    criteria = campaign.gather_evidence()
    yield from copy_cautions(campaign)
    yield from range_cautions(campaign, criteria)
    yield from _trained(campaign, history)
    yield from empty_pass_cautions(campaign, criteria)
    if failures is not None:
        yield from retry_cautions(campaign, failures)
    yield from campaign_retraction_cautions(campaign, history)


def _retried_cells(campaign: CampaignView, audited: Audited) -> Sequence[str]:
    if any(map(selects([cells_prefix(campaign.id)]), audited.failed_streams)):
        return ()
    return campaign.retried()


def _trained(campaign: CampaignView, context: Context) -> Iterator[Finding]:
    with suppress(InputError, Undecidable):
        if seen := trained_on(context, campaign.plan, campaign.digests or {}):
            yield TRAINED.broken(
                f"{len(seen):,} of its tasks were trained on: {seen[0]}", len(seen)
            )


def _end(campaign: CampaignView, history: History) -> int | None:
    """Return the index of a campaign's last event, unless it is still open."""
    stream = history.stream(campaign.stream)
    if stream.state(CAMPAIGNS).status == "open" or stream.head is None:
        return None
    return history.index_of(stream.head)
