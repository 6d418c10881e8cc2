"""The base of the models that define a report's JSON, and the parts that protocols share.

Each protocol has a ``models.py`` of its own. A report's JSON is checked against those models and
written by them, and ``evalledger report --schema`` is generated from them. So a new field is
declared in one place, with a docstring that becomes its description in the schema.

A field with a default is left out of the JSON unless it is given. Building the classes takes time,
so import these modules only where a report is made.
"""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from ...ledger.findings import Severity

Interval = Annotated[list[float], Field(min_length=2, max_length=2)]
"""The low and the high end of a 95% interval."""


def _allow_later_fields(schema: dict[str, Any]) -> None:
    schema.pop("additionalProperties", None)


class ReportModel(BaseModel):
    """A part of a report. It refuses undeclared fields, but its schema allows a later release's."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        use_attribute_docstrings=True,
        json_schema_extra=_allow_later_fields,
    )

    def as_json(self) -> dict[str, Any]:
        """Return the fields that were given, as plain data."""
        return self.model_dump(by_alias=True, exclude_unset=True)


class FindingRow(ReportModel):
    """One finding of an audit or a check."""

    rule: str
    """The rule's id, as docs/rules.md lists it."""
    severity: Severity
    """How grave it is."""
    message: str
    """What was found."""
    index: int | None
    """The event that it is about, if any."""
    stream: str | None
    """The stream that it is about, if any."""


class CautionRow(FindingRow):
    """All the warnings of one kind about one subject."""

    count: NonNegativeInt
    """How many cells, records, attempts or other things it is about."""


class AnchorRow(ReportModel):
    """An outside party's statement that it saw a seal."""

    kind: str
    """Whether witnesses or a timestamp authority gave it."""
    size: NonNegativeInt
    """How many events it covers."""
    by: list[str]
    """Who gave it."""
    time: str
    """When, by their clock."""


class SubjectRow(ReportModel):
    """Another subject of the ledger, in brief."""

    id: str
    """The id that `evalledger report` takes."""
    kind: str
    """Such as campaign or run."""
    status: str
    """Such as open, closed or retracted."""
    result: str
    """Its result in one line."""


class RelatedRow(SubjectRow):
    """A campaign or run that has the same tasks, study or arena."""

    shared_tasks: int | None
    """How many tasks they share. Null if its events cannot be relied on."""
    changes: list[dict[str, Any]] = Field(default_factory=list[dict[str, Any]])
    """How this plan differs from that earlier one, as `diff` gives it. Only if criteria differ."""
