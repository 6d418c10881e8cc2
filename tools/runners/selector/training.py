"""Fitting, calibrating and freezing on a ledger. Asking for the same step again writes nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ....domain.common.canonical import canonical, digest
from ....domain.formats.agentinputlab.selector.bundle import Bundle, Stage, require_size
from ....domain.formats.agentinputlab.selector.models import Kind
from ....domain.formats.agentinputlab.selector.policy import PolicyManifest, lock_policy
from ....domain.selector import calibrating, fitting, rules
from ....domain.selector.discoveries import freeze_of, revision_at
from ....domain.selector.events import PolicyFrozen, discovery_stream, selector_stream, stage_fact
from ....domain.selector.stages import (
    StageEvent,
    ancestry_at,
    bundle_of,
    citations,
    event_at,
    revisions_at,
    stage_of,
)
from ....ledger.errors import InputError, RefusedError
from ....ledger.format.attachments import Attachment
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, Writer
from .library import find_freeze, find_stage, free_revision

Settings = Mapping[str, Any]

_PREFIX: dict[Stage, str] = {"fitted": "fit", "calibrated": "cal", "frozen": "frozen"}
_UNNAMED = "unnamed"


@dataclass(frozen=True)
class TrainingStep:
    """The bundle that a step gave, and its event. ``new`` is false if the ledger had it already."""

    bundle: Bundle
    event: StageEvent
    new: bool


def fit(
    writer: Writer,
    kind: Kind,
    settings: Settings | None = None,
    *,
    discovery: str | None = None,
    base: str | None = None,
    revision: str | None = None,
) -> TrainingStep:
    """Fit a selector on a freeze's train split. ``settings`` replace the kind's defaults."""
    config = {**fitting.DEFAULTS[kind], **(settings or {})}
    with writer.view() as ledger:
        wrapped = None
        if base:
            wrapped = bundle_of(find_stage(ledger, base, "fitted"), ledger)
        if discovery is None and wrapped and wrapped.discovery:
            discovery = wrapped.discovery.revision
        freeze = freeze_of(find_freeze(ledger, discovery), ledger)
    bundle = fitting.fit(kind, config, freeze, revision or _UNNAMED, wrapped)
    return _record(writer, bundle, None, config, named=revision is not None)


def calibrate(
    writer: Writer, name: str, settings: Settings | None = None, *, revision: str | None = None
) -> TrainingStep:
    """Choose a fitted selector's thresholds on the calibration split."""
    with writer.view() as ledger:
        event = _at_stage(ledger, name, "fitted", "calibrated")
        fitted = bundle_of(event, ledger)
        frozen = None
        if fitted.discovery:
            frozen = revision_at(ledger, fitted.discovery.revision).frozen
        if frozen is None:
            raise InputError(
                f"{fitted.identity} came without its discovery freeze, so there is nothing to "
                "calibrate it on; import its whole store"
            )
        freeze = freeze_of(frozen, ledger)
    config = {**calibrating.default_config(fitted.selector), **(settings or {})}
    bundle = calibrating.calibrate(fitted, config, freeze, revision or _UNNAMED)
    return _record(writer, bundle, event, config, named=revision is not None)


def freeze(writer: Writer, name: str, *, revision: str | None = None) -> TrainingStep:
    """Declare a calibrated selector final."""
    with writer.view() as ledger:
        event = _at_stage(ledger, name, "calibrated", "frozen")
        bundle = calibrating.freeze(bundle_of(event, ledger), revision or _UNNAMED)
    return _record(writer, bundle, event, None, named=revision is not None)


def freeze_policy(writer: Writer, discovery: str | None = None) -> tuple[PolicyManifest, bool]:
    """Freeze a discovery's policy manifest. Also return whether that was new."""
    with writer.view() as ledger:
        policy = lock_policy(freeze_of(find_freeze(ledger, discovery), ledger))
    return policy, bool(writer.decide(lambda now: policy_drafts(now, policy, imported=False)))


def policy_drafts(
    context: Context, policy: PolicyManifest, *, imported: bool
) -> Iterator[EventDraft]:
    """Yield the event that records ``policy``, unless the ledger has it."""
    held = revision_at(context, policy.discovery.revision)
    if held.policy is None or held.policy.fact.policy_hash != policy.sha256:
        yield EventDraft(
            discovery_stream(policy.discovery.revision),
            PolicyFrozen.of(policy, imported=imported),
            refs={"discovery": [held.frozen.id]} if held.frozen else {},
            attachments={"policy": Attachment.plain(policy.to_json())},
        )


def stage_draft(
    context: Context,
    bundle: Bundle,
    after: StageEvent | None = None,
    config: Settings | None = None,
    *,
    imported: bool,
) -> EventDraft:
    """Return the event that records ``bundle`` as the successor of ``after``."""
    data = bundle.to_json()
    require_size(len(data), str(bundle.identity))
    ancestry = ancestry_at(context, bundle, after)
    files = {"bundle": data}
    if config is not None:
        files["config"] = canonical(config)
    return EventDraft(
        selector_stream(bundle.identity.selector_id),
        stage_fact(bundle, ancestry, imported=imported),
        refs=citations(context, bundle, ancestry),
        attachments={name: Attachment.plain(content) for name, content in files.items()},
    )


def _at_stage(context: Context, name: str, stage: Stage, goal: Stage) -> StageEvent:
    event = find_stage(context, name, stage)
    if stage_of(event) != stage:
        finding = rules.STAGES_IN_ORDER.broken(
            f"{event.fact.name} is {stage_of(event)}, and only a {stage} selector can be {goal}"
        )
        raise RefusedError(f"{finding.message}; see: evalledger list", [finding])
    return event


def _record(
    writer: Writer, made: Bundle, after: StageEvent | None, config: Settings | None, *, named: bool
) -> TrainingStep:
    bundle = made

    def decide(context: Context) -> Iterator[EventDraft]:
        nonlocal bundle
        if not named:
            bundle = _under_default_name(context, made, after)
        if event_at(context, bundle.identity) is None:
            yield stage_draft(context, bundle, after, config, imported=False)

    written = writer.decide(decide)
    with writer.view() as ledger:
        event = revisions_at(ledger, bundle.identity.selector_id)[bundle.identity.revision]
    return TrainingStep(bundle, event, new=bool(written))


def _under_default_name(context: Context, bundle: Bundle, after: StageEvent | None) -> Bundle:
    """Give the bundle the revision under which the ledger holds it, or else a free one."""
    revisions = revisions_at(context, bundle.identity.selector_id)
    for revision, event in revisions.items():
        same_parent = after is None or event.cites(stage_of(after), after.id)
        if same_parent and event.fact.bundle_hash == digest(
            bundle.document | {"revision": revision}
        ):
            return bundle_of(event, context)
    return bundle.changed(revision=free_revision(_PREFIX[bundle.stage], revisions))
