"""The demo's selector: discover, fit, calibrate, freeze, then test on groups that it never saw."""

from typing import Any, cast

from ....ledger.audit.audited import Audited
from ....projections.common.document import Fields
from ....projections.report.build import build_report
from ....projections.selector.confirmation import contrast_text
from ...operations.ledgers import auditing
from ...runners.selector import training
from ...runners.selector.discovering import gather_outcomes, record_freeze
from .campaign import run_study, toy_study
from .stage import Stage

# Sized for speed. The test has the fewest that give an interval: ten groups of three wordings.
_TASKS_PER_SPLIT = 15
_TEST_TASKS = 30
_TEST = "selector-test"


def selector(stage: Stage) -> list[str]:
    # The main campaign has tried the example's tasks, so the selector gets a desk of its own.
    writer, desk = stage.writer, {"id": "second-desk"}
    splits = desk | {"splits": ["discovery_train", "discovery_calibration"]}
    keys: dict[str, Any] = {"study": "selector-discovery", "stage": "discovery"}
    run_study(stage, toy_study(stage, _TASKS_PER_SPLIT, splits, seed=2, **keys))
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
    keys = {"study": _TEST, "stage": "selector_confirmation", "arms": arms}
    run_study(stage, toy_study(stage, _TEST_TASKS, desk, seed=2, **keys))
    return [f"Selector: trained and frozen, then tested on {_TEST_TASKS} unseen toy tasks."]


def selector_effects(audited: Audited) -> Fields:
    [result] = cast("list[dict[str, Any]]", build_report(audited, _TEST).data["policy"])
    return Fields(
        [
            ("Against no treatment", contrast_text(result["against_no_op"])),
            ("Against the best single one", contrast_text(result["against_locked_best"])),
        ]
    )
