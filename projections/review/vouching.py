"""Who vouched for what, in words and in JSON."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...ledger.findings import Finding
from ...ledger.format.signing import PublicKey
from ...ledger.rules.keys import Keys
from ..cautions.rules import INDEPENDENT
from ..common.document import Block, Heading, Text, counted
from .models import (
    AUDIT_PASSED,
    NOTHING_HIDDEN,
    RECHECK_PASSED,
    REQUIREMENTS_MET,
    ReviewDetails,
    ReviewStatement,
)

_PROPERTIES = {
    AUDIT_PASSED: "the excerpt passed their audit",
    REQUIREMENTS_MET: "it met their requirements",
    RECHECK_PASSED: "a random sample of its cells agreed with their recheck",
    NOTHING_HIDDEN: "they audited the whole ledger, and the excerpt hides nothing of its subject",
}


@dataclass(frozen=True)
class SignedReview:
    """A statement, and the key whose signature of it was verified."""

    statement: ReviewStatement
    reviewer: PublicKey

    def findings(self, keys: Keys) -> list[Finding]:
        """Warn if the reviewer's key is one of the ledger's own, even a revoked one."""
        grant = keys.grants.get(self.reviewer.id)
        if grant is None:
            return []
        holder = "" if grant.holder is None else f", held by {grant.holder}"
        return [
            INDEPENDENT.broken(
                f"the review by key {self.reviewer.id[:8]} is not independent: this ledger granted "
                f"that key the role {grant.role}{holder}"
            )
        ]

    def as_json(self, keys: Keys) -> dict[str, object]:
        """Return the review's entry in a command's JSON."""
        predicate = self.statement.predicate
        return {
            "reviewer": str(self.reviewer),
            "independent": not self.findings(keys),
            "time": predicate.time_created,
            "properties": predicate.properties,
            "policies": [each.plain() for each in predicate.verifier.policies],
            **(predicate.evalledger.plain() if predicate.evalledger else {}),
        }

    def blocks(self) -> list[Block]:
        """Say who vouched for what, and what they left unchecked or open."""
        predicate = self.statement.predicate
        lines = [f"On {predicate.time_created[:10]}, by their own clock, they vouched that:"]
        lines += [f"  - {_PROPERTIES.get(each, each)}" for each in predicate.properties]
        if predicate.evalledger is not None:
            lines += _details(predicate.evalledger)
        lines.append("That is their word. Nothing here shows who holds that key.")
        return [Heading(f"Review by {self.reviewer}"), *map(Text, lines)]


def _details(details: ReviewDetails) -> Iterator[str]:
    yield from (f"Their requirement {each.sentence()}." for each in details.requirements)
    if (recheck := details.recheck) is None:
        yield "They rechecked no measurement."
    else:
        completed = counted(recheck.completed, "cell")
        yield f'They rechecked {recheck.sampled:,} of {completed}, with the seed "{recheck.seed}".'
        yield from recheck.consequences
    if details.whole is None:
        yield "They did not audit the whole ledger, so what is withheld rests on the owner's word."
    else:
        others = counted(sum(details.whole.related.values()), "other attempt")
        yield f"The whole ledger had {details.whole.size:,} events, and {others} at these tasks."
    yield from (f"They saw the caution {each}" for each in details.cautions)
