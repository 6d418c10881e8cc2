"""What happened after the size at which a ledger is shown, and bears on what is shown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...domain.campaign.campaign_events import CampaignRegistered
from ...domain.campaign.gate_events import GateRejected, GateRevoked
from ...domain.notices.retractions import ResultRetracted
from ...domain.run.aggregate import PREFIX, RUN, Run
from ...domain.run.events import RunOpened
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.findings import Finding
from ...ledger.format.leaf import Leaf
from ...ledger.rules.aggregate import Event, Fact, Undecidable
from ...ledger.rules.judge import authenticate
from .attempts import same_question
from .campaigns import campaign_views, view_of
from .rules import LATER
from .runs import other_runs

_TYPES = {
    each.TYPE
    for each in (ResultRetracted, GateRejected, GateRevoked, RunOpened, CampaignRegistered)
}
_SHOWN = 20


def as_of(audited: Audited) -> str | None:
    """Say how much of the ledger is shown, unless it is all of it."""
    if audited.count >= audited.replay.size:
        return None
    return f"This is the ledger as of event {audited.count:,} of {audited.replay.size:,}."


def later_cautions(audited: Audited) -> Iterator[Finding]:
    """Yield, for each stream, the later events that take back or cast doubt on its own."""
    if audited.count >= audited.replay.size:
        return
    said: defaultdict[str, list[str]] = defaultdict(list)
    events = list(_later_events(audited))
    for earlier, later in _later_attempts(events, audited):
        said[earlier].append(f"event {later.index} began another attempt, {later.stream}")
    for event in events:
        fact, stream = event.fact, event.stream
        sentence = f"event {event.index} {fact.summary()}"
        if isinstance(fact, CampaignRegistered):
            continue
        if isinstance(fact, ResultRetracted):
            stream = fact.stream
        elif isinstance(fact, RunOpened):
            stream = PREFIX + (fact.supersedes or "")
            sentence = f"event {event.index} opened {event.stream}, which supersedes it"
        else:
            stream = event.stream.parent
        if audited.replay.head(stream):
            said[stream].append(sentence)
    known = audited.keys.suspects()
    for key_id, start in audited.replay.keys.suspects().items():
        if known.get(key_id) != start and any(
            True for _ in audited.replay.signed_by(key_id, start)
        ):
            said["keys"].append(f"key {key_id[:8]} was declared suspect from event {start}")
    for stream, sentences in said.items():
        message = f"later, {'; '.join(sentences[:_SHOWN])}"
        yield LATER.broken(message, len(sentences)).at(None, stream)


def _later_attempts(
    events: Sequence[Event[Fact]], audited: Audited
) -> Iterator[tuple[str, Event[Fact]]]:
    """Yield the stream of each campaign or run that is shown, with each later attempt's start."""
    replay, campaigns = audited.replay, campaign_views(audited)
    runs = {name: replay.stream(name).state(RUN) for name in replay.streams_under(PREFIX)}
    later: dict[str, Event[Fact]] = {}
    for event in events:
        if isinstance(event.fact, RunOpened):
            runs[event.stream], later[event.stream] = RUN.evolve(Run(), event), event
        elif isinstance(event.fact, CampaignRegistered):
            with suppress(InputError, Undecidable):
                campaigns.append(view_of(audited.context, event))
                later[event.stream] = event
    for stream, others in (same_question(campaigns) | other_runs(runs)).items():
        if stream not in later:
            yield from ((stream, later[each]) for each in others if each in later)


def _later_events(audited: Audited) -> Iterator[Event[Fact]]:
    replay = audited.replay
    for index, raw in audited.leaves(range(audited.count, replay.size)):
        leaf = Leaf.parse(raw)
        if leaf.body.type in _TYPES:
            outcome = authenticate(leaf, index, replay.origin, replay.keys, audited.catalog)
            if not isinstance(outcome, Finding):
                yield outcome.event
