"""A campaign whose rules were replayed, so that any figure can be computed from its cells."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

from ...domain.campaign.aggregates import campaign_of, cells_of
from ...domain.campaign.campaign_events import CampaignClosed, campaign_stream
from ...domain.campaign.cell_events import CellStarted, PairRecorded, cells_prefix
from ...domain.campaign.cell_state import Cell
from ...domain.campaign.criteria import Criterion
from ...domain.campaign.criteria_evidence import arm_values_of, evidence_for
from ...domain.campaign.plan import AnyPlan, CampaignPlan, read_any_plan
from ...domain.campaign.task_content import task_copies
from ...domain.formats.agentinputlab.compact import PairRecord
from ...domain.formats.agentinputlab.locks import VALID_SUCCESS
from ...ledger.audit.anchors import recorded_anchors
from ...ledger.audit.audited import Audited
from ..campaign.report import CAMPAIGN
from ..common.pass_fail import decide_with_fails, may_be_a_share
from ..common.subjects import Subject
from .anchoring import ShownAnchors
from .approvals import Approvals
from .campaigns import CampaignSources, CampaignWork, is_share, primary_metric
from .models import RequirementOutcome
from .work import NamedFigure, criterion_judgement


class ReplayedCampaign(CampaignWork):
    """A campaign of an audited ledger or excerpt."""

    is_replayed = True

    def __init__(self, subject: Subject, audited: Audited) -> None:
        """Read the campaign's plan and gates. Errors are those of ``Context.read``."""
        state = campaign_of(audited.context, subject.id)
        self._subject, self._audited = subject, audited
        self._plan = read_any_plan(audited.context, state.plan)
        events = list(audited.events(campaign_stream(subject.id), "gate/"))
        sources = CampaignSources(
            state=state,
            events=[each for each in events if each.stream.kind == "campaign"],
            cell_events=lambda: audited.events(cells_prefix(subject.id)),
            approvals=Approvals(events, state.plan, audited.keys),
            plan=self._plan,
            anchors=ShownAnchors(audited.anchors, recorded_anchors(audited)),
        )
        super().__init__(subject.id, subject.status, sources)
        self._paired_cells: dict[str, list[Cell]] = {}

    def _decide(
        self, criterion: Criterion, plan: AnyPlan, close: CampaignClosed
    ) -> RequirementOutcome:
        cells = list(cells_of(self._audited.context, self.id).values())
        if isinstance(plan, CampaignPlan):
            # A paired plan records copies and values only for criteria of its own.
            copies = plan.copies or task_copies(self._audited.context, self._registration)
            plan = plan.model_copy(update={"criteria": [criterion], "copies": copies})
            if criterion.metric not in self._paired_cells:
                self._paired_cells[criterion.metric] = list(self._cells_with_values(plan))
            cells = self._paired_cells[criterion.metric]
        evidence = evidence_for(criterion, plan, cells)
        may_be_share = may_be_a_share(plan, criterion.metric)
        result = decide_with_fails(criterion, evidence, may_be_share=may_be_share)
        return criterion_judgement(criterion, result)

    def _cells_with_values(self, plan: CampaignPlan) -> Iterator[Cell]:
        """Yield the completed cells, with the values that they would have stated under ``plan``."""
        states = cells_of(self._audited.context, self.id)
        pairs: defaultdict[str, dict[str, PairRecord]] = defaultdict(dict)
        for event in self._sources.cell_events():
            cell = states[event.stream]
            start = cell.started
            if start is None or cell.scores is None:
                continue
            if isinstance(event.fact, CellStarted):
                pairs[event.stream] = {}
            elif isinstance(event.fact, PairRecorded):
                pairs[event.stream][event.fact.pair.treatment_arm_id] = event.fact.pair
            elif event.id == self._audited.replay.head(event.stream):
                terms = plan.terms_at(start.target, start.unit, start.model_slot, start.seed)
                if terms is not None:
                    yield cell._replace(values=arm_values_of(plan, terms, pairs.pop(event.stream)))

    def _named_figures(self, close: CampaignClosed) -> Iterator[NamedFigure]:
        """Yield the means and effects of the report, so that a claim is held to just those."""
        data = CAMPAIGN.figures(self._subject, self._audited).data
        is_paired = isinstance(self._plan, CampaignPlan)
        for row in map(dict[str, Any], cast("list[Any]", data["arms" if is_paired else "systems"])):
            metric = row.get("metric", VALID_SUCCESS)
            labels = [row["arm"], row["target"]] if is_paired else [row["system"]]
            share = is_share(self._plan, metric)
            yield NamedFigure(metric, labels, row["mean"], share)
            if metric == primary_metric(self._plan) and row.get("effect") is not None:
                yield NamedFigure("effect", labels, row["effect"], share)
