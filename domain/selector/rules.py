"""The rules of discovery freezes, selectors and policy arms."""

from ...ledger.findings import Rulebook, Scope, Weight

DISCOVERY_RULES = Rulebook("Discovery freezes")
RULES = Rulebook("Selectors")
POLICY_RULES = Rulebook("Policy arms")

ONCE = DISCOVERY_RULES.add(
    "discovery.once", "A revision holds one discovery freeze and one policy manifest for ever."
)
POLICY_FOLLOWS = DISCOVERY_RULES.add(
    "discovery.policy",
    "A policy manifest bars exactly its freeze's groups, and names the family that did best on "
    "the calibration split.",
    scope=Scope.LEDGER | Scope.CHECK,
)
SOURCES = DISCOVERY_RULES.add(
    "discovery.sources",
    "A freeze holds the tasks, groups and scores of all the cells of its discovery campaigns, "
    "which are closed and complete.",
)
NOT_RETRACTED = DISCOVERY_RULES.add(
    "discovery.standing",
    "No table is frozen, and no selector fitted or calibrated, on results that are retracted.",
    live_only=True,
)
RETRACTED = DISCOVERY_RULES.add(
    "discovery.retracted", "Nothing that a freeze holds has been retracted since.", Weight.WARNS
)
TABLE = DISCOVERY_RULES.add(
    "discovery.table",
    "A freeze is a complete design over two splits that share no group, and its training table "
    "recomputes from its outcomes.",
    scope=Scope.LEDGER | Scope.CHECK,
)

FILE = RULES.add(
    "selector.file",
    "A bundle, freeze or policy manifest has the right fields, and its hashes hold.",
    scope=Scope.CHECK,
)
DESCRIBED = RULES.add(
    "selector.described",
    "An event about a selector, freeze or policy says what its files say, and cites what they "
    "rest on.",
)
STAGES_IN_ORDER = RULES.add(
    "selector.order",
    "A selector is fitted, then calibrated, then frozen, and each stage cites the one before it.",
    scope=Scope.LEDGER | Scope.CHECK,
)
REVISION = RULES.add(
    "selector.revision",
    "A revision of a selector holds one stage and one content for ever.",
    scope=Scope.LEDGER | Scope.CHECK,
)
BINDINGS = RULES.add(
    "selector.bindings",
    "Every stage is bound to the training table, extractor and lineage of its discovery freeze.",
    scope=Scope.LEDGER | Scope.CHECK,
)
CALIBRATION = RULES.add(
    "selector.calibration",
    "Calibrating changes only thresholds, and its receipt names the fitted bundle and the freeze.",
    scope=Scope.LEDGER | Scope.CHECK,
)
FREEZING = RULES.add(
    "selector.freezing",
    "Freezing changes nothing but the stage and revision.",
    scope=Scope.LEDGER | Scope.CHECK,
)
BASE = RULES.add(
    "selector.base",
    "A guardrail wraps the exact bundle that it names, fitted on the same freeze.",
    scope=Scope.LEDGER | Scope.CHECK,
)
ANCESTORS = RULES.add(
    "selector.ancestors",
    "An imported bundle, freeze or policy that lacks what it rests on is shown as such.",
    Weight.WARNS,
    scope=Scope.LEDGER | Scope.CHECK,
)

POLICY_BINDING = POLICY_RULES.add(
    "policy.binding",
    "A policy arm is bound to one policy manifest and, for a selector, a frozen bundle of the same "
    "freeze and extractor.",
)
FROZEN_FIRST = POLICY_RULES.add(
    "policy.frozen_first",
    "The policy and the selector were frozen before the campaign was registered, and its "
    "registration and decisions cite them.",
    live_only=True,
)
SAME_ARENA = POLICY_RULES.add(
    "policy.same_arena",
    "A policy is tested on an arena that it was trained on, where groups can be compared.",
    Weight.WARNS,
)
UNSEEN_GROUPS = POLICY_RULES.add(
    "policy.unseen_groups",
    "No task of a policy campaign belongs to a group that was used for training or calibration.",
)
FRESH_TASKS = POLICY_RULES.add(
    "policy.fresh_tasks",
    "No campaign that was registered before a policy was frozen has a task or group of its test.",
    Weight.WARNS,
    live_only=True,
)
NARROWED = POLICY_RULES.add(
    "policy.narrowed",
    "A decision is listed if it turns on the runner's word that a family was not eligible.",
    Weight.NOTES,
)
DECISION = POLICY_RULES.add(
    "policy.decision",
    "A policy arm's decision is the one that its frozen policy makes from the recorded features.",
)

REPEATS = RULES.add(
    "selector.repeats",
    "In a deep audit, building the table, fitting and calibrating again give the recorded numbers "
    "within 1e-9.",
    scope=Scope.AUDIT,
)
NOT_REPEATED = RULES.add(
    "selector.unchecked",
    "What an audit cannot repeat, for want of a file or a library, is listed as unchecked.",
    Weight.NOTES,
)
