"""``--claim`` on ``verify`` and ``report``: the option, and what was typed for it."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import typer

from ...ledger.errors import InputError

EvidenceClaimOption = Annotated[
    list[str] | None,
    typer.Option(
        "--claim",
        metavar="NAME=VALUE",
        help="A published figure, with the digits that were printed: accuracy,prod-v1=0.731.",
    ),
]


class TypedClaim(NamedTuple):
    """A figure's name, and the number that someone printed for it."""

    name: str
    number: str


def parse_claims(typed: Sequence[str] | None) -> list[TypedClaim]:
    """Read each NAME=VALUE, or raise InputError."""
    if not typed:
        return []
    from ..importers.scores.claims import typed_number

    claims: list[TypedClaim] = []
    for each in typed:
        name, _, value = (part.strip() for part in each.rpartition("="))
        if not name:
            raise InputError(f"--claim {each!r}: write it as NAME=VALUE")
        claims.append(TypedClaim(name, typed_number(name, value)))
    return claims
