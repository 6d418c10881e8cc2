"""The demo's selector: discover, fit, calibrate, freeze, then test on groups that it never saw."""

from typing import Any, cast

from ...projections.report import build_report
from ...projections.selector.confirmation import contrast_text
from ..ledgers import auditing
from ..selector import training
from ..selector.discovering import gather_outcomes, record_freeze
from .campaign import run_study, toy_study
from .stage import Stage

_DISCOVERY_TASKS = 36
_TEST_TASKS = 45


def selector(stage: Stage) -> list[str]:
    writer, splits = stage.writer, {"splits": ["discovery_train", "discovery_calibration"]}
    study = toy_study(
        stage, _DISCOVERY_TASKS, splits, study="selector-discovery", stage="discovery"
    )
    run_study(stage, study)
    with auditing(stage.location, stage.home) as audited:
        found = gather_outcomes(audited, ["selector-discovery"])
    record_freeze(writer, found)
    fitted = training.fit(writer, "ridge_t_learner", discovery=found.freeze.revision)
    calibrated = training.calibrate(writer, str(fitted.bundle.identity))
    frozen = training.freeze(writer, str(calibrated.bundle.identity))
    training.freeze_policy(writer, found.freeze.revision)

    arms = [
        {"id": "locked_best", "locked_best": found.freeze.revision},
        {"id": "selector", "selector": str(frozen.bundle.identity)},
    ]
    keys: dict[str, Any] = {
        "study": "selector-test",
        "stage": "selector_confirmation",
        "arms": arms,
    }
    run_study(stage, toy_study(stage, _TEST_TASKS, **keys))
    writer.seal()
    with auditing(stage.location, stage.home) as audited:
        [result] = cast(
            "list[dict[str, Any]]", build_report(audited, "selector-test").data["policy"]
        )
    return [
        f"Selector: trained and frozen, then tested on {result['tasks']} unseen toy tasks.",
        f"  Against no treatment: {contrast_text(result['against_no_op'])}.",
        f"  Against the best single treatment: {contrast_text(result['against_locked_best'])}.",
    ]
