"""The list of cautions that stands beside a verdict: its warnings, one for each kind."""

from collections.abc import Iterable
from dataclasses import replace

from ...ledger.findings import Finding, Weight
from ...ledger.format.names import StreamName
from .document import Text


def cautions_of(findings: Iterable[Finding]) -> list[Finding]:
    """Return the warnings among some findings, joined into one for each rule and subject."""
    kinds: dict[tuple[str, str | None], list[Finding]] = {}
    for finding in findings:
        if finding.rule.weight is Weight.WARNS:
            kinds.setdefault((finding.rule.id, _subject_of(finding.stream)), []).append(finding)
    cautions: list[Finding] = []
    for (_, subject), (first, *others) in kinds.items():
        more = sum(each.count for each in others)
        message = f"{first.message} (and {more:,} more)" if more else first.message
        cautions.append(replace(first, message=message, stream=subject, count=first.count + more))
    return cautions


def _subject_of(stream: str | None) -> str | None:
    """Return the stream of the campaign or other subject that a stream is a part of."""
    if stream is None:
        return None
    name = StreamName(stream)
    if name.kind in ("cell", "launch"):
        return f"campaign/{name.subject}"
    return "/".join(name.segments[:2])


def cautions_json(findings: Iterable[Finding]) -> list[dict[str, object]]:
    """Return the ``cautions`` field of a command's JSON."""
    return [{**each.as_json(), "count": each.count} for each in cautions_of(findings)]


def caution_lines(findings: Iterable[Finding], own: str | None = None) -> list[Text]:
    """Write a line for each caution. It names its subject, unless that is the stream ``own``."""
    lines: list[Text] = []
    for each in cautions_of(findings):
        about = "" if each.stream in (None, own) else f" on {each.stream}"
        lines.append(Text(f"Caution [{each.rule.id}]{about}: {each.message}", "inconclusive"))
    return lines
