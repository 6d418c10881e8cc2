"""What stands behind an audit, and what does not, in plain words."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from functools import cache
from typing import TYPE_CHECKING

from ...ledger.findings import Finding, Verdict
from ...ledger.format.seal import Seal
from ...ledger.rules.keys import Keyed
from ..common.document import Block, Fields, Text, counted

# A receipt's verifier uses this module too, and need not wait for the audit's imports.
if TYPE_CHECKING:
    from ...ledger.audit.audited import Audited


def verdict_line(
    verdict: Verdict, findings: Sequence[Finding], passed: str = "no rule is broken"
) -> Text:
    """State a verdict in one sentence, with the numbers of errors and warnings."""
    counts = Counter(each.severity for each in findings)
    tally = f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')} listed"
    words = {
        "passed": f"Passed: {passed}",
        "failed": "Failed: do not rely on this evidence",
        "inconclusive": "Inconclusive: nothing wrong was found, but not all could be checked",
    }
    return Text(f"{words[verdict]} ({tally}).", verdict)


def identity(audited: "Audited") -> dict[str, object]:
    """Return the JSON fields that say which ledger was audited, and how far."""
    from .excerpts import excerpt_json  # It imports every protocol, which a receipt does not need.

    return {
        "fingerprint": audited.fingerprint,
        "origin": audited.replay.origin,
        "size": audited.size,
        "root": audited.root,
        "events": audited.count,
        "holders": holders(audited),
        "anchors": [each.as_json() for each in audited.anchors.furthest()],
        **excerpt_json(audited),
    }


def holders(evidence: Keyed) -> dict[str, list[str]]:
    """Return the roles of each holder that the admin has named."""
    roles: dict[str, set[str]] = {}
    for grant in evidence.keys.grants.values():
        if grant.holder is not None:
            roles.setdefault(grant.holder, set()).add(grant.role)
    return {holder: sorted(roles[holder]) for holder in sorted(roles)}


def identity_block(audited: "Audited") -> Block:
    """Say which ledger was audited, and whether the reader trusts it."""
    trusted = "trusted" if audited.trusted else "not one that you trust"
    return Fields(
        [
            ("Ledger", audited.replay.origin or "unknown"),
            ("Fingerprint", f"{audited.fingerprint} ({trusted})"),
            ("Events", f"{audited.count:,}, of which {audited.size:,} are sealed"),
            ("Root", audited.root or "none"),
        ]
    )


def statements(
    audited: "Audited", *, kept_seal: bool, signers: Container[str] | None = None
) -> list[str]:
    """Say what was shown and its limits, of some events or of all.

    ``kept_seal`` is whether to speak of ``since``. ``signers`` has the ids of the keys that signed
    those events; without it, they are all the ledger's events.
    """
    from .excerpts import excerpt_statements

    if audited.verdict() == "failed":
        return []
    if audited.trusted and audited.size == audited.count:
        integrity = (
            "Signatures, chains and seal show that nothing was edited by someone without a key "
            "that was ever granted."
        )
    else:
        integrity = (
            "The events agree with one another. Without a trusted fingerprint and a seal over "
            "all of them, anyone could have made or cut them."
        )
    lines = [
        *excerpt_statements(audited),
        integrity,
        "Replay shows that each step obeyed its protocol and each recorded figure recomputes, "
        "apart from what is listed as a finding. A runner could still have signed a false "
        "measurement, or tried things in private first.",
    ]
    if kept_seal and audited.since is not None:
        lines.append(kept_statement(audited.since))
    elif not audited.anchors.attestations:
        lines.append(
            "No anchor, from a witness or a timestamp, was verified. Whoever holds the keys could "
            "have rewritten or cut this history. Only a seal kept elsewhere excludes that: "
            "evalledger audit --since SEAL_FILE."
        )
    lines += audited.anchors.sentences()

    @cache
    def signing_keys() -> Container[str]:
        return audited.replay.signers_of(audited.replay.indexes()) if signers is None else signers

    return lines + holders_statement(audited, lambda key_id: key_id in signing_keys())


def kept_statement(kept: Seal) -> str:
    """Say what a seal that the reader kept shows, and what it does not."""
    return (
        f"A kept seal shows that the first {kept.size:,} events were not rewritten or cut since. "
        "It says nothing of later events, or of a second ledger."
    )


def holders_statement(evidence: Keyed, signed: Callable[[str], bool]) -> list[str]:
    """Say who was granted keys, and which of them signed.

    Count the holders, and those whose keys ``signed``: a grant alone checks nothing.
    """
    lines: list[str] = []
    named = holders(evidence)
    if len(named) > 1:
        listed = "; ".join(f"{holder}: {', '.join(roles)}" for holder, roles in named.items())
        lines.append(f"On the admin's word, {len(named)} holders were granted keys ({listed}).")
        grants = evidence.keys.grants.items()
        signers = sorted({g.holder for key, g in grants if g.holder is not None and signed(key)})
        if len(signers) > 1:
            lines.append(f"{len(signers)} of them signed these events: {', '.join(signers)}.")
        elif signers:
            lines.append(f"Of them only {signers[0]} signed these events; no other checked them.")
        else:
            lines.append("None of them signed these events.")
    elif named:
        lines.append(f"Only one holder is named, {next(iter(named))}, so no one checked another.")
    return lines
