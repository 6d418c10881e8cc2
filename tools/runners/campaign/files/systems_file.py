"""The keys of a ``campaign.toml`` that compares systems. ``docs/compare-systems.md`` lists them."""

from typing import Annotated, Self, cast

from pydantic import Field, ValidationInfo, field_validator, model_validator

from .....domain.campaign.base_plan import MAX_CRITERIA, MaxAttempts
from .....domain.campaign.criteria import Criterion
from .....domain.campaign.systems_plan import Label, MetricTerms, PlannedSystem
from .....domain.common.validators import Distinct
from .....domain.formats.agentinputlab.types import Ident, JsonObject, Sha
from .....ledger.format.model import Frozen
from .campaign_file import ClassName, Seconds, Word, refuse_credential_flags

_ATTEMPTS_FOR_A_CLASS = 8
_LAUNCHES_FOR_A_COMMAND = 2
_FIRST_KEY = {"systems": 'name = "model-a"', "criteria": 'metric = "score"'}


class EvaluationSection(Frozen):
    """The ``[evaluation]`` table."""

    class_name: Annotated[ClassName | None, Field(alias="class")] = None
    command: list[Word] = []
    tasks: Word | None = None
    """For a command, the file that lists its tasks' ids."""
    keep_text: bool = False
    """For a command, whether its transcripts are kept, as erasable text."""
    timeout: Seconds | None = None
    gated: bool = False
    files: list[Word] = []
    parameters: JsonObject = {}

    @model_validator(mode="after")
    def _is_a_class_or_a_command(self) -> Self:
        if bool(self.class_name) == bool(self.command):
            raise ValueError('give either class = "file.py:Class" or command = ["program", ...]')
        if self.class_name and self.tasks is not None:
            raise ValueError("a class lists its own tasks in tasks(); drop the key tasks")
        if self.command and self.tasks is None:
            raise ValueError('a command needs its tasks listed first; add tasks = "ids.txt"')
        if self.class_name and "keep_text" in self.model_fields_set:
            raise ValueError("a class always keeps its text; drop the key keep_text")
        if self.command and not any("{out}" in word for word in self.command):
            raise ValueError('the command must say where to write, as in "--out", "{out}"')
        refuse_credential_flags(self.command)
        return self


class SystemSection(PlannedSystem):
    """One ``[[systems]]`` table."""

    @model_validator(mode="before")
    @classmethod
    def _keeps_settings_in_parameters(cls, value: object) -> object:
        table = cast("dict[str, object]", value) if isinstance(value, dict) else {}
        # A key that belongs above the first table gets its own advice.
        known = cls.model_fields.keys() | SystemsFile.model_fields.keys()
        if stray := [key for key in table if key not in known]:
            raise ValueError(
                f"{stray[0]!r:.80} is not a known key. A system has only a name and parameters, "
                "as in parameters = { temperature = 0.7 }"
            )
        return cast("object", value)


class SystemsFile(Frozen):
    """A whole ``campaign.toml`` with ``[evaluation]`` and ``[[systems]]``."""

    study: Ident
    description: str = ""
    trials: Annotated[int, Field(ge=1)] = 1
    max_attempts: MaxAttempts | None = None
    approvers: Annotated[list[Sha], Distinct] = []
    runners: Annotated[list[Sha], Distinct] = []
    evaluation: EvaluationSection
    systems: Annotated[list[SystemSection], Field(min_length=1)]
    metrics: dict[Label, MetricTerms] = {}
    criteria: Annotated[list[Criterion], Field(max_length=MAX_CRITERIA)] = []

    @model_validator(mode="before")
    @classmethod
    def _names_systems_in_the_plural(cls, value: dict[str, object]) -> object:
        if "system" in value and "systems" not in value:
            raise ValueError("write [[systems]] above each system, and not [[system]]")
        return value

    @field_validator("systems", "criteria", mode="before")
    @classmethod
    def _are_tables(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, list) or str in map(type, cast("list[object]", value)):
            name = info.field_name or ""
            raise ValueError(f"write each as [[{name}]], with {_FIRST_KEY[name]} on the next line")
        return cast("list[object]", value)

    @field_validator("metrics", mode="before")
    @classmethod
    def _is_a_table_of_tables(cls, value: object) -> object:
        if not isinstance(value, dict) or not all(
            isinstance(each, dict) for each in cast("dict[str, object]", value).values()
        ):
            raise ValueError("under [metrics], write each as: accuracy = { range = [0, 1] }")
        return cast("dict[str, object]", value)

    @property
    def attempts(self) -> int:
        """How often a cell may be tried, or a command launched."""
        if self.max_attempts is not None:
            return self.max_attempts
        if self.evaluation.command:
            return _LAUNCHES_FOR_A_COMMAND
        return _ATTEMPTS_FOR_A_CLASS

    @property
    def declared_metrics(self) -> dict[str, MetricTerms]:
        """The metrics in the order of the file; by default, ``score`` from 0 to 1."""
        return self.metrics or {"score": MetricTerms(range=[0.0, 1.0])}
