"""Reports on selectors and freezes: what changed at each stage, and what else was tried."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from ...domain.formats.agentinputlab.selector.values import NO_OP, SPLITS
from ...domain.selector.discoveries import DISCOVERIES, freeze_of, revision_at
from ...domain.selector.events import DiscoveryFrozen
from ...domain.selector.stages import (
    SELECTORS,
    StageEvent,
    bundle_of,
    cited_predecessor,
    config_of,
    event_at,
    every_stage,
    revisions_at,
    stage_of,
)
from ...ledger.audit.audited import Audited
from ...ledger.format.names import EventId, StreamName
from ...ledger.rules.aggregate import Aggregate, Context, Event
from ..common.document import Block, Fields, Heading, Table, Text, counted, number
from ..common.links import all_linked, event_number
from ..common.subjects import Figures, Outline, ReportType, Subject
from .finding import freeze_finding, has_synthetic_tasks, selector_finding, training_freeze
from .graph import lineage_graph

_State = TypeVar("_State")
_STAGES = {"fitted": "trained", "calibrated": "trained and tuned", "frozen": "fixed for a test"}


def history(event: StageEvent, context: Context) -> list[StageEvent]:
    """Return the stages that led to ``event``, oldest first, with those of a guardrail's base."""
    stages: list[StageEvent] = []
    earlier: StageEvent | None = event
    # Each step goes to a lower index, so that a forged history cannot make a loop.
    while earlier is not None and (not stages or earlier.index < stages[0].index):
        stages.insert(0, earlier)
        base = bundle_of(earlier, context).base
        earlier = cited_predecessor(earlier, revisions_at(context, earlier.fact.card))
        if earlier is None and base:
            earlier = event_at(context, base)
    return stages


def siblings(stages: list[StageEvent], context: Context) -> list[StageEvent]:
    """Return the other calibrations of the fitted bundles among ``stages``."""
    own = {stage.id for stage in stages}
    return [
        each
        for each in every_stage(context)
        if each.id not in own and own.intersection(each.refs.get("fitted", ()))
    ]


def history_figures(event: StageEvent, context: Context, tested: str | None = None) -> Figures:
    """Describe the stages that led to a selector, and the other calibrations tried.

    ``tested`` is the id of a campaign that uses this selector.
    """
    stages = history(event, context)
    frozen = {cited for each in every_stage(context) for cited in each.refs.get("calibrated", ())}
    tried = siblings(stages, context)
    others = [_stage(each, context) | {"frozen": each.id in frozen} for each in tried]
    own = [_stage(each, context) for each in stages]
    lacks = [name for each in stages for name in each.fact.lacks]
    blocks: list[Block] = [lineage_graph(stages, tried, context, tested)]
    blocks += [Heading("History of the selector"), _table(own)]
    if lacks:
        note = f"It was imported without its {' and '.join(lacks)}: how it was made is unchecked."
        blocks.append(Text(note, "inconclusive"))
    if others:
        blocks += [Heading("Other calibrations that were tried"), _table(others)]
    data = {"history": own, "other_calibrations": others, "lacks": lacks}
    return Figures(data, blocks, headline=_headline(event), sheets={"history": lambda: own})


def _headline(event: StageEvent) -> str:
    stage = _STAGES[stage_of(event)]
    return f"A rule that picks a change for each task, {stage}{event.fact.origin}."


def _freeze_headline(fact: DiscoveryFrozen) -> str:
    groups = counted(fact.train_groups + fact.calibration_groups, "group")
    return f"A selector's training data, fixed from {groups} of tasks{fact.origin}."


def _stage(event: StageEvent, context: Context) -> dict[str, Any]:
    bundle = bundle_of(event, context)
    receipt = bundle.content.calibration_receipt if bundle.stage == "calibrated" else {}
    return {
        "id": event.fact.name,
        "stage": bundle.stage,
        "index": event.index,
        "summary": event.fact.summary(),
        "bundle_hash": bundle.sha256,
        "model_hash": bundle.model.sha256,
        "thresholds": bundle.selector.thresholds(),
        "config": config_of(event, context) if "config" in event.attachments else None,
        "stated_evaluation": receipt.get("evaluation"),
    }


def _table(stages: list[dict[str, Any]]) -> Table:
    rows = [
        (
            event_number(each["index"]),
            each["summary"] + (", and frozen" if each.get("frozen") else ""),
        )
        for each in stages
    ]
    return Table(("Event", "What happened"), rows)


