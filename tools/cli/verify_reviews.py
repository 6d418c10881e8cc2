"""The ``--review`` and ``--reviewer`` of ``evalledger verify``."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...ledger.errors import EvidenceError, InputError
from ...ledger.format.signing import PublicKey
from ...projections.requirements.models import Requirements
from ..operations.keyfiles import read_public_key

if TYPE_CHECKING:
    from ...projections.review.vouching import SignedReview

ReviewOption = Annotated[
    list[Path] | None,
    typer.Option("--review", metavar="FILE", help="A signed review of an excerpt. Repeatable."),
]
ReviewerOption = Annotated[
    list[str] | None,
    typer.Option(
        "--reviewer", metavar="PUBLIC_KEY", help="A key whose review you accept. Repeatable."
    ),
]


def reviews_by_file(
    files: Sequence[Path],
    reviews: Sequence[Path] | None,
    reviewers: Sequence[str] | None,
    requirements: Requirements | None,
) -> dict[Path, list["SignedReview"]]:
    """Verify each review, and return it under the files whose bytes it is about.

    Raises:
        InputError: A review cannot be read, or one of the two options lacks the other.
        EvidenceError: A review was edited, or is another key's, or is about none of the files.
    """
    if not reviews:
        if reviewers:
            raise InputError("--reviewer says whose review counts; add --review FILE")
        return {}
    from ..operations.reviews import digest_of_file, read_review

    keys = [read_public_key(each) for each in reviewers or ()]
    if not keys and requirements is not None:
        keys = [PublicKey.parse(each) for each in requirements.reviewers]
    if not keys:
        raise InputError(
            "anyone can sign a review, so say whose you accept: --reviewer PUBLIC_KEY. "
            "Get that key from the reviewer, and not from the excerpt's owner"
        )
    digests = {path: digest_of_file(path) for path in files}
    found: dict[Path, list[SignedReview]] = {}
    for place in reviews:
        review = read_review(place, keys)
        subjects = [path for path, digest in digests.items() if review.statement.is_about(digest)]
        if not subjects:
            raise EvidenceError(
                f"{place} is a review of another file: its digest is not that of {files[0]}"
                + (" or the others" if len(files) > 1 else "")
            )
        for path in subjects:
            found.setdefault(path, []).append(review)
    return found
