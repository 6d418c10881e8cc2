"""What ``evalledger compare`` does with more than two results."""

from collections.abc import Sequence
from typing import NoReturn

from ...ledger.findings import Finding, verdict_of
from ...projections.common.document import finding_lines
from ...projections.ranking.entrants import Entrant
from ...projections.ranking.pairing import rank_together
from ...projections.ranking.sentences import ranking_blocks
from ...projections.run.comparison import Policy
from .output import finish


def print_ranking(
    entrants: Sequence[Entrant],
    policy: Policy,
    warnings: Sequence[Finding],
    audit_findings: Sequence[Finding],
    *,
    strict: bool,
    as_json: bool,
) -> NoReturn:
    """Rank some results, print them with what was found about each, and end the command."""
    ranking, found = rank_together(entrants, policy)
    findings = [*found, *warnings, *audit_findings]
    # The ranking has its own rule for absent scores, so the warnings count only with --strict.
    verdict = verdict_of(findings if strict else [*found, *audit_findings], strict=strict)
    data = {
        "verdict": verdict,
        "policy": policy,
        **ranking.as_json(),
        "findings": [each.as_json() for each in findings],
    }
    blocks = [*ranking_blocks(ranking), *finding_lines(findings)]
    finish(data, blocks, as_json=as_json, verdict=verdict)
