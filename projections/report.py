"""A report: the verdict, one subject's figures, and what stands behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..ledger.aggregate import Undecidable
from ..ledger.audited import Audited, selects
from ..ledger.rules import Verdict, Weight, verdict_of
from . import standing
from .document import Block, Heading, Text, finding_lines
from .kinds import find_subject
from .retracted import Retracted
from .subjects import Figures, Kind, Subject


@dataclass(frozen=True)
class Report:
    title: str
    verdict: Verdict
    data: Mapping[str, object]
    blocks: Sequence[Block]


def build_report(audited: Audited, typed_id: str, *, strict: bool = False) -> Report:
    """Project one subject. The same events and trust give the same report."""
    kind, subject = find_subject(audited, typed_id)
    own = selects(subject.streams)
    findings = [
        each
        for each in audited.findings
        if each.rule.weight in (Weight.FAILS, Weight.INCONCLUSIVE)
        or each.stream in (None, "keys")
        or each.rule.id.startswith("keys.")
        or own(each.stream or "")
    ]
    verdict = verdict_of(findings, strict=strict)
    figures = _figures(kind, subject, audited)
    retracted = Retracted.of(audited, *subject.streams)
    statements = standing.statements(audited, kept_seal=False, streams=subject.streams)
    data = {
        "id": subject.id,
        "kind": subject.kind,
        "status": subject.status,
        "verdict": verdict,
        **standing.identity(audited),
        "retractions": retracted.as_json(),
        **figures.data,
        "findings": [each.as_json() for each in findings],
        "standing": statements,
    }
    blocks: list[Block] = [
        standing.verdict_line(verdict, findings),
        *retracted.blocks(),
        *figures.blocks,
    ]
    if findings:
        blocks += [Heading("Findings"), *finding_lines(findings)]
    blocks += [Heading("What stands behind this"), standing.identity_block(audited)]
    blocks += map(Text, statements)
    title = f"{subject.kind.capitalize()} {subject.id} ({subject.status})"
    return Report(title, verdict, data, blocks)


def withheld(subject: Subject, audited: Audited) -> bool:
    """Say whether the subject's events failed the audit, so that no figure may be stated."""
    return not audited.intact or any(map(selects(subject.streams), audited.failed_streams))


def _figures(kind: Kind, subject: Subject, audited: Audited) -> Figures:
    reason = "the events behind them did not pass the audit"
    if not withheld(subject, audited):
        try:
            return kind.figures(subject, audited)
        except Undecidable as missing:
            reason = str(missing)
    return Figures({"withheld": reason}, [Text(f"No figures are given: {reason}.")])
