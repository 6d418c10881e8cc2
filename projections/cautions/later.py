"""What happened after the size at which a ledger is shown, and bears on what is shown."""

from collections import defaultdict
from collections.abc import Iterator

from ...domain.campaign.aggregates import CAMPAIGNS
from ...domain.campaign.campaign_events import CampaignRegistered
from ...domain.campaign.gate_events import GateRejected, GateRevoked
from ...domain.notices.retractions import ResultRetracted
from ...domain.run.aggregate import PREFIX
from ...domain.run.events import RunOpened
from ...ledger.audit.audited import Audited
from ...ledger.findings import Finding
from ...ledger.format.leaf import Leaf
from ...ledger.rules.aggregate import Event, Fact
from ...ledger.rules.judge import authenticate
from .rules import LATER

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
    for event in _later_events(audited):
        fact, stream = event.fact, event.stream
        sentence = f"event {event.index} {fact.summary()}"
        if isinstance(fact, CampaignRegistered):
            for earlier in _campaigns_of(fact.study_id, audited):
                said[earlier].append(f"event {event.index} began another attempt, {stream}")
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


def _campaigns_of(study_id: str, audited: Audited) -> list[str]:
    replay = audited.replay
    streams = replay.streams_under("campaign/")
    return [each for each in streams if replay.stream(each).state(CAMPAIGNS).study_id == study_id]


def _later_events(audited: Audited) -> Iterator[Event[Fact]]:
    replay = audited.replay
    for index, raw in audited.leaves(range(audited.count, replay.size)):
        leaf = Leaf.parse(raw)
        if leaf.body.type in _TYPES:
            outcome = authenticate(leaf, index, replay.origin, replay.keys, audited.catalog)
            if not isinstance(outcome, Finding):
                yield outcome.event
