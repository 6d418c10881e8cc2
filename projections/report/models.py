"""The JSON that every report has, the model that each kind adds, and the JSON Schema of both.

``common/models.py`` says how these models are used.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from ...ledger.findings import Verdict
from ..common.models import AnchorRow, CautionRow, FindingRow, ReportModel, SubjectRow
from .provenance import KeyHolding

FORMAT = "evalledger.report/1"


class RetractionRow(ReportModel):
    """An operator's statement that some results should not be relied on."""

    index: NonNegativeInt
    """The event that states it."""
    stream: str
    """The campaign, cell or run."""
    tasks: list[str]
    """The tasks that it is about. Empty for all that the stream records."""
    reason: str
    """Why, in the operator's words."""


class TimelineRow(ReportModel):
    """One event, or the routine work between two that matter."""

    index: NonNegativeInt
    """The first event."""
    last: NonNegativeInt
    """The last event."""
    events: NonNegativeInt
    """How many events it stands for."""
    time: str
    """The time of the first, by its signer's own clock."""
    what: str
    """What happened."""
    signer: str
    """Who signed the first."""


class ExcerptRow(ReportModel):
    """What an excerpt withholds, and its owner's signed word on that."""

    subject: str | None
    """The id of the work that it is of."""
    withheld: NonNegativeInt
    """How many events it withholds."""
    withheld_within: NonNegativeInt
    """How many of those stand between the subject's first event and its last."""
    related: dict[str, NonNegativeInt] | None
    """The other attempts at the subject's tasks, by status. Null if the owner signed nothing."""
    status: str | None
    """The subject's status in the whole ledger. Null if the owner signed nothing."""
    unchecked: list[str]
    """The rules that need withheld events."""


class RequirementRow(ReportModel):
    """What came of one of the reader's requirements."""

    name: str
    """Its key in the requirements file."""
    outcome: Literal["met", "not_met", "unknown"]
    """Unknown where this evidence cannot show it."""
    reason: str
    """Why."""


class ClaimRow(ReportModel):
    """A published number, held against the evidence."""

    name: str
    """The figure, as it was typed."""
    stated_as: str
    """The number, with the digits that were printed."""
    recomputed: float | None
    """What the evidence gives. Null if it gives nothing."""
    status: Literal["match", "mismatch", "not_recomputable"]
    """What came of it."""


class PlainSummary(ReportModel):
    """What a report opens with. Its wording may change in a later release."""

    finding: str
    """What was tried, on how many tasks, and what came out, without what was retracted."""
    context: list[str]
    """Who approved it, whether anything was retracted, and the like."""
    synthetic: bool
    """Whether its record says that tasks are made up. False does not say that they are real."""


class CommonReport(ReportModel):
    """What `evalledger report --json` prints. Its kind decides which further fields it has.

    Later releases may add fields, and never remove or change these. Rates are fractions.
    """

    format: Literal["evalledger.report/1"] = Field(alias="schema")
    """The version of this format."""
    id: str
    """The subject's id, or the origin of a whole ledger."""
    kind: str
    """Such as campaign or run; ledger for a whole ledger."""
    status: str
    """Such as open, closed or retracted."""
    verdict: Verdict
    """The audit's verdict on the evidence."""
    summary: PlainSummary
    fingerprint: str | None
    """The id of the ledger's first event."""
    origin: str | None
    """The ledger's name."""
    size: int
    """How many of the events are sealed."""
    root: str | None
    """The Merkle root of those."""
    events: NonNegativeInt
    """How many events were audited."""
    holders: dict[str, list[str]]
    """Each holder's roles."""
    anchors: list[AnchorRow]
    excerpt: ExcerptRow | None = None
    """Absent unless the report was made from an excerpt."""
    requirements: list[RequirementRow] = []
    """Absent without `--require`."""
    claims: list[ClaimRow] = []
    """Absent without `--claim`."""
    retractions: list[RetractionRow]
    withheld: str = ""
    """Why no figures are given. Absent when they are."""
    timeline: list[TimelineRow]
    keys: list[KeyHolding]
    findings: list[FindingRow]
    cautions: list[CautionRow]
    """What could undo the result, although no rule is broken. `--strict` fails on any."""
    standing: list[str]
    """What the audit shows, and its limits."""


class OverviewRow(SubjectRow):
    """One subject of a whole ledger."""

    withheld: str | None
    """Why its figures are not given. Null when they are."""


class LedgerReport(ReportModel):
    """What the report of a whole ledger adds."""

    subjects: list[OverviewRow]


_KINDS = ("campaign", "discovery", "selector", "workload", "run", "exploration", "ledger")


@cache
def _model_of(kind: str) -> TypeAdapter[ReportModel]:
    """Return the model of what a kind adds. Each takes time to build, so only this one is."""
    match kind:
        case "campaign":
            from ..campaign.models import CampaignReport
            from ..campaign.systems_models import SystemsReport

            return TypeAdapter(CampaignReport | SystemsReport)
        case "discovery" | "selector":
            from ..selector.models import DiscoveryReport, SelectorReport

            return TypeAdapter(DiscoveryReport if kind == "discovery" else SelectorReport)
        case "workload":
            from ..workload.models import ImportedWorkloadReport, WorkloadReport

            return TypeAdapter(WorkloadReport | ImportedWorkloadReport)
        case "run":
            from ..run.models import RunReport, UnopenedRunReport

            return TypeAdapter(RunReport | UnopenedRunReport)
        case "exploration":
            from ..exploration.models import ExplorationReport

            return TypeAdapter(ExplorationReport)
        case _:
            return TypeAdapter(LedgerReport)


def report_json(fields: Mapping[str, object]) -> dict[str, Any]:
    """Check a report's fields against their models, and return them as plain data, in order.

    Raises:
        pydantic.ValidationError: A field is missing, undeclared or of the wrong type. That is a
            fault in the projection, not in the ledger.
    """
    shared = {field.alias or name for name, field in CommonReport.model_fields.items()}
    common = CommonReport.model_validate({name: fields[name] for name in shared & fields.keys()})
    written = common.as_json()
    if "withheld" not in written:
        own = {name: value for name, value in fields.items() if name not in shared}
        written |= _model_of(common.kind).validate_python(own).as_json()
    return {name: written[name] for name in fields}


class _SchemaWriter(GenerateJsonSchema):
    """Leaves out the titles of fields, which would only repeat their names."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def report_schema() -> dict[str, Any]:
    """Generate the JSON Schema that ``evalledger report --schema`` prints."""
    schema = CommonReport.model_json_schema(schema_generator=_SchemaWriter)
    by_kind, definitions = TypeAdapter.json_schemas(
        [(kind, "validation", _model_of(kind)) for kind in _KINDS],
        schema_generator=_SchemaWriter,
    )
    shared_definitions = schema.pop("$defs")
    schema["allOf"] = [
        {
            "if": {"properties": {"kind": {"const": kind}}, "not": {"required": ["withheld"]}},
            "then": own,
        }
        for (kind, _), own in by_kind.items()
    ]
    schema["$defs"] = shared_definitions | definitions["$defs"]
    return {"$schema": _SchemaWriter.schema_dialect, **schema, "title": FORMAT}
