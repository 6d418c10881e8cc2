"""The stream ``discovery/<revision>``: one freeze and one policy manifest, each for ever."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...ledger.errors import RefusedError
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Aggregate, Context, Event
from ..formats.agentinputlab.selector.discovery import Discovery
from ..formats.agentinputlab.selector.policy import PolicyManifest, lock_policy
from . import rules
from .events import DiscoveryFrozen, PolicyFrozen, discovery_stream
from .sources import check_not_retracted, retraction, source_citations, source_problems


@dataclass(frozen=True)
class Revision:
    """The freeze and the policy that one discovery revision holds."""

    frozen: Event[DiscoveryFrozen] | None = None
    policy: Event[PolicyFrozen] | None = None


def revision_at(context: Context, revision: str) -> Revision:
    """Return what is recorded under a discovery revision."""
    return context.state(DISCOVERIES, discovery_stream(revision))


def every_freeze(context: Context) -> list[Event[DiscoveryFrozen]]:
    """Return the event of each discovery freeze in the ledger."""
    revisions = context.under(DISCOVERIES, "discovery/").values()
    return [each.frozen for each in revisions if each.frozen]


def freeze_of(event: Event[DiscoveryFrozen], context: Context) -> Discovery:
    """Read the freeze that an event attaches."""
    return context.read(event.attachments.get("discovery"), _parse_freeze)


def policy_of(event: Event[PolicyFrozen], context: Context) -> PolicyManifest:
    """Read the policy manifest that an event attaches."""
    return context.read(event.attachments.get("policy"), _parse_policy)


def _parse_freeze(data: bytes) -> Discovery:
    return Discovery.from_json(data, "the attached freeze")


def _parse_policy(data: bytes) -> PolicyManifest:
    return PolicyManifest.from_json(data, "the attached policy manifest")


def check_policy(
    policy: PolicyManifest, freeze: Discovery | None, *, imported: bool
) -> Iterator[Finding]:
    """Name the rules that a policy manifest breaks, given the freeze of its revision."""
    revision = policy.discovery.revision
    if freeze is None and imported:
        yield rules.ANCESTORS.broken(
            f"the policy of {revision} came without its discovery freeze, so the groups that it "
            "bars and its best family are unchecked"
        )
    elif freeze is None or not _follows(policy, freeze):
        yield rules.POLICY_FOLLOWS.broken(
            f"the policy manifest does not follow from a discovery that is frozen as {revision}"
        )


def _follows(policy: PolicyManifest, freeze: Discovery) -> bool:
    try:
        return policy.plain() == lock_policy(freeze).plain()
    except RefusedError:
        return False


def _admit_freeze(
    event: Event[DiscoveryFrozen], state: Revision, context: Context
) -> Iterator[Finding]:
    fact, freeze = event.fact, freeze_of(event, context)
    if state.frozen is not None:
        yield rules.ONCE.broken(f"discovery {fact.revision} is frozen already; use a new revision")
    if not fact.agrees_with(DiscoveryFrozen.of(freeze, fact.campaigns, imported=fact.imported)):
        yield rules.DESCRIBED.broken("the event does not describe the freeze that it attaches")
    if fault := freeze.fault():
        yield rules.TABLE.broken(fault)
    if fact.imported and not fact.campaigns:
        yield rules.ANCESTORS.broken(
            f"discovery {fact.revision} came without its runs, so its outcomes are unchecked"
        )
    else:
        yield from map(rules.SOURCES.broken, source_problems(context, freeze, fact.campaigns))
    if not fact.imported:
        yield from check_not_retracted(context, fact.campaigns)
    if {k: list(v) for k, v in event.refs.items()} != source_citations(context, fact.campaigns):
        yield rules.DESCRIBED.broken("it does not cite exactly its campaigns and their cells")
    if state.policy is not None:
        yield from check_policy(policy_of(state.policy, context), freeze, imported=True)


def _admit_policy(
    event: Event[PolicyFrozen], state: Revision, context: Context
) -> Iterator[Finding]:
    fact, policy = event.fact, policy_of(event, context)
    if state.policy is not None:
        yield rules.ONCE.broken(f"discovery {fact.revision} has its policy manifest already")
    if not fact.agrees_with(PolicyFrozen.of(policy, imported=fact.imported)):
        yield rules.DESCRIBED.broken("the event does not describe the policy that it attaches")
    if state.frozen is not None and not event.cites("discovery", state.frozen.id):
        yield rules.DESCRIBED.broken("the policy does not cite its discovery freeze")
    freeze = freeze_of(state.frozen, context) if state.frozen else None
    yield from check_policy(policy, freeze, imported=fact.imported)


def _admit(
    event: Event[DiscoveryFrozen] | Event[PolicyFrozen], state: Revision, context: Context
) -> Iterator[Finding]:
    if event.stream != discovery_stream(event.fact.revision):
        yield rules.DESCRIBED.broken(f"it belongs on {discovery_stream(event.fact.revision)}")
    admit: Any = _admit_freeze if isinstance(event.fact, DiscoveryFrozen) else _admit_policy
    yield from admit(event, state, context)


def _evolve(state: Revision, event: Event[Any]) -> Revision:
    # The first content stays, whatever a later event claims.
    if isinstance(event.fact, DiscoveryFrozen):
        return replace(state, frozen=state.frozen or event)
    return replace(state, policy=state.policy or event)


def _review(_: str, state: Revision, context: Context) -> Iterator[Finding]:
    if state.frozen and (notice := retraction(context, state.frozen.fact.campaigns)):
        yield rules.RETRACTED.broken(
            f"{notice}, but {state.frozen.fact.revision} and its selectors still rest on it"
        ).at(state.frozen.index, state.frozen.stream)


DISCOVERIES = Aggregate(
    name="discovery",
    streams=r"discovery/[^/]+",
    facts=(DiscoveryFrozen, PolicyFrozen),
    initial=Revision(),
    admit=_admit,
    evolve=_evolve,
    rules=rules.DISCOVERY_RULES,
    review=_review,
)
