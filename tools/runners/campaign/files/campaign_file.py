"""The keys of ``campaign.toml``. ``docs/campaigns.md`` describes them for users."""

from typing import Annotated, Self, cast

from pydantic import Field, field_validator, model_validator

from .....domain.campaign.base_plan import MAX_CRITERIA
from .....domain.campaign.criteria import Criterion
from .....domain.campaign.plan import Parity
from .....domain.common.redaction import redact, screen
from .....domain.common.validators import Distinct
from .....domain.formats.agentinputlab.locks import POLICY_RELEASES, PolicyKind
from .....domain.formats.agentinputlab.manifest import Stage
from .....domain.formats.agentinputlab.types import (
    BASELINE_RELEASE,
    FAMILIES,
    Family,
    Ident,
    JsonObject,
    Printable,
    Seed,
    Segment,
    Sha,
)
from .....ledger.format.model import Frozen, in_words

_CLASS = in_words(r"^.+:\w+$", '"file.py:Class" or "module:Class"')
ClassName = Annotated[str, Field(pattern=_CLASS)]
Seconds = Annotated[float, Field(gt=0)]
Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]


def refuse_credential_flags(command: list[str]) -> None:
    """Raise ValueError if a command has a flag such as ``--api-key``."""
    # The plan's own screen sees one word at a time, and so misses a flag before its value.
    for word in command:
        flag = word.partition("=")[0]
        if flag.startswith("-") and screen({flag.lstrip("-"): ""}):
            raise ValueError(
                f"the command's {redact(flag)} seems to give a credential, and a signed plan "
                "cannot be erased; have your code read it from the environment"
            )


class ArenaSection(Frozen):
    """The ``[arena]`` table."""

    class_name: Annotated[ClassName | None, Field(alias="class")] = None
    command: list[Word] = []
    timeout: Seconds = 600.0
    startup_timeout: Seconds = 120.0
    id: Ident | None = None
    splits: Annotated[list[Ident], Field(min_length=1), Distinct] = ["test"]
    gated: bool = False
    files: list[Word] = []
    parameters: JsonObject = {}

    @model_validator(mode="after")
    def _is_a_class_or_a_command(self) -> Self:
        if bool(self.class_name) == bool(self.command):
            raise ValueError('give either class = "file.py:Class" or command = ["program", ...]')
        if self.class_name and {"timeout", "startup_timeout"} & self.model_fields_set:
            raise ValueError("only a command has time limits; drop them, or run it as a command")
        refuse_credential_flags(self.command)
        return self


class ArmSection(Frozen):
    """One ``[[arms]]`` table."""

    id: Ident
    family: Family | None = None
    release: Ident | None = None
    parameters: JsonObject = {}
    selector: Printable | None = None
    """Makes it a policy arm that follows this frozen selector."""
    locked_best: Segment | None = None
    """Makes it a policy arm that always takes the best single family of this discovery."""

    @model_validator(mode="after")
    def _a_policy_says_it_all(self) -> Self:
        if self.policy_kind and len(self.model_fields_set - {"id"}) > 1:
            raise ValueError("a policy arm has an id, and either selector or locked_best, only")
        return self

    @property
    def policy_kind(self) -> PolicyKind | None:
        if self.selector:
            return "frozen_selector"
        return "locked_best_eligible_global" if self.locked_best else None

    @property
    def its_family(self) -> Family:
        if self.policy_kind:
            return "composite"
        return self.family or (self.id if self.id in FAMILIES else "composite")

    @property
    def its_release(self) -> str:
        if self.policy_kind:
            return POLICY_RELEASES[self.policy_kind]
        if self.release is None and self.its_family == "no_op":
            return BASELINE_RELEASE
        return self.release or f"{self.its_family}.{self.id}"


class CampaignFile(Frozen):
    """A whole ``campaign.toml``."""

    study: Ident
    description: str = ""
    stage: Stage = "confirmatory"
    models: Annotated[list[Printable], Field(min_length=1), Distinct] = ["default"]
    seeds: Annotated[list[Seed], Field(min_length=1), Distinct] = [0]
    max_attempts: Annotated[int, Field(ge=1, le=1000)] = 3
    parity: Parity = "exact"
    approvers: Annotated[list[Sha], Distinct] = []
    runners: Annotated[list[Sha], Distinct] = []
    arena: ArenaSection
    dependencies: dict[Ident, Printable] = {}
    arms: Annotated[list[ArmSection], Field(min_length=1)]
    criteria: Annotated[list[Criterion], Field(max_length=MAX_CRITERIA)] = []

    @field_validator("arms", mode="before")
    @classmethod
    def _are_tables(cls, arms: object) -> object:
        if not isinstance(arms, list) or str in map(type, cast(list[object], arms)):
            raise ValueError('write each as [[arms]], with id = "name" on the next line')
        return cast(list[object], arms)

    @model_validator(mode="after")
    def _has_a_treatment(self) -> Self:
        if len(self.all_arms) < 2:
            raise ValueError("add an [[arms]] entry to compare with the baseline")
        return self

    @property
    def all_arms(self) -> list[ArmSection]:
        """The baseline, which need not be written, and then the treatments."""
        written = next((arm for arm in self.arms if arm.its_release == BASELINE_RELEASE), None)
        return [
            written or ArmSection(id="no_op"),
            *(arm for arm in self.arms if arm is not written),
        ]
