"""What a campaign's events show of each requirement, in a receipt or in an audit."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ...domain.campaign.campaign_events import (
    CampaignClosed,
    CampaignClosedV2,
    CampaignRegistered,
)
from ...domain.campaign.campaign_state import Campaign
from ...domain.campaign.cell_events import CellCompleted, CellStarted
from ...domain.campaign.cell_state import Start
from ...domain.campaign.criteria import Criterion, CriterionResult
from ...domain.campaign.plan import AnyPlan
from ...domain.campaign.systems_plan import SystemsPlan
from ...domain.campaign.trial_events import OutputGraded, TrialStarted
from ...domain.formats.agentinputlab.locks import VALID_SUCCESS
from ...ledger.rules.aggregate import Event, Fact
from ..common.document import counted
from .anchoring import Citation, ShownAnchors, citation_of
from .approvals import Approvals
from .models import RequirementOutcome, all_of, not_met, unknown
from .work import AS_SIGNED, NamedFigure, Work, criterion_judgement, within

_NEEDS_PLAN = "ask for an excerpt, or for a receipt made with --attachments"


@dataclass
class ShownCells:
    """What the events of a campaign's cells add up to."""

    signers: set[str] = field(default_factory=set[str])
    first_starts: dict[str, int] = field(default_factory=dict[str, int])
    """By target, the index of its first start."""
    citations: set[Citation] = field(default_factory=set[Citation])
    """Each different list of anchors that some start cites."""
    retried: set[str] = field(default_factory=set[str])
    completed: set[str] = field(default_factory=set[str])

    def add(self, event: Event[Fact]) -> None:
        """Take in one event of a cell."""
        self.signers.add(event.key)
        if isinstance(event.fact, CellStarted | TrialStarted):
            self.first_starts.setdefault(Start.of(event.fact).target, event.index)
            self.citations.add(citation_of(event))
            if event.fact.attempt > 1:
                self.retried.add(event.stream)
        elif isinstance(event.fact, CellCompleted | OutputGraded):
            self.completed.add(event.stream)


@dataclass(frozen=True)
class CampaignSources:
    """The parts of a receipt or an audit that concern one campaign."""

    state: Campaign
    events: list[Event[Fact]]
    """Those of its own stream, with the registration first."""
    cell_events: Callable[[], Iterable[Event[Fact]]]
    approvals: Approvals
    plan: AnyPlan | None
    anchors: ShownAnchors


