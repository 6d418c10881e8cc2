"""The demo's ending: an outsider, with a key and a copy of the code, checks the comparison."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from ....ledger.audit.run import Trust
from ....ledger.format.signing import Signer
from ....ledger.store.files import write_file
from ....projections.common.document import Block, Heading, Text
from ....projections.recheck.sample import draw_sample
from ....projections.recheck.sentences import bound_sentence, margin_sentence
from ....projections.requirements.apply import apply_to_excerpt
from ...operations import reviews
from ...operations.excerpts import export_excerpt
from ...operations.home import Home
from ...operations.ledgers import auditing, auditing_excerpt
from ...operations.requirements import read_requirements
from ...runners.recheck.sampled_run import recheck_sample
from ..templates import template_files
from .comparison import COMPARISON

_REQUIREMENTS = """\
replayed = true
criteria_met = true
unretracted = true
max_missing = 0.02
max_related = 0
"""


@dataclass(frozen=True)
class OutsidersCheck:
    """What the outsider did, in the two forms that the demo prints."""

    blocks: list[Block]
    data: dict[str, object]


def check_as_an_outsider(location: str, home: Home, scratch: Path, folder: Path) -> OutsidersCheck:
    """Export the comparison, hold it to requirements, recheck it, and sign a review.

    The excerpt and the review are left in ``folder``.
    """
    desk = scratch / "outsider"
    for name, text in {**template_files("class"), "requirements.toml": _REQUIREMENTS}.items():
        write_file(desk / name, text.encode())
    sent, wanted = desk / f"{COMPARISON}.zip", desk / "requirements.toml"
    with auditing(location, home) as whole:
        export_excerpt(whole, location, home, COMPARISON, sent)

    reviewer = Signer.generate()
    with auditing_excerpt(sent, Trust([whole.fingerprint or ""], insisted=True)) as excerpt:
        results = apply_to_excerpt(read_requirements(wanted), excerpt)
        sample = draw_sample(excerpt, COMPARISON, secrets.token_hex(8))
        recheck = recheck_sample(sample, excerpt, desk / "campaign.toml")
        bundle = reviews.sign_review(
            excerpt,
            reviews.describe_file(sent),
            reviewer,
            policies=[reviews.describe_file(wanted)],
            requirements=results,
            recheck=reviews.reviewed_recheck(recheck, excerpt),
        )
    kept, review = folder / sent.name, folder / f"{COMPARISON}.review.json"
    write_file(kept, sent.read_bytes())
    write_file(review, bundle)

    lines = [
        f"Excerpt: {kept} shows {len(excerpt.indexes()):,} of {excerpt.count:,} events.",
        f"Requirements, all met: {', '.join(each.name for each in results)}.",
        f"Recheck: graded {recheck.sampled} random cells again, and all agreed.",
        f"  {bound_sentence(recheck)}",
        *(f"  {margin_sentence(each, recheck)}" for each in recheck.criteria),
        "Review: signed all that with a key which the ledger never granted. Check it with:",
        f"  evalledger verify {kept} --review {review} --reviewer {reviewer.public}",
    ]
    data = {
        "excerpt": str(kept),
        "requirements": [each.plain() for each in results],
        "recheck": {"sampled": recheck.sampled, "bound": recheck.bound},
        "review": str(review),
        "reviewer": str(reviewer.public),
    }
    heading = Heading("The demo now plays an outsider, who is sent only the comparison")
    return OutsidersCheck([heading, *map(Text, lines)], dict(data))
