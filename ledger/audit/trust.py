"""What a reader expects of a ledger, for an audit and for a receipt alike."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ..findings import Finding
from ..format.seal import Seal
from ..rules import checks


@dataclass(frozen=True)
class Trust:
    """What the reader expects of the ledger. None of it comes from the evidence."""

    fingerprints: Collection[str] = ()
    insisted: bool = False
    """The reader named a fingerprint, so another one is an error and not merely unknown."""
    since: Seal | None = None


def check_trust(fingerprint: str | None, trust: Trust) -> Iterator[Finding]:
    """Yield a finding unless the reader trusts this fingerprint."""
    if fingerprint in trust.fingerprints:
        return
    if trust.insisted:
        yield checks.TRUSTED.broken(f"this is another ledger: its fingerprint is {fingerprint}")
    else:
        yield checks.TRUST_GIVEN.broken(
            "nothing says that this is the ledger you mean. Get its fingerprint from its owner, "
            "not from these files, and pass it as --trust"
        )
