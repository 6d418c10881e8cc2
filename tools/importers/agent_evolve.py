"""AgentEvolve's case files: a workload's configuration, preparation and bindings."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...ledger.errors import InputError
from ...ledger.findings import Finding, Weight
from ...ledger.format.names import StreamName
from .interface import Checked, Format, Options, Recorded
from .source import Source

if TYPE_CHECKING:
    from ...ledger.write.writer import Writer

_MAX_BYTES = 64 * 2**20
_TELLING_KEYS = {
    "workload_config",
    "seed_configurations",
    "preparation",
    "configuration_sha256",
    "ports",
}


@dataclass(frozen=True, kw_only=True)
class CheckedCase(Checked):
    """A case file that was checked, with its JSON value."""

    case: object

    def refusals(self) -> list[Finding]:
        """Refuse inconclusive findings too, which would make every later audit inconclusive."""
        refused = Weight.FAILS, Weight.INCONCLUSIVE
        return [finding for finding in self.findings if finding.rule.weight in refused]

    def record(self, writer: "Writer") -> Recorded:
        """Record the case file, unless the ledger holds it already."""
        from ...domain.formats.agent_evolve.values import record_json
        from ...domain.workload.aggregate import CaseImported
        from ...ledger.format.attachments import Attachment
        from ...ledger.write.writer import EventDraft

        fact = CaseImported.of(self.case)
        attached = {"case": Attachment.erasable(record_json(self.case))}
        draft = EventDraft(fact.stream, fact, attachments=attached)
        written = writer.decide(lambda context: [] if context.head(fact.stream) else [draft])
        lines = ["The ledger keeps the whole file, any prompt included, as an erasable attachment."]
        return Recorded(StreamName(fact.stream).without_kind, new=bool(written), lines=lines)


def _recognises(source: Source) -> bool:
    # Any three will do, so that a file which lacks one is told so.
    return len(_TELLING_KEYS & source.members.keys()) >= 3


def _check(source: Source, options: Options) -> Checked:
    from ...domain.formats.agent_evolve.case_check import verify_case
    from ...projections.common.document import Text
    from ...projections.workload.report import case_figures

    if source.size > _MAX_BYTES:
        raise InputError(f"{source}: a case file may take 64 MiB; split its bindings among several")
    value = source.json()
    case, findings = verify_case(value)
    figures = case and case_figures(case)
    return CheckedCase(
        format="agent-evolve",
        findings=findings,
        fields=figures.data if figures else {"signed": False},
        lines=[each.text for each in figures.blocks if isinstance(each, Text)] if figures else [],
        case=value,
    )


FORMAT = Format(_recognises, _check)
