"""A report: the verdict, one subject's figures, and what stands behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...ledger.audit.audited import Audited, selects
from ...ledger.findings import Finding, Verdict, Weight, verdict_of
from ..cautions.later import as_of
from ..cautions.retractions import nothing_left_of
from ..common.cautions import caution_lines, cautions_json, cautions_of
from ..common.document import Block, Heading, Lead, Text, finding_lines
from ..common.retracted import Retracted
from ..common.subjects import Figures, Rows
from . import assurance
from .excerpts import counted_related
from .kinds import find_subject
from .opening import context_of
from .provenance import Provenance, provenance_of
from .related import related_to
from .terms import EVIDENCE_TERMS, Glossary
from .withholding import figures_of

_TONES: dict[str, Verdict] = {"not_met": "failed", "unknown": "inconclusive", "met": "passed"}


@dataclass(frozen=True)
class Report:
    """A finished report, ready to be written in any form. ``data`` is its JSON."""

    kind: str
    name: str
    status: str
    strict: bool
    findings: Sequence[Finding]
    identity: Block
    statements: Sequence[str]
    figures: Figures
    provenance: Provenance
    data: Mapping[str, object]

    @property
    def title(self) -> str:
        """The subject's kind, id and status."""
        return f"{self.kind.capitalize()} {self.name} ({self.status})"

    @property
    def verdict(self) -> Verdict:
        """The verdict on the findings that concern this subject."""
        return verdict_of(self.findings, strict=self.strict)

    @property
    def verdict_line(self) -> Text:
        """The verdict as a sentence."""
        return assurance.verdict_line(self.verdict, self.findings)

    @property
    def outcomes(self) -> list[str]:
        """The outcome of each sealed criterion."""
        return [each.outcome for each in self.figures.decisions]

    @property
    def decision_lines(self) -> list[Text]:
        """A sentence on each criterion, with those that are not met first."""
        order = list(_TONES)
        decisions = sorted(self.figures.decisions, key=lambda each: order.index(each.outcome))
        return [Lead(each.sentence, _TONES[each.outcome]) for each in decisions]

    @property
    def lead_blocks(self) -> list[Text]:
        """The finding in plain words, the criteria, and what to know before relying on them."""
        context = [Text(" ".join(self.figures.context))] if self.figures.context else []
        return [Lead(self.figures.finding), *self.decision_lines, *context]

    @property
    def evidence_terms(self) -> Text:
        """What the words in the identity and the statements mean."""
        return EVIDENCE_TERMS

    @property
    def opens_with_decision(self) -> bool:
        """Whether the finding stands above the verdict. Doubt about the evidence goes first."""
        return self.verdict == "passed"

    @property
    def opening(self) -> list[Text]:
        """The finding and the verdict, in the order in which they are read."""
        if self.opens_with_decision:
            return [*self.lead_blocks, self.verdict_line]
        return [self.verdict_line, *self.lead_blocks]

    @property
    def blocks(self) -> list[Block]:
        """The report for a terminal, which leaves the timeline and the keys to other commands."""
        figures = self.figures
        blocks = [*self.opening, *figures.cautions, *figures.blocks]
        if figures.completeness:
            blocks += [Heading("Completeness"), *figures.completeness]
        blocks += figures.provenance
        if self.findings:
            blocks += [Heading("Findings"), *finding_lines(self.findings)]
        blocks += [Heading("What stands behind this"), self.identity]
        return [*blocks, *map(Text, self.statements), self.evidence_terms]

    @property
    def sheets(self) -> dict[str, Rows]:
        """The tables that a CSV file can hold, by name. The first is the default."""
        return {
            **(self.figures.sheets or {"status": lambda: [self._status()]}),
            "findings": lambda: [each.as_json() for each in self.findings],
            "cautions": lambda: cautions_json(self.findings),
        }

    def _status(self) -> dict[str, object]:
        return {name: self.data.get(name) for name in ("id", "kind", "status", "withheld")}


def build_report(audited: Audited, typed_id: str, *, strict: bool = False) -> Report:
    """Project one subject. The same events and trust give the same report."""
    kind, subject = find_subject(audited, typed_id)
    own = selects(subject.streams)
    findings = [
        each
        for each in audited.findings
        if each.rule.weight in (Weight.FAILS, Weight.INCONCLUSIVE)
        or each.stream in (None, "keys")
        or each.rule.id.startswith(("keys.", "loss."))
        or own(each.stream or "")
    ]
    found = figures_of(kind, subject, audited)
    sound = "withheld" not in found.data
    if sound:
        findings += nothing_left_of(subject, audited)
    retracted = Retracted.of(audited, *subject.streams)
    list_related = counted_related if audited.excerpt else related_to
    related = list_related(kind, subject, audited) if sound else Figures({}, [])
    figures = replace(
        found,
        data={"retractions": retracted.as_json(), **found.data, **related.data},
        completeness=[*found.completeness, *related.blocks],
        cautions=[*retracted.blocks(), *found.cautions, *related.cautions],
        context=context_of(subject, found, audited) if sound else [],
    )
    provenance = provenance_of(audited, subject.streams, sound=sound)
    named = (subject.kind, subject.id, subject.status)
    return assemble(audited, named, figures, provenance, findings, strict=strict)


def assemble(
    audited: Audited,
    named: tuple[str, str, str],
    figures: Figures,
    provenance: Provenance,
    findings: Sequence[Finding],
    *,
    strict: bool,
) -> Report:
    """Add what every report says. ``named`` is its kind, id and status."""
    # The models take time to build, and commands that make no report import this module too.
    from .models import FORMAT, report_json

    kind, name, status = named
    verdict = verdict_of(findings, strict=strict)
    statements = assurance.statements(audited, kept_seal=False, signers=provenance.signers)
    beside = [*figures.cautions, *caution_lines(findings, f"{kind}/{name}")]
    if earlier := as_of(audited):
        beside.insert(0, Text(earlier, "inconclusive"))
        statements.insert(0, earlier)
    has_finding = figures.finding and "withheld" not in figures.data
    if has_finding and (count := len(cautions_of(findings))):
        them = "the caution" if count == 1 else f"the {count:,} cautions"
        figures = replace(figures, finding=f"{figures.finding} Read {them} before relying on this.")
    figures = _with_terms_explained(replace(figures, cautions=beside), kind)
    context = list(figures.context)
    fields = {
        "schema": FORMAT,
        "id": name,
        "kind": kind,
        "status": status,
        "verdict": verdict,
        "summary": {"finding": figures.finding, "context": context, "synthetic": figures.synthetic},
        **assurance.identity(audited),
        **figures.data,
        **provenance.as_json(),
        "findings": [each.as_json() for each in findings],
        "cautions": cautions_json(findings),
        "standing": statements,
    }
    data = report_json(fields)
    identity = assurance.identity_block(audited)
    return Report(
        kind, name, status, strict, findings, identity, statements, figures, provenance, data
    )


def _with_terms_explained(figures: Figures, kind: str) -> Figures:
    glossary = Glossary(kind, figures.finding)
    return replace(
        figures,
        cautions=[*figures.cautions, *glossary.notes(figures.cautions)],
        blocks=glossary.explained(figures.blocks),
        completeness=glossary.explained(figures.completeness),
        provenance=glossary.explained(figures.provenance),
    )
