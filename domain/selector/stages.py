"""The stream ``selector/<card>``: every revision of one kind of selector."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...ledger.findings import Finding
from ...ledger.format import strictjson
from ...ledger.rules.aggregate import Aggregate, Context, Event
from ..common.canonical import digest
from ..formats.agentinputlab.selector.bundle import STAGES, Bundle, BundleIdentity, Stage
from . import rules
from .ancestry import Ancestry, judge, trace
from .discoveries import freeze_of, revision_at
from .events import (
    SelectorCalibrated,
    SelectorFitted,
    SelectorFrozen,
    StageReached,
    selector_stream,
    stage_fact,
)
from .lifecycle import stage_before
from .sources import check_not_retracted

StageEvent = Event[StageReached]
Revisions = Mapping[str, StageEvent]


def stage_of(event: StageEvent) -> Stage:
    """Return the stage that an event records."""
    return next(stage for stage in STAGES if event.fact.TYPE.endswith(stage))


def revisions_at(context: Context, card: str) -> Revisions:
    """Return the event of each revision of one kind of selector."""
    return context.state(SELECTORS, selector_stream(card))


def every_stage(context: Context) -> list[StageEvent]:
    """Return the events of every selector, in the ledger's order."""
    cards = context.under(SELECTORS, "selector/").values()
    return sorted((e for revisions in cards for e in revisions.values()), key=lambda e: e.index)


def event_at(context: Context, identity: BundleIdentity) -> StageEvent | None:
    """Return the event that recorded exactly this bundle."""
    event = revisions_at(context, identity.selector_id).get(identity.revision)
    return event if event and event.fact.bundle_hash == identity.sha256 else None


def bundle_of(event: StageEvent, context: Context) -> Bundle:
    """Read the bundle that an event attaches."""
    return context.read(event.attachments.get("bundle"), _parse_bundle)


def config_of(event: StageEvent, context: Context) -> Any:
    """Read the config that an event attaches."""
    return context.read(event.attachments.get("config"), _parse_config)


def _parse_bundle(data: bytes) -> Bundle:
    return Bundle.from_json(data, "the attached bundle")


def _parse_config(data: bytes) -> Any:
    return strictjson.loads(data, "the attached config")


def ancestry_at(context: Context, bundle: Bundle, after: StageEvent | None) -> Ancestry:
    """Find what ``bundle`` rests on. Without ``after``, look for its predecessor too."""
    related: list[StageEvent | None] = []
    if after is None and (needed := stage_before(bundle.stage)):
        revisions = revisions_at(context, bundle.identity.selector_id).values()
        related += [each for each in revisions if stage_of(each) == needed]
    if base := bundle.base:
        related.append(revisions_at(context, base.selector_id).get(base.revision))
    frozen = revision_at(context, bundle.discovery.revision).frozen if bundle.discovery else None
    found = trace(
        bundle,
        [bundle_of(each, context) for each in related if each],
        [freeze_of(frozen, context)] if frozen else [],
    )
    predecessor = bundle_of(after, context) if after else found.predecessor
    return Ancestry(predecessor, found.discovery, found.base)


def citations(context: Context, bundle: Bundle, ancestry: Ancestry) -> dict[str, list[str]]:
    """Return the ``refs`` of the event that records ``bundle``."""
    cited: dict[str, Event[Any] | None] = {}
    if ancestry.predecessor:
        cited[ancestry.predecessor.stage] = event_at(context, ancestry.predecessor.identity)
    if ancestry.base:
        cited["base"] = event_at(context, ancestry.base.identity)
    if ancestry.discovery and bundle.stage != "frozen":
        cited["discovery"] = revision_at(context, ancestry.discovery.revision).frozen
    return {name: [event.id] for name, event in cited.items() if event}


def cited_predecessor(event: StageEvent, revisions: Revisions) -> StageEvent | None:
    """Return the earlier stage that an event cites, if there is one."""
    cited = {each for stage in STAGES for each in event.refs.get(stage, ())}
    return next((each for each in revisions.values() if each.id in cited), None)


def _admit(event: StageEvent, revisions: Revisions, context: Context) -> Iterator[Finding]:
    fact, bundle = event.fact, bundle_of(event, context)
    if fact.revision in revisions:
        yield rules.REVISION.broken(
            f"{fact.card}/{fact.revision} is taken, and keeps its content; use a new revision"
        )
    ancestry = ancestry_at(context, bundle, cited_predecessor(event, revisions))
    yield from judge(bundle, ancestry, imported=fact.imported)
    described = stage_fact(bundle, ancestry, imported=fact.imported)
    if not fact.agrees_with(described) or event.stream != selector_stream(described.card):
        yield rules.DESCRIBED.broken("the event does not describe the bundle that it attaches")
    elif {k: list(v) for k, v in event.refs.items()} != citations(context, bundle, ancestry):
        yield rules.DESCRIBED.broken(f"it does not cite exactly what {bundle.identity} rests on")
    if not fact.imported and bundle.stage != "frozen":
        yield from _check_config(bundle, ancestry, digest(config_of(event, context)))
        if ancestry.discovery and (
            held := revision_at(context, ancestry.discovery.revision).frozen
        ):
            yield from check_not_retracted(context, held.fact.campaigns)


def _check_config(bundle: Bundle, ancestry: Ancestry, config_hash: str) -> Iterator[Finding]:
    """Check that a stage attaches its config, so that it can be repeated from the ledger."""
    lineage, receipt = bundle.content.fit_lineage, bundle.content.calibration_receipt
    named = lineage.fit_config_sha256 if lineage else None
    if bundle.stage == "calibrated":
        named = receipt.get("calibration_config_hash")
        if ancestry.discovery is None:
            yield rules.BINDINGS.broken(f"the discovery freeze of {bundle.identity} is absent")
    if named != config_hash:
        yield rules.DESCRIBED.broken(f"{bundle.identity} names another config than it attaches")


def _evolve(revisions: Revisions, event: StageEvent) -> Revisions:
    # The first content stays, whatever a later event claims.
    if event.fact.revision in revisions:
        return revisions
    return {**revisions, event.fact.revision: event}


SELECTORS: Aggregate[Revisions] = Aggregate(
    name="selector",
    streams=r"selector/[^/]+",
    facts=(SelectorFitted, SelectorCalibrated, SelectorFrozen),
    initial={},
    admit=_admit,
    evolve=_evolve,
    rules=rules.RULES,
)
