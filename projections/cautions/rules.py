"""The cautions about campaigns, a report of an earlier state, and a review."""

from ...ledger.findings import Rulebook, Scope, Weight

RULES = Rulebook("Cautions", scope=Scope.AUDIT)
RETRIES = RULES.add(
    "campaign.retries", "No conclusion changes with retried cells at their worst.", Weight.WARNS
)
RETRIED = RULES.add(
    "campaign.retried", "Retries that change no conclusion are listed too.", Weight.NOTES
)
UNRANGED = RULES.add(
    "metric.unranged",
    "No conclusion holds only because passes and fails, or scores from 0 to 1, have no declared "
    "range, or too narrow a one.",
    Weight.WARNS,
)
EMPTY = RULES.add(
    "criteria.empty",
    "No criterion is met by any results at all, or by two systems that both failed every task.",
    Weight.WARNS,
)
COPIES = RULES.add(
    "tasks.copies", "Tasks with the same content are declared as one group.", Weight.WARNS
)
RELATED = RULES.add(
    "tasks.related",
    "No other attempt in the ledger is at the same study, or of the same system at the same tasks.",
    Weight.WARNS,
)
TRAINED = RULES.add(
    "tasks.trained", "No policy is tested on the content of its training tasks.", Weight.WARNS
)
BYPASSED = RULES.add(
    "gate.bypassed",
    "No campaign ran after an approver refused its study, arena or tasks, unless they relented.",
    Weight.WARNS,
)
WITHDRAWN = RULES.add(
    "gate.withdrawn",
    "No approver took back an approval, or rejected a plan that had been approved.",
    Weight.WARNS,
    scope=Scope.AUDIT | Scope.VERIFY,
)
FAVOURABLE = RULES.add(
    "retraction.favourable",
    "No retraction turns a conclusion, undoes a met criterion, betters a campaign's mean by far, "
    "or betters a run's.",
    Weight.WARNS,
)
RAISES = RULES.add(
    "retraction.raises", "Other retractions that better a figure are listed too.", Weight.NOTES
)
IN_EXCERPT = RULES.add(
    "retraction.in_excerpt",
    "Nothing of an excerpt's subject was retracted.",
    Weight.WARNS,
    scope=Scope.VERIFY,
)
NOTHING_LEFT = RULES.add(
    "retraction.nothing_left",
    "A campaign or a run that is reported or ranked has a result that was not retracted.",
    Weight.WARNS,
    scope=Scope.REPORT | Scope.COMPARE,
)
REVISED = RULES.add(
    "run.revised",
    "No run betters the mean of an earlier version by changing or dropping its results.",
    Weight.WARNS,
)
LATER = RULES.add(
    "report.later",
    "Nothing after the size given by --at retracts, repeats or casts doubt on what is shown.",
    Weight.WARNS,
    scope=Scope.REPORT,
)
INDEPENDENT = RULES.add(
    "review.independent",
    "A review is signed by a key that the ledger never granted.",
    Weight.WARNS,
    scope=Scope.VERIFY,
)
