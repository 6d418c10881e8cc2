"""The rules of a live workload."""

from functools import partial

from ...ledger.findings import Rulebook, Scope, Weight

RULES = Rulebook("Workloads")
_rule = partial(RULES.add, live_only=True)

ORDER = RULES.add(
    "workload.order",
    "A workload is configured once, prepared once, searched, and closed with nothing running.",
)
CITES = _rule("workload.cites", "Each step cites the events that it rests on.")
CONTENT = RULES.add("workload.content", "Each stated digest is that of the value recorded with it.")
SEEDS = _rule(
    "workload.seeds",
    "Seeds are distinct, are the whole of generation 0, and are evaluated before anything else.",
)
PREFLIGHT = _rule("workload.preflight", "Work starts only under a passed, unexpired preflight.")
LEASE = _rule("workload.lease", "Work starts only under a held, unexpired lease with room for it.")
SCHEDULE = _rule("workload.schedule", "The schedule is the one that the plan's cadence yields.")
BUDGET = _rule(
    "workload.budget", "The budget covers the schedule, and no more phenotypes than it are started."
)
CAP = _rule(
    "workload.cap", "No more evaluations run at once than the plan asks for and the cap allows."
)
SEED_COUNT = _rule("workload.seed_count", "The workload has as many seeds as the plan requires.")
RUNTIME = _rule("workload.runtime", "A runtime that was asked accepted this very plan.")
REFUSAL = _rule("workload.refusal", "A refused plan breaks exactly the rules that are named.")
GENERATION = _rule(
    "workload.generation",
    "Generations follow one another as scheduled, each within its share of parents and children.",
)
PARENT = _rule("workload.parent", "A parent is a candidate evaluated in an earlier generation.")
LISTED_ONCE = _rule("workload.listed_once", "A parent's options are listed once.")
CONTRACT = _rule(
    "workload.contract", "A listing has 1 to 1,024 options, with distinct ids and changed children."
)
PHENOTYPE = _rule(
    "workload.phenotype", "A configuration has one phenotype: under the default policy, its digest."
)
ELIGIBILITY = _rule(
    "workload.eligibility",
    "A binding sorts the listed options by the phenotypes evaluated so far, and leaves some.",
)
OPTION = _rule(
    "workload.option", "A portfolio generation's child is an eligible option of its binding."
)
KNOWN = _rule("workload.known", "No phenotype is started that is evaluated already, or running.")
ATTEMPT = _rule(
    "workload.attempt",
    "Attempts are numbered in order. Each ends once, and only the key that started it scores it.",
)
ATTEMPT_LIMIT = _rule("workload.attempt_limit", "A phenotype takes no more attempts than planned.")
LATE = _rule("workload.late", "No result arrives after its attempt was aborted.", Weight.WARNS)
SCORES = _rule("workload.scores", "A result has one score for each objective.")
MEMORY = _rule(
    "workload.memory", "Evidence uses the first recorded memory, or a recorded revision of it."
)
RESERVED = _rule(
    "workload.reserved_key", "A context's reserved key holds the pinned prompt, and nothing else."
)
ISSUED = _rule(
    "workload.issued", "A session or binding is accepted only as this stream recorded it."
)
DRIFT = _rule(
    "workload.drift",
    "The ports serve only the definition and plan that were recorded.",
    scope=Scope.RUNNER,
)
UNFINISHED = _rule(
    "workload.unfinished", "Each started evaluation has a result or an abort.", Weight.WARNS
)
OPEN = _rule("workload.open", "A prepared workload is closed in the end.", Weight.WARNS)
RETRIED = _rule(
    "workload.retried", "A candidate that was started more than once is pointed out.", Weight.NOTES
)
SEARCHED_BEFORE = _rule(
    "workload.searched_before",
    "Earlier searches with the same evaluator and parameters are pointed out.",
    Weight.NOTES,
)
