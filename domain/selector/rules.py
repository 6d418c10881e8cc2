"""The rules of discovery freezes, selectors and policy arms."""

from ...ledger.rules import Rulebook, Weight

RULES = Rulebook("Selectors")

TABLE = RULES.add(
    "discovery.table",
    "A freeze is a complete design over two splits that share no group, and its training table "
    "recomputes from its outcomes.",
)

STAGES_IN_ORDER = RULES.add(
    "selector.order",
    "A selector is fitted, then calibrated, then frozen, and each stage cites the one before it.",
)
REVISION = RULES.add(
    "selector.revision", "A revision of a selector holds one stage and one content for ever."
)
BINDINGS = RULES.add(
    "selector.bindings",
    "Every stage is bound to the training table, extractor and lineage of its discovery freeze.",
)
CALIBRATION = RULES.add(
    "selector.calibration",
    "Calibrating changes only thresholds, and its receipt names the fitted bundle and the freeze.",
)
FREEZING = RULES.add("selector.freezing", "Freezing changes nothing but the stage and revision.")
BASE = RULES.add(
    "selector.base", "A guardrail wraps the exact bundle that it names, fitted on the same freeze."
)
ANCESTORS = RULES.add(
    "selector.ancestors",
    "An imported bundle whose ancestors are absent is shown as such: its history is unchecked.",
    Weight.WARNS,
)

POLICY_BINDING = RULES.add(
    "policy.binding",
    "A policy arm is bound to one policy manifest and one frozen bundle of the same freeze.",
)
UNSEEN_GROUPS = RULES.add(
    "policy.unseen_groups",
    "No task of a policy campaign belongs to a group that was used for training or calibration.",
)
DECISION = RULES.add(
    "policy.decision",
    "A policy arm's decision is the one that its frozen policy makes from the recorded features.",
)