def _states(audited: Audited, aggregate: Aggregate[_State], prefix: str) -> list[_State]:
    """Return each stream's state, even if it goes on with events of an unknown type."""
    replay = audited.replay
    return [replay.stream(name).state(aggregate) for name in replay.streams_under(prefix)]


def _frozen(audited: Audited) -> list[Event[DiscoveryFrozen]]:
    return [each.frozen for each in _states(audited, DISCOVERIES, "discovery/") if each.frozen]


def _status(stage: str, origin: str) -> str:
    return f"{stage}, {origin.strip(' ()')}" if origin else stage


def _selectors(audited: Audited) -> Iterator[Subject]:
    rests_on = {each.id: {each.stream, *each.refs.get("cells", ())} for each in _frozen(audited)}
    events = [
        e for revisions in _states(audited, SELECTORS, "selector/") for e in revisions.values()
    ]
    for event in sorted(events, key=lambda each: each.index):
        cited = (rests_on.get(EventId(each), ()) for ids in event.refs.values() for each in ids)
        rests_on[event.id] = {event.stream}.union(*cited)
        status = _status(stage_of(event), event.fact.origin)
        yield Subject(event.fact.name, "selector", status, sorted(rests_on[event.id]))


def _selector_figures(subject: Subject, audited: Audited) -> Figures:
    card, revision = StreamName(subject.id).segments
    event, context = revisions_at(audited.context, card)[revision], audited.context
    return replace(
        history_figures(event, context),
        finding=selector_finding(event, audited),
        synthetic=has_synthetic_tasks(training_freeze(event, context), context),
    )


def _selector_outline(subject: Subject, audited: Audited) -> Outline:
    card, revision = StreamName(subject.id).segments
    event = revisions_at(audited.context, card)[revision]
    synthetic = has_synthetic_tasks(training_freeze(event, audited.context), audited.context)
    return Outline(_headline(event), recorded=event.time, systems=[card], synthetic=synthetic)


def _freezes(audited: Audited) -> Iterator[Subject]:
    for event in _frozen(audited):
        streams = [event.stream, *event.refs.get("cells", ())]
        yield Subject(
            event.fact.revision, "discovery", _status("frozen", event.fact.origin), streams
        )


def _freeze_figures(subject: Subject, audited: Audited) -> Figures:
    held = revision_at(audited.context, subject.id)
    assert held.frozen is not None
    fact, freeze = held.frozen.fact, freeze_of(held.frozen, audited.context)
    utilities = {
        family: {split: freeze.training_table.mean_utility(family, split) for split in SPLITS}
        for family in (NO_OP, *freeze.representative_by_family)
    }
    best = held.policy.fact.best_family if held.policy else None
    metric = freeze.utility_definition.utility_metric
    rows = [
        (family, *all_linked((number(means[split]) for split in SPLITS), held.frozen.index))
        for family, means in utilities.items()
    ]
    pairs = [
        ("Training table", fact.table_hash),
        ("Groups", f"{fact.train_groups} train, {fact.calibration_groups} calibration"),
        ("Campaigns", ", ".join(fact.campaigns) or "not in this ledger"),
        ("Best single family", best or "no policy is frozen"),
    ]
    data = fact.plain() | {"metric": metric, "mean_utility": utilities, "best_family": best}
    return Figures(
        data,
        [Fields(pairs), Table((f"Mean {metric}", "Train", "Calibration"), rows)],
        headline=_freeze_headline(fact),
        sheets={"utilities": lambda: [{"family": f, **means} for f, means in utilities.items()]},
        finding=freeze_finding(held.frozen, utilities, metric, audited),
        synthetic=has_synthetic_tasks(held.frozen, audited.context),
    )


def _freeze_outline(subject: Subject, audited: Audited) -> Outline:
    frozen = revision_at(audited.context, subject.id).frozen
    assert frozen is not None
    synthetic = has_synthetic_tasks(frozen, audited.context)
    return Outline(_freeze_headline(frozen.fact), recorded=frozen.time, synthetic=synthetic)


SELECTOR = ReportType("selector", _selectors, _selector_figures, _selector_outline)
DISCOVERY = ReportType("discovery", _freezes, _freeze_figures, _freeze_outline)
