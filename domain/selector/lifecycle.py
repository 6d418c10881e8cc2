"""What may differ between a bundle and those that it rests on."""

from collections.abc import Iterator, Mapping

from ...ledger.findings import Finding
from ..common.canonical import canonical
from ..formats.agentinputlab.selector.bundle import STAGES, Bundle, Stage
from ..formats.agentinputlab.selector.discovery import Discovery
from . import rules

_BOUND = (
    "selector_card_id",
    "extractor",
    "feature_schema",
    "representative_by_family",
    "training_table_sha256",
    "split_provenance_hash",
    "comparison_profile_hash",
    "fit_lineage",
)


def stage_before(stage: Stage) -> Stage | None:
    """Return the stage that ``stage`` follows, or None for the first."""
    return None if stage == "fitted" else STAGES[STAGES.index(stage) - 1]


def check_transition(bundle: Bundle, predecessor: Bundle | None) -> Iterator[Finding]:
    """Name the rules that ``bundle`` breaks as the successor of ``predecessor``."""
    name, needed = bundle.identity, stage_before(bundle.stage)
    if needed != (predecessor.stage if predecessor else None):
        found = f"the {predecessor.stage} {predecessor.identity}" if predecessor else "nothing"
        wanted = f"a {needed} bundle" if needed else "nothing"
        yield rules.STAGES_IN_ORDER.broken(
            f"{name} is {bundle.stage}, so it must follow {wanted}, but it follows {found}"
        )
        return
    if predecessor is None:
        return
    if name.revision == predecessor.identity.revision:
        yield rules.REVISION.broken(f"{name} is already the {needed} stage; use a new revision")
    changed = _differing(bundle.document, predecessor.document)
    if bound := [key for key in changed if key in _BOUND]:
        yield rules.BINDINGS.broken(
            f"{name} differs from {predecessor.identity} in {', '.join(bound)}"
        )
    elif bundle.stage == "calibrated":
        yield from _check_calibration(bundle, predecessor)
    elif rest := [key for key in changed if key not in ("stage", "revision")]:
        yield rules.FREEZING.broken(
            f"{name} differs from {predecessor.identity} in {', '.join(rest)}"
        )


def _check_calibration(bundle: Bundle, fitted: Bundle) -> Iterator[Finding]:
    allowed = fitted.selector.with_thresholds(bundle.selector.thresholds())
    if changed := _differing(bundle.selector.plain(), allowed.plain()):
        yield rules.CALIBRATION.broken(
            f"{bundle.identity} changes {', '.join(changed)} of {fitted.identity}; only "
            f"{', '.join(allowed.thresholds())} may change, so fit a new revision instead"
        )
    if bundle.content.calibration_receipt.get("predecessor_bundle_hash") != fitted.sha256:
        yield rules.CALIBRATION.broken(
            f"the calibration receipt of {bundle.identity} does not name {fitted.identity}"
        )


def check_bindings(bundle: Bundle, discovery: Discovery) -> Iterator[Finding]:
    """Name the rules that ``bundle`` breaks as a selector trained on ``discovery``."""
    expected = discovery.bindings()
    changed = _differing({key: bundle.document[key] for key in expected}, expected)
    if bundle.discovery not in (None, discovery.identity):
        changed.append("fit_lineage")
    if changed:
        yield rules.BINDINGS.broken(
            f"{bundle.identity} differs from discovery {discovery.revision} in {', '.join(changed)}"
        )
    if receipt := bundle.content.calibration_receipt:
        named = receipt.get("discovery_hash"), receipt.get("calibration_split_digest")
        split = discovery.training_table.group_split_digests.calibration
        if named != (discovery.identity.sha256, split):
            yield rules.CALIBRATION.broken(
                f"the calibration receipt of {bundle.identity} does not name the calibration "
                f"split of discovery {discovery.revision}"
            )


def check_base(guardrail: Bundle, base: Bundle) -> Iterator[Finding]:
    """Name the rules that ``guardrail`` breaks as a wrapper of ``base``."""
    actual = base.identity.plain() | {"stage": base.stage, "model_hash": base.model.sha256}
    if guardrail.base is None or guardrail.base.plain() != actual:
        yield rules.BASE.broken(f"{guardrail.identity} does not name {base.identity} as its base")
    elif base.discovery != guardrail.discovery:
        yield rules.BASE.broken(
            f"{guardrail.identity} and its base {base.identity} come from different discovery "
            "freezes; fit both on one"
        )


def _differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    keys = sorted(one.keys() | other.keys())
    return [key for key in keys if canonical(one.get(key)) != canonical(other.get(key))]
