"""What the cautions need to know of a campaign, whatever its design."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ...domain.campaign.aggregates import CAMPAIGNS, cells_of, id_in
from ...domain.campaign.cell_events import cells_prefix
from ...domain.campaign.cell_state import Cell
from ...domain.campaign.criteria import Criterion, CriterionEvidence
from ...domain.campaign.criteria_evidence import evidence_for
from ...domain.campaign.plan import AnyPlan, CampaignPlan, read_any_plan
from ...domain.campaign.task_content import ByTask, task_copies, task_digests
from ...domain.campaign.trial_cells import TARGET
from ...domain.common.canonical import digest
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.rules.aggregate import Context, Event, Fact, Undecidable
from ...ledger.rules.history import History

Mark = tuple[str, ...]
"""Something by which work is known, such as ``("study", its id)``."""

CriteriaEvidence = Sequence[tuple[Criterion, CriterionEvidence]]
"""Each criterion of a campaign, with what its cells show of it."""

_LARGE_SHARE = 0.1


class Scale(NamedTuple):
    """The range of some scores, if they have one, and which way is better."""

    ends: tuple[float, float] | None
    higher_is_better: bool = True

    def far_for(self, cells: Sequence["ScoredCell"]) -> float:
        """Return how far a mean must move to matter: a tenth of the way from worst to best.

        The best is the best that was seen, so that declaring a wide range hides nothing.
        """
        low, high = extremes_of(cells)
        if self.ends is None:
            low, high = min(low, 0), max(high, 0)
        elif self.higher_is_better:
            low = self.ends[0]
        else:
            high = self.ends[1]
        return _LARGE_SHARE * (high - low)

    def beyond_chance_for(self, cells: Sequence["ScoredCell"]) -> float:
        """Return the same, or two standard errors at their largest if that is more."""
        share = 1 / math.sqrt(len({cell.group for cell in cells}))
        return self.far_for(cells) * max(1, share / _LARGE_SHARE)


class ScoredCell(NamedTuple):
    """A cell's result on one scale."""

    stream: str
    scale: str
    """The target of a paired campaign, or the metric of one that compares systems."""
    task: str
    group: str
    scores: Mapping[str, float]
    """By arm or system."""
    attempts: int


@dataclass(frozen=True)
class CampaignView:
    """A registered campaign's tasks and results."""

    stream: str
    registration: Event[Fact]
    plan: AnyPlan
    states: Mapping[str, Cell]
    """The cells that were started, by stream. Empty if only the plan was asked for."""
    has_begun: bool
    marks: Set[Mark]
    """Its study and arenas."""
    groups: ByTask
    """Each task's group, where the plan gives it."""
    digests: ByTask | None
    copies: ByTask
    baseline: str
    scales: Mapping[str, Scale]

    def cells(self) -> Iterator[ScoredCell]:
        """Yield the result of each completed cell, on each of its scales."""
        for stream, cell in self.states.items():
            if (start := cell.started) is None or cell.scores is None:
                continue
            task = start.unit
            group = cell.group or self.groups.get(start.target, {}).get(task, task)
            if isinstance(self.plan, CampaignPlan):
                yield ScoredCell(stream, start.target, task, group, cell.scores, cell.attempts)
            else:
                for metric, value in cell.scores.items():
                    scores = {start.model_slot: value}
                    yield ScoredCell(stream, metric, task, group, scores, cell.attempts)

    def gather_evidence(self) -> CriteriaEvidence:
        """Return the evidence for every criterion. Each takes a pass over all the cells."""
        cells = self.states.values()
        return [(each, evidence_for(each, self.plan, cells)) for each in self.plan.criteria]

    def retried(self) -> list[str]:
        """Return the streams of the cells that have a result from a later attempt."""
        states = self.states.items()
        return [name for name, cell in states if cell.attempts > 1 and cell.scores is not None]

    @property
    def id(self) -> str:
        """The id that ``report`` takes."""
        return id_in(self.stream)

    @property
    def contents(self) -> set[str]:
        """The digests of its tasks' content, as far as they are known."""
        return {each for own in (self.digests or {}).values() for each in own.values()}


def extremes_of(cells: Sequence[ScoredCell]) -> tuple[float, float]:
    """Return the least and the greatest score of one or more cells."""
    scores = [score for cell in cells for score in cell.scores.values()]
    return min(scores), max(scores)


def campaign_views(audited: Audited) -> list[CampaignView]:
    """Return every campaign whose plan can be read. The audit reports those that cannot."""
    return _readable(audited.replay, lambda event: view_of(audited.context, event))


def plan_views(history: History) -> list[CampaignView]:
    """Return the same without any cells, which a writer would have to load and verify."""

    def view(registration: Event[Fact]) -> CampaignView:
        cells = history.streams_under(cells_prefix(id_in(registration.stream)))
        return _view(history, registration, {}, has_begun=any(cells))

    return _readable(history, view)


def _readable(history: History, view: Callable[[Event[Fact]], CampaignView]) -> list[CampaignView]:
    views: list[CampaignView] = []
    for stream in history.streams_under("campaign/"):
        registration = history.stream(stream).state(CAMPAIGNS).registration
        if registration is not None:
            with suppress(InputError, Undecidable):
                views.append(view(registration))
    return views


def marks_of(plan: AnyPlan) -> set[Mark]:
    """Return a plan's study, and each arena's name and code. The last item says how it is used.

    An arena's other splits are other work: a test set is meant to follow a training set.
    """
    marks: set[Mark] = {("study", plan.study_id)}
    if isinstance(plan, CampaignPlan):
        targets, parameters = (
            plan.manifest.benchmarks,
            plan.manifest.metadata.get("arena_parameters"),
        )
        marks.update(("arena", target.benchmark_id, target.split) for target in targets)
        uses = [digest([parameters, target.split]) for target in targets]
    else:
        uses = [digest([plan.evaluation.parameters, plan.evaluation.command])]
    if plan.sources:
        marks.update(("code", *sorted(plan.sources.values()), use) for use in uses)
    return marks


def view_of(context: Context, registration: Event[Fact]) -> CampaignView:
    """Return the campaign that this event registered."""
    states = cells_of(context, id_in(registration.stream))
    return _view(context, registration, states, has_begun=bool(states))


def _view(
    context: Context, registration: Event[Fact], states: Mapping[str, Cell], *, has_begun: bool
) -> CampaignView:
    plan = read_any_plan(context, registration.attachments.get("plan"))
    if isinstance(plan, CampaignPlan):
        groups, baseline = plan.groups, plan.locks.baseline_arm_id
        scales = {target: Scale((0, 1)) for target in plan.cells.inventories}
    else:
        groups = {TARGET: {task.id: str(task.group) for task in plan.tasks}}
        baseline = plan.systems[0].name
        scales = {m.name: Scale(m.value_range, m.better == "higher") for m in plan.metrics}
    return CampaignView(
        stream=registration.stream,
        registration=registration,
        plan=plan,
        states=states,
        has_begun=has_begun,
        marks=marks_of(plan),
        groups=groups,
        digests=task_digests(context, registration),
        copies=task_copies(context, registration),
        baseline=baseline,
        scales=scales,
    )