class CampaignWork(Work):
    """A campaign as far as its signed events show it, without a replay."""

    is_replayed = False

    def __init__(self, campaign_id: str, status: str, sources: CampaignSources) -> None:
        super().__init__("campaign", campaign_id, status)
        self._sources = sources
        self._registration = sources.events[0]
        assert isinstance(self._registration.fact, CampaignRegistered)
        self._planned = self._registration.fact.cells
        facts = (each.fact for each in sources.events)
        self._close = next((each for each in facts if isinstance(each, CampaignClosed)), None)

    def approved(self) -> RequirementOutcome:
        sources, cells = self._sources, self._cells
        targets = [each.target for each in self._close.arms] if self._close else []
        targets += sources.plan.arms_by_target() if sources.plan else cells.first_starts
        judged = sources.approvals.judge(
            {target: cells.first_starts.get(target) for target in targets},
            cells.signers | {each.key for each in sources.events},
            is_whole=self.is_replayed or bool(cells.first_starts),
        )
        return self._of_every_cell(judged)

    def anchored_first(self) -> RequirementOutcome:
        if self._sources.state.imported:
            return not_met("it was imported after it ran")
        anchors, citations = self._sources.anchors, self._cells.citations
        return self._of_every_cell(anchors.judge(citations, self._registration.index, "start"))

    def criteria_met(self) -> RequirementOutcome:
        plan, close = self._sources.plan, self._close
        has_none = not plan.criteria if plan else self._registration.fact.SCHEMA == 1
        if has_none:
            return not_met("its plan has no criteria")
        if close is None:
            return self._unclosed()
        if not isinstance(close, CampaignClosedV2) or not close.criteria:
            return not_met("its close decides no criteria")
        if plan is None:
            stated = [
                RequirementOutcome(
                    each.outcome, f"criterion {n} is {each.outcome.replace('_', ' ')}"
                )
                for n, each in enumerate(close.criteria, 1)
            ]
        elif len(plan.criteria) == len(close.criteria):
            stated = list(map(criterion_judgement, plan.criteria, close.criteria))
        else:
            return not_met("its close does not decide the plan's criteria")
        return self._as_signed(all_of(stated))

    def max_missing(self, limit: float) -> RequirementOutcome:
        if self._close is not None:
            completed = self._close.cells.completed
        elif self._shows_every_cell or (self.is_replayed and self._is_abandoned):
            completed = len(self._cells.completed)
        else:
            return self._unclosed()
        missing = max(0, self._planned - completed)
        return self._as_signed(within(missing, self._planned, limit, "cells have no result"))

    def max_retried(self, limit: float) -> RequirementOutcome:
        if self._sources.state.imported:
            return unknown("it was imported, and its source does not show every attempt")
        retried = len(self._cells.retried)
        return self._of_every_cell(within(retried, self._planned, limit, "cells were tried again"))

    def figure(self, criterion: Criterion) -> RequirementOutcome:
        plan = self._sources.plan
        if self._close is None:
            return self._unclosed()
        if plan is None:
            return unknown(f"the receipt lacks the plan, which names the metrics; {_NEEDS_PLAN}")
        if problem := next(plan.criterion_problems(criterion), None):
            return unknown(problem)
        return self._as_signed(self._decide(criterion, plan, self._close))

    def named_figures(self) -> list[NamedFigure] | RequirementOutcome:
        """Return the figures that a claim can name, or else why none can be given."""
        plan = self._sources.plan
        if self._close is None:
            return self._unclosed()
        if plan is None and self._registration.fact.SCHEMA > 1:
            return unknown(f"the receipt lacks the plan, which names the metrics; {_NEEDS_PLAN}")
        return list(self._named_figures(self._close))

    def description(self) -> str:
        if self._close is None:
            return ""
        criteria = "it has no criteria"
        if isinstance(self._close, CampaignClosedV2):
            outcomes = [each.outcome for each in self._close.criteria]
            criteria = f"criteria met: {outcomes.count('met')} of {len(outcomes)}"
        return (
            f"the campaign {self.id} ({self.status}), {self._means_phrase(self._close)}; "
            f"{criteria}; {self._sources.approvals.phrase()}"
        )

    def _means_phrase(self, close: CampaignClosed) -> str:
        several = len({each.target for each in close.arms}) > 1
        means = ", ".join(
            f"{each.arm} {each.mean:.3f}" + (f" on {each.target}" if several else "")
            for each in close.arms
            if each.mean is not None
        )
        metric = primary_metric(self._sources.plan) if self._sources.plan else "score"
        done = f"{close.cells.completed:,} of {counted(close.cells.planned, 'cell')}"
        return f"with mean {metric} {means or 'unknown'} over {done}"

    def _decide(
        self, criterion: Criterion, plan: AnyPlan, close: CampaignClosed
    ) -> RequirementOutcome:
        """Decide a sound criterion from the close: one that it states, or a complete mean."""
        if isinstance(close, CampaignClosedV2):
            for sealed, stated in zip(plan.criteria, close.criteria, strict=False):
                if _held_value(sealed) == _held_value(criterion):
                    return _judged(criterion, stated.value)
        is_mean = (criterion.on, criterion.against) == ("estimate", None)
        if is_mean and criterion.metric == primary_metric(plan):
            means = [each.mean for each in close.arms if each.arm == criterion.system]
            has_one_model = isinstance(plan, SystemsPlan) or len(plan.manifest.model_slots) == 1
            if len(means) == 1 and has_one_model and close.cells.completed == self._planned:
                return _judged(criterion, means[0])
        return unknown(f"only its cells show whether {criterion.claim()}; ask for an excerpt")

    def _named_figures(self, close: CampaignClosed) -> Iterator[NamedFigure]:
        plan = self._sources.plan
        metric = primary_metric(plan) if plan else VALID_SUCCESS
        for each in close.arms:
            labels = [each.arm] if isinstance(plan, SystemsPlan) else [each.arm, each.target]
            yield NamedFigure(metric, labels, each.mean, is_share(plan, metric))

    @cached_property
    def _cells(self) -> ShownCells:
        tally = ShownCells()
        for event in self._sources.cell_events():
            tally.add(event)
        return tally

    @property
    def _is_abandoned(self) -> bool:
        return self._sources.state.status == "abandoned"

    @property
    def _shows_every_cell(self) -> bool:
        """Whether no attempt can be left out, or still to come."""
        if self.is_replayed:
            # Only a close counts the cells, so an excerpt of abandoned work could lack some.
            return self._close is not None
        return len(self._cells.completed) >= self._planned

    def _of_every_cell(self, judged: RequirementOutcome) -> RequirementOutcome:
        """Let what the shown cells meet count only if there are no others."""
        if judged.outcome != "met" or self._shows_every_cell:
            return self._as_signed(judged)
        if self.is_replayed:
            return self._unclosed()
        shown = f"{len(self._cells.completed):,} of {counted(self._planned, 'cell')}"
        return unknown(f"the receipt shows the results of {shown}; ask for an excerpt")

    def _unclosed(self) -> RequirementOutcome:
        if self.is_replayed:
            return unknown(f"the campaign is {self._sources.state.status}")
        return unknown("the receipt does not show the campaign's close")

    def _as_signed(self, judged: RequirementOutcome) -> RequirementOutcome:
        if self.is_replayed:
            return judged
        return judged.noting(AS_SIGNED)


def primary_metric(plan: AnyPlan) -> str:
    """Return the name of the metric whose means a close states."""
    if isinstance(plan, SystemsPlan):
        return plan.metrics[0].name
    return VALID_SUCCESS


def is_share(plan: AnyPlan | None, metric: str) -> bool:
    """Say whether a metric whose mean is reported lies from 0 to 1."""
    return not isinstance(plan, SystemsPlan) or plan.metrics_by_name[metric].value_range == (0, 1)


def _held_value(criterion: Criterion) -> Mapping[str, object]:
    """Return all that decides which number is held against the mark."""
    return criterion.plain() | {"at_least": criterion.at_least is None, "at_most": None}


def _judged(criterion: Criterion, value: float | None) -> RequirementOutcome:
    result = CriterionResult(value=value, outcome=criterion.outcome_of(value))
    return criterion_judgement(criterion, result)
