"""The rules of ChainlessChain case files. Each id ends in the case's reason code."""

from ....ledger.findings import Rule, Rulebook, Scope, Weight

RULES = Rulebook("ChainlessChain case files", scope=Scope.CHECK)


def _rule(code: str, sentence: str, weight: Weight = Weight.FAILS) -> Rule:
    return RULES.add(f"chainlesschain.{code}", sentence, weight)


MALFORMED = _rule("malformed", "Every record has exactly its fields, each within its range.")
TERMS = {
    code: _rule(code, sentence)
    for code, sentence in {
        "plan_digest": "The plan's digest recomputes.",
        "roles_not_independent": "The four roles have four authority ids and four keys.",
        "manifest_digest": "The manifest's digest recomputes.",
        "manifest_plan": "The manifest names the plan and its environment.",
        "key_mismatch": "Each public key is the one that the manifest names.",
    }.items()
}
SNAPSHOT_DIGEST = _rule("snapshot_digest", "The snapshot names the plan; its digest recomputes.")
REPLAY = _rule("replay", "Replaying the snapshot's steps gives the same snapshot.")
RECEIPT_MISSING = _rule("receipt_missing", "Every step of the snapshot has its receipts.")
RECEIPT_EXTRA = _rule("receipt_extra", "Every receipt is listed once and belongs to a step.")
AUTHORITY = _rule("authority", "A receipt names the manifest's authority for its role.")
RECEIPT_DIGEST = _rule("receipt_digest", "A receipt's digest recomputes.")
SIGNATURE = _rule("signature", "A receipt is signed by its role's key, in the one spelling.")
BINDING = _rule("binding", "A receipt answers the request of its step and agrees with its record.")
METRICS = _rule("metrics", "A round's usage is the sum of its two receipts'.")
ACCEPTED_FAILURE = _rule("accepted_failure", "Only an execution that succeeded is accepted.")
SETTLEMENT = _rule("settlement", "In a version 2 bundle each execution has one sound settlement.")
BUNDLE_DIGEST = _rule("bundle_digest", "The bundle equals the one rebuilt from its parts.")
UNSUPPORTED = _rule(
    "unsupported", "Every schema is of a version that evalledger reads.", Weight.INCONCLUSIVE
)

HIDDEN_OVERSPEND = _rule(
    "hidden_overspend", "Signed usage above a limit comes with a stop for budget.", Weight.WARNS
)
LEGACY_GRADE_REQUEST = _rule(
    "legacy_grade_request", "A grade answers a request that names its task.", Weight.WARNS
)
SETTLEMENT_TOKENS_UNRECORDED = _rule(
    "settlement_tokens_unrecorded",
    "A settlement bills no more tokens than its execution recorded.",
    Weight.WARNS,
)
TIME_GOES_BACKWARDS = _rule(
    "time_goes_backwards", "Grades are dated in the order of their rounds.", Weight.WARNS
)
