"""The rules that ``check`` and ``import`` apply to agentinputlab's files."""

from ....ledger.findings import Rulebook, Scope, Weight

RULES = Rulebook("agentinputlab files", scope=Scope.CHECK)

CONFIG = RULES.add(
    "agentinputlab.config", "An arena config is strict JSON of version 3, for built-in arenas."
)
MANIFEST = RULES.add(
    "agentinputlab.manifest", "A manifest is strict JSON, well formed and within the plan limit."
)
PLAN = RULES.add("agentinputlab.plan", "A run's plan is the expansion of its manifest.")
IDENTITY = RULES.add(
    "agentinputlab.identity", "A run's identity is the digest of its manifest, plan and driver."
)
DRIVER = RULES.add(
    "agentinputlab.driver",
    "A run's driver fingerprint fits its manifest, and each digest inside it recomputes.",
)
GATE = RULES.add(
    "agentinputlab.gate", "Each gated target of a run has a gate receipt for its exact scope."
)
INDEX = RULES.add(
    "agentinputlab.index", "Each indexed result is planned, present and matches its checksum."
)
RESULT = RULES.add(
    "agentinputlab.result",
    "A result obeys the cell protocol, and its scores, deltas and receipts recompute.",
)
ONE_RESULT = RULES.add(
    "agentinputlab.one_result", "Run directories of one campaign agree on each cell's result."
)
COMPLETE = RULES.add(
    "agentinputlab.complete", "Every cell of the whole plan has a result.", Weight.INCONCLUSIVE
)
JOURNAL = RULES.add(
    "agentinputlab.journal",
    "A run's event log, its index and its result files tell the same story.",
    Weight.INCONCLUSIVE,
)
PREREQUISITES = RULES.add(
    "agentinputlab.prerequisites",
    "Shards of one campaign ran with prerequisites of the same content.",
    Weight.WARNS,
)
SECRET = RULES.add(
    "agentinputlab.secret", "A manifest holds nothing that looks like a credential.", Weight.WARNS
)
UNCHECKED = RULES.add(
    "agentinputlab.unchecked", "What a run directory cannot show is listed.", Weight.NOTES
)
