"""The tasks of a paired campaign. A round is one cell, and its columns are the arms."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from ...domain.campaign.cell_events import CheckpointBuilt, PairRecorded, PayloadsLocked
from ...domain.campaign.cell_state import Start
from ...domain.campaign.plan import CampaignPlan
from ...domain.formats.agentinputlab.cell import CellTerms
from ...domain.formats.agentinputlab.compact import Measurement
from ...domain.formats.agentinputlab.locks import (
    CONTRACT_PRESERVED,
    PRIVILEGED_LEAKAGE,
    VALID_SUCCESS,
)
from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Event, Fact
from ..common.pictures import State
from ..common.subjects import Subject
from .campaigns import CampaignTasks, RoundScores, given_fields
from .model import ByStream, TaskColumn, TaskPlace, TaskRound, TaskRow, TextSection
from .text import AttachedText, read_text

_USUAL = {CONTRACT_PRESERVED: 1, PRIVILEGED_LEAKAGE: 0}
"""These are shown only where they took something from the score."""


class PairedTasks(CampaignTasks):
    """Each arm beside the baseline, for every task, model and seed."""

    metric = VALID_SUCCESS

    def __init__(self, plan: CampaignPlan, subject: Subject, audited: Audited) -> None:
        self._plan, self._baseline = plan, plan.locks.baseline_arm_id
        arms = (arm for own in plan.arms_by_target().values() for arm in own)
        self.systems = list(dict.fromkeys([self._baseline, *arms]))
        inventories = plan.cells.inventories
        tasks = [(target, unit) for target, units in inventories.items() for unit in units]
        self._numbers = {task: number for number, task in enumerate(tasks)}
        self._rounds = list(product(plan.manifest.model_slots, plan.manifest.seeds))
        self._round_numbers = {each: number for number, each in enumerate(self._rounds)}
        self._effects = _measured_effects(plan, audited)
        super().__init__(subject, audited)
        self.rows = [
            self._row(number, unit, target if len(inventories) > 1 else "", {}, len(self._rounds))
            for number, (target, unit) in enumerate(tasks)
        ]

    def round_count(self, row: TaskRow) -> int:
        return len(self._rounds)

    def _place(self, start: Start) -> TaskPlace:
        task = self._numbers[start.target, start.unit]
        return TaskPlace(task, self._round_numbers[start.model_slot, start.seed])

    def _scores(self, streams: Sequence[str]) -> RoundScores:
        [stream] = streams
        scores = self._cells[stream].scores or {}
        if (effects := self._effects.get(stream)) is not None:
            return {arm: (score, effects[arm]) for arm, score in scores.items()}
        return {arm: (score, score - scores[self._baseline]) for arm, score in scores.items()}

    def _round(self, row: TaskRow, number: int, events: ByStream, with_text: bool) -> TaskRound:
        model, seed = self._rounds[number]
        label = f"Model {model}, seed {seed}"
        streams = self._streams_in(row, number)
        if not streams:
            return TaskRound(number, label, [TaskColumn("All arms", "missing")], [], [])
        own, start = events[streams[0]], self._cells[streams[0]].started
        terms = start and self._plan.terms_at(start.target, start.unit, model, seed)
        assert terms is not None
        cell = _PairedCell(terms, self._state(streams[0]), own, self.audited, with_text)
        failures = list(self._failures("", own, with_text))
        return TaskRound(number, label, list(cell.columns()), failures, own)


class _PairedCell:
    """Makes the columns of one cell from its events."""

    def __init__(
        self,
        terms: CellTerms,
        state: State,
        events: Sequence[Event[Fact]],
        audited: Audited,
        with_text: bool,
    ) -> None:
        self._terms, self._events = terms, events
        self._state: State = state
        self._audited, self._with_text = audited, with_text
        self._payloads = self._first(PayloadsLocked, "payloads")
        given = self._first(CheckpointBuilt, "state").section("Input", "state")
        self._asked = [TextSection(given.title, given_fields(given.value), given.lacking)]

    def columns(self) -> Iterator[TaskColumn]:
        """Yield the baseline, and then the arms: harms first, then gains, then ties.

        A baseline that did not repeat itself is shown again before the arm that it ran beside.
        """
        pairs = [(e, e.fact.pair) for e in self._events if isinstance(e.fact, PairRecorded)]
        if not pairs:
            yield TaskColumn("All arms", self._state, asked=self._asked)
        score = self._terms.valid_success
        changed = [(score(p.treatment.metrics) - score(p.baseline.metrics), e, p) for e, p in pairs]
        changed.sort(key=lambda each: (not each[0], each[0]))
        shown: Measurement | None = None
        for change, event, pair in changed:
            traces = read_text(self._audited, event.attachments.get("traces"), self._with_text)
            baseline = pair.baseline
            if not shown or (shown.trace_hash, shown.metrics) != (
                baseline.trace_hash,
                baseline.metrics,
            ):
                shown = baseline
                trace = traces.section("What it did", "baseline")
                yield self._column(self._terms.baseline_arm_id, baseline, trace, None, event)
            trace = traces.section("What it did", "treatment")
            yield self._column(pair.treatment_arm_id, pair.treatment, trace, change, event)

    def _column(
        self,
        arm: str,
        result: Measurement,
        trace: TextSection,
        change: float | None,
        event: Event[Fact],
    ) -> TaskColumn:
        score = self._terms.valid_success(result.metrics)
        unremarkable = {**_USUAL, self._terms.lock.outcome_contract.official_success_metric: score}
        others = {name: v for name, v in result.metrics.items() if unremarkable.get(name) != v}
        return TaskColumn(
            arm,
            self._state,
            {VALID_SUCCESS: score, **others},
            {name: amount for name, amount in vars(result.usage).items() if amount},
            is_baseline=change is None,
            change=change,
            asked=self._asked,
            text=[self._payloads.section("What it was given", arm), trace],
            event=event.index,
        )

    def _first(self, step: type[Fact], attachment: str) -> AttachedText:
        """Read what the first such step carried. A later attempt must repeat it."""
        names = (e.attachments.get(attachment) for e in self._events if isinstance(e.fact, step))
        return read_text(self._audited, next(filter(None, names), None), self._with_text)


def _measured_effects(
    plan: CampaignPlan, audited: Audited
) -> Mapping[str, Mapping[str, float | None]]:
    """Return each arm's effect by cell, where each pair has a baseline score of its own."""
    if plan.conditions.parity == "exact":
        return {}
    from ..campaign.summaries import cell_summaries

    return {
        cell.stream: {each.arm: each.effect for each in cell.observed}
        for cell in cell_summaries(audited, plan.campaign_id)
    }
