"""Anchoring a plan before any work on it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....ledger.anchors.check import OBTAINED, REQUIRED, AnchorTrust, check_anchors
from ....ledger.anchors.recorded import SEAL, AnchorRecorded, anchors_over
from ....ledger.audit.anchors import recorded_files
from ....ledger.errors import EvidenceError, RefusedError
from ....ledger.findings import Finding, verdict_of
from ....ledger.format.seal import Seal
from ....ledger.rules.aggregate import Context, Event
from ....ledger.write.writer import Writer
from .settings import AnchorSettings


@dataclass(frozen=True)
class PlanAnchors:
    """The anchors that cover a plan, and any warnings from asking for them."""

    ids: Sequence[str] = ()
    """The ``anchor.recorded`` events for the work to cite."""
    warnings: Sequence[Finding] = ()


def anchor_plan(writer: Writer, settings: AnchorSettings | None, index: int) -> PlanAnchors:
    """See that the event at ``index`` is anchored as ``settings`` ask, unless it is already.

    Without settings nobody is contacted, and anchors that others recorded are still returned.

    Raises:
        EvidenceError: A witness knows another history.
        RefusedError: Too few answered, and the settings do not let the work go on without.
    """
    findings: Sequence[Finding] = ()
    if settings is not None:
        trust = settings.trust()
        with writer.view() as context:
            for event in anchors_over(context, index):
                if _satisfies(event, trust, context):
                    return PlanAnchors([event.id])
        findings = _ask(writer, settings)
        causes = "; ".join(each.message for each in findings)
        if verdict_of(findings) == "failed":
            raise EvidenceError(f"nothing was run: {causes}", findings)
        if settings.required and verdict_of(findings) != "passed":
            message = f"nothing was run, since the plan must be anchored first: {causes}"
            raise RefusedError(message, findings)
    with writer.view() as context:
        ids = [event.id for event in anchors_over(context, index)]
    return PlanAnchors(list(dict.fromkeys(ids[:1] + ids[-1:])), findings)


def _satisfies(event: Event[AnchorRecorded], trust: AnchorTrust, context: Context) -> bool:
    files = recorded_files(context, [event])
    if not files:
        return False
    report = check_anchors(files, context.read(event.attachments[SEAL], Seal.parse), trust)
    return not any(each.rule is REQUIRED for each in report.findings)


def _ask(writer: Writer, settings: AnchorSettings) -> Sequence[Finding]:
    from .anchoring import anchor

    if writer.holds("operator") and writer.holds("log"):
        return anchor(writer, settings).findings
    advice = "have their holder run: evalledger seal --anchor"
    return [OBTAINED.broken(f"anchoring takes an operator key and a log key; {advice}")]
