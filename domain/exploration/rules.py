"""The rules of an exploration in the ledger."""

from ...ledger.findings import Rule, Rulebook, Weight

RULES = Rulebook("Explorations")
STEP_RULES = Rulebook("The roles of an exploration")


def _live(
    name: str, sentence: str, weight: Weight = Weight.FAILS, rulebook: Rulebook = RULES
) -> Rule:
    return rulebook.add(f"exploration.{name}", sentence, weight, live_only=True)


OPENED = RULES.add(
    "exploration.opened",
    "An exploration is opened or imported once, first, under its own id; an import takes no step.",
)
TERMS = RULES.add(
    "exploration.terms", "The plan and the manifest recompute, and agree with the opening event."
)
INDEPENDENT = RULES.add(
    "exploration.independent", "The four roles have four authority ids and four keys."
)
GRANTED = _live("granted", "At the opening, each role's key is valid in the ledger for that role.")
CONTENT = RULES.add("exploration.content", "Stored content is what its event states.")
ORDER = _live("order", "A step starts only where the protocol allows it, under a new name.")
RESERVATION = _live(
    "reservation", "A step reserves its share of the free budget, and a round also a free slot."
)
ACTIVITY = _live(
    "activity", "Usage and tool calls belong to a handler that is running and was not stopped."
)
TOOL = _live("tool", "A tool call is refused exactly if it is off the allow-list or over budget.")
CLOSING = _live("closing", "A step is closed once, with the outcome that its roles signed.")
CHARGE = _live("charge", "A closing states what the step used, and the stop that follows from it.")
FREEZE = _live("freeze", "A memory is frozen only on the evaluator's acceptance, in the last step.")
CLOCK = _live("clock", "Grades are dated in the order of their rounds.", Weight.WARNS)
ASKED_AGAIN = _live(
    "asked_again",
    "A memory is put to the evaluator once, and no other exploration failed to accept it.",
    Weight.WARNS,
)
ABANDONED = _live("abandoned", "Steps that ended without a verdict are pointed out.", Weight.NOTES)
UNFINISHED = _live("unfinished", "Every step that was started has been closed.", Weight.WARNS)
IMPORTED = RULES.add(
    "exploration.imported", "An import lists the rules that cannot be checked of it.", Weight.NOTES
)

TURN = _live("turn", "A role signs once, in its turn, in an open step.", rulebook=STEP_RULES)
SIGNER = _live("signer", "A role signs with the key that the manifest names.", rulebook=STEP_RULES)
BINDING = _live("binding", "A receipt answers the request of its step.", rulebook=STEP_RULES)
ENDING = _live(
    "ending", "A failed handler leaves the memory as it was, or means unsafe.", rulebook=STEP_RULES
)
METERED = _live(
    "metered", "A receipt agrees with the usage and tool calls on record.", rulebook=STEP_RULES
)
BUDGET = _live(
    "budget", "A handler is marked as over budget if it was, and only then.", rulebook=STEP_RULES
)
ACCEPTABLE = _live(
    "acceptable",
    "Neither a failed execution nor an unchanged memory is accepted.",
    rulebook=STEP_RULES,
)
SETTLEMENT = _live(
    "settlement",
    "A settlement matches the signed trace, its request, its arithmetic and the recorded tokens.",
    rulebook=STEP_RULES,
)
