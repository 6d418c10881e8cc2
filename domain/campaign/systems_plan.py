"""The plan of a campaign that compares systems: each runs once for each task and trial."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...ledger.format.model import Count, Frozen, added
from ..common.validators import distinct
from ..formats.agentinputlab.plan import MAX_CELLS
from ..formats.agentinputlab.types import Ident, JsonObject, Num, Printable, Prose, Sha, Text
from .base_plan import CARRY_A_PLAN, BasePlan, unknown_name
from .criteria import Criterion, ValueRange
from .trial_cells import TARGET, TrialCells

# The close lists every system, a grade lists every metric, and an event's body holds 32 KiB.
MAX_SYSTEMS = 64
MAX_METRICS = 64
Label = Annotated[Printable, Field(max_length=200)]
"""The name of a system, metric or tag: any printable text."""


class PlannedSystem(Frozen):
    """One of the systems that are compared."""

    name: Label
    parameters: JsonObject = {}


class MetricTerms(Frozen):
    """What is declared of a metric: its range, which way is better, and its unit."""

    range: Annotated[list[Num], Field(min_length=2, max_length=2)] | None = None
    better: Literal["higher", "lower"] = "higher"
    unit: Label | None = None
    tolerance: Annotated[Num, Field(ge=0)] | None = None
    """How far a second grading may differ before a recheck counts it as a disagreement."""

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range is not None and not self.range[0] < self.range[1]:
            raise ValueError("write the range as [lowest, highest], such as [0, 1]")
        return self

    @property
    def value_range(self) -> ValueRange | None:
        """The least and the most that a value may be, if that is declared."""
        if self.range is None:
            return None
        return self.range[0], self.range[1]


class PlannedMetric(MetricTerms):
    """A metric that every cell must have a value for."""

    name: Label


class PlannedTask(Frozen):
    """What a plan says of a task. Its text is not here, since a plan cannot be erased."""

    id: Annotated[Text, Field(max_length=1024)]
    group: Count
    """Tasks that are not independent have the same number."""
    tags: dict[Label, Prose] = {}
    copy_of: Text | None = added(None, schema=2)
    """A task with the same content that was not declared to be of the same group."""


class PlannedEvaluation(Frozen):
    """What does the work: an ``Evaluation`` class, or a command that is launched."""

    class_name: Printable | None = None
    command: list[Prose] = []
    """As it was typed, with its placeholders."""
    parameters: JsonObject = {}
    timeout: Annotated[Num, Field(gt=0)] | None = None
    """The seconds that one call, or one launch, may take."""
    gated: bool = False

    @model_validator(mode="after")
    def _is_a_class_or_a_command(self) -> Self:
        if bool(self.class_name) == bool(self.command):
            raise ValueError("should have either a class or a command")
        return self


class SystemsPlan(BasePlan):
    """The systems, tasks, trials, metrics and criteria of a comparison."""

    design: Literal["systems"]
    study: Ident
    description: Prose = ""
    evaluation: PlannedEvaluation
    systems: Annotated[list[PlannedSystem], Field(min_length=1, max_length=MAX_SYSTEMS)]
    """The first is the baseline."""
    metrics: Annotated[list[PlannedMetric], Field(min_length=1, max_length=MAX_METRICS)]
    """The first is the primary metric."""
    trials: Annotated[int, Field(ge=1)] = 1
    tasks: Annotated[list[PlannedTask], Field(min_length=1)]
    tasks_sha256: Sha | None = None
    """One digest over the content of all tasks. None if only their ids are known."""
    sources: dict[str, Sha] = {}
    """Digests of the code that runs, by name."""

    @model_validator(mode="after")
    def _names_each_cell_once(self) -> Self:
        distinct((each.name for each in self.systems), "system")
        distinct((each.name for each in self.metrics), "metric")
        distinct((each.id for each in self.tasks), "task")
        size = len(self.tasks) * len(self.systems) * self.trials
        if size > MAX_CELLS:
            raise ValueError(
                f"it has {size:,} cells, and the limit is {MAX_CELLS:,}; "
                "use fewer tasks, systems or trials, or split the study"
            )
        return self

    @property
    def study_id(self) -> str:
        return self.study

    @property
    def imported(self) -> bool:
        """Always false: this design is only run live."""
        return False

    @property
    def gated(self) -> tuple[str, ...]:
        """The targets that need an approval. This design has one target."""
        if self.evaluation.gated:
            return (TARGET,)
        return ()

    @cached_property
    def cells(self) -> TrialCells:
        """Every cell that the plan calls for, in the order in which they are run."""
        systems = [each.name for each in self.systems]
        return TrialCells(self.sha256, [each.id for each in self.tasks], systems, self.trials)

    @cached_property
    def metrics_by_name(self) -> dict[str, PlannedMetric]:
        """The metrics, the primary one first."""
        return {each.name: each for each in self.metrics}

    def arms_by_target(self) -> dict[str, list[str]]:
        return {TARGET: [each.name for each in self.systems]}

    def problems(self) -> list[str]:
        return list(self.criteria_problems())

    def criterion_problems(self, criterion: Criterion) -> Iterator[str]:
        yield from unknown_name("metric", criterion.metric, self.metrics_by_name)
        for name in (criterion.system, criterion.against):
            yield from unknown_name("system", name, self.cells.systems)
        if criterion.split is not None or criterion.model is not None:
            yield "split and model are for campaigns with [[arms]]; leave them out"

    def value_problems(self, values: Mapping[str, float]) -> Iterator[str]:
        """Say which of a cell's values are for no declared metric, or lie outside its range."""
        for name, value in values.items():
            metric = self.metrics_by_name.get(name)
            if metric is None:
                declared = ", ".join(self.metrics_by_name)
                yield f"the metric {name!r:.80} is not declared; [metrics] has: {declared}"
            elif metric.range is not None and not metric.range[0] <= value <= metric.range[1]:
                low, high = metric.range
                yield f"{name} is {value!r}, outside its declared range of {low:g} to {high:g}"

    def _schemas_needed(self) -> dict[str, int]:
        # Release 0.1.0 cannot read this design, whichever parts a plan uses.
        needed = super()._schemas_needed()
        return needed | {each: max(needed[each], 2) for each in CARRY_A_PLAN}
