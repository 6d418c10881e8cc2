"""The deep audit of selectors: fit and calibrate again, and compare with what was recorded."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from math import isclose
from typing import Any, cast

from ...domain.campaign.aggregates import id_in, plan_of
from ...domain.campaign.campaign_events import CampaignRegistered
from ...domain.formats.agentinputlab.selector.bundle import Bundle
from ...domain.formats.agentinputlab.selector.trees import BoostedTLearner
from ...domain.selector import boosting, calibrating, fitting, rules
from ...domain.selector.discoveries import freeze_of
from ...domain.selector.events import DiscoveryFrozen, SelectorCalibrated, SelectorFitted
from ...domain.selector.guards import check_plan, policy_in, selector_event
from ...domain.selector.stages import (
    StageEvent,
    ancestry_at,
    bundle_of,
    cited_predecessor,
    config_of,
    revisions_at,
)
from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InputError, RefusedError
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Event, Undecidable
from ..common.cells import cell_records
from .training import build_freeze

TOLERANCE = 1e-9
"""Relative and absolute. C libraries differ in the last digit of ``exp`` and ``pow``."""


def deepened(audited: Audited) -> Audited:
    """Return the audit with the findings of all that can be made again from the ledger."""
    return replace(audited, findings=[*audited.findings, *_repeat_all(audited)])


def _repeat_all(audited: Audited) -> Iterator[Finding]:
    for event in audited.events("discovery/", "selector/", "campaign/"):
        if (repeat := _STEPS.get(event.fact.TYPE)) is None:
            continue
        if event.stream in audited.failed_streams:
            note = rules.NOT_REPEATED.broken("it was not made again, as its stream fails the audit")
            yield note.at(event.index, event.stream)
            continue
        try:
            findings = list(repeat(event, audited))
        except Undecidable as reason:
            findings = [rules.NOT_REPEATED.broken(f"it was not made again: {reason}")]
        except (InputError, RefusedError, EvidenceError) as error:
            findings = [rules.REPEATS.broken(f"it cannot be made again: {error}")]
        yield from (finding.at(event.index, event.stream) for finding in findings)


def _repeat_freeze(event: Event[DiscoveryFrozen], audited: Audited) -> Iterator[Finding]:
    """Build a training table again from the cell events."""
    freeze, campaigns = freeze_of(event, audited.context), event.fact.campaigns
    if not campaigns:
        yield rules.NOT_REPEATED.broken(f"discovery {freeze.revision} came without its cells")
        return
    releases, utility = freeze.representative_by_family, freeze.utility_definition
    again = build_freeze(audited, campaigns, freeze.revision, releases, utility, freeze)
    if path := _difference(freeze.plain(), again.plain()):
        yield rules.REPEATS.broken(
            f"building discovery {freeze.revision} again gives another {path.removeprefix('.')}"
        )


def _repeat_decisions(event: Event[CampaignRegistered], audited: Audited) -> Iterator[Finding]:
    """Judge an imported campaign by the selectors that were imported after it."""
    context, campaign_id = audited.context, id_in(event.stream)
    bindings = plan_of(context, campaign_id).policy_bindings if event.fact.imported else {}
    late = {
        arm_id: policy_in(context, binding)
        for arm_id, binding in bindings.items()
        if (frozen := selector_event(context, binding)) and frozen.index > event.index
    }
    if not late:
        return
    yield from (each for each in check_plan(context, plan_of(context, campaign_id)) if each.fails)
    for result in (record.result for record in cell_records(audited, campaign_id) if record.result):
        for payload in result.payloads:
            if policy := late.get(payload.arm_id):
                yield from policy.check_decision(payload, result.checkpoint, own_builder=False)


def _repeat_stage(event: StageEvent, audited: Audited) -> Iterator[Finding]:
    """Make a fitted or calibrated bundle again from what it rests on."""
    context = audited.context
    bundle = bundle_of(event, context)
    name, revisions = bundle.identity, revisions_at(context, event.fact.card)
    ancestry = ancestry_at(context, bundle, cited_predecessor(event, revisions))
    if ancestry.discovery is None:
        yield rules.NOT_REPEATED.broken(f"{name}: the ledger lacks its training table")
    elif event.fact.imported:
        yield rules.NOT_REPEATED.broken(f"{name}: it was imported, and its config is unknown")
        if bundle.stage == "calibrated":
            examples = ancestry.discovery.training_table.of("calibration")
            stated = bundle.content.calibration_receipt.get("evaluation")
            if path := _difference(stated, calibrating.evaluate(bundle.selector, examples)):
                yield rules.REPEATS.broken(f"{name}: its receipt's evaluation{path} is wrong")
    elif ancestry.predecessor is not None:
        config = config_of(event, context)
        again = calibrating.calibrate(
            ancestry.predecessor, config, ancestry.discovery, name.revision
        )
        yield from _compare(bundle, again, "calibrating")
    elif reason := _other_library(bundle):
        yield rules.NOT_REPEATED.broken(f"{name}: {reason}")
    else:
        kind, config = bundle.model.selector_kind, config_of(event, context)
        again = fitting.fit(kind, config, ancestry.discovery, name.revision, ancestry.base)
        yield from _compare(bundle, again, "fitting")


def _other_library(bundle: Bundle) -> str | None:
    if not isinstance(bundle.selector, BoostedTLearner):
        return None
    # Releases break ties between equally good splits differently, and so grow other trees.
    used, installed = bundle.selector.fit.sklearn_version, boosting.installed_version()
    if used == installed:
        return None
    return f"its trees were grown by scikit-learn {used}, and {installed or 'none'} is installed"


def _compare(recorded: Bundle, again: Bundle, doing: str) -> Iterator[Finding]:
    # The model hash follows from the model, and would tell apart what the tolerance lets pass.
    stated, expected = (each.document | {"model_hash": None} for each in (recorded, again))
    if path := _difference(stated, expected):
        yield rules.REPEATS.broken(
            f"{doing} {recorded.identity} again gives another {path.removeprefix('.')}"
        )


def _difference(stated: object, expected: object) -> str | None:
    """Return the path of the first value that is not within the tolerance."""
    if isinstance(expected, float) and isinstance(stated, float):
        if isclose(stated, expected, rel_tol=TOLERANCE, abs_tol=TOLERANCE):
            return None
        return " value"
    ours, theirs = _members(expected), _members(stated)
    if ours is None or theirs is None or ours.keys() != theirs.keys():
        if stated == expected:
            return None
        return " value"
    for step, value in ours.items():
        if path := _difference(theirs[step], value):
            return step + path
    return None


def _members(value: object) -> Mapping[str, object] | None:
    if isinstance(value, dict):
        return {f".{key}": each for key, each in cast("dict[str, object]", value).items()}
    if isinstance(value, list):
        return {f"[{place}]": each for place, each in enumerate(cast("list[object]", value))}
    return None


_STEPS: dict[str, Callable[[Any, Audited], Iterator[Finding]]] = {
    DiscoveryFrozen.TYPE: _repeat_freeze,
    SelectorFitted.TYPE: _repeat_stage,
    SelectorCalibrated.TYPE: _repeat_stage,
    CampaignRegistered.TYPE: _repeat_decisions,
}
