"""What a run's records show of each requirement. A record of one trial stands for a cell."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...domain.campaign.criteria import (
    Criterion,
    CriterionEvidence,
    Observation,
)
from ...domain.formats.agentinputlab.plan import MAX_CELLS
from ...domain.run.aggregate import RUN, Run
from ...domain.run.assessment import abbreviate_list
from ...domain.run.cautions import UNPLANNED
from ...domain.run.contents import Contents
from ...domain.run.events import ResultsRecorded, RunListed, RunPlanned, RunRetried
from ...domain.run.metrics import means, measure_all
from ...domain.run.part import Part
from ...domain.run.printed import print_like
from ...ledger.rules.aggregate import Event, Fact
from ..cautions.runs import run_name
from ..common.document import counted
from ..common.importer_choices import choice_clauses
from ..common.pass_fail import decide_with_fails
from .anchoring import ShownAnchors, citation_of
from .models import RequirementOutcome, not_met, unknown
from .work import Work, criterion_judgement, within


class RunWork(Work):
    """A run, from the events of its stream."""

    def __init__(
        self,
        run_id: str,
        status: str,
        events: Sequence[Event[Fact]],
        anchors: ShownAnchors,
        limit: str = "",
    ) -> None:
        """``limit`` is said beside whatever is met, such as that nothing was replayed."""
        super().__init__("run", run_id, status)
        self._run = Run()
        for event in events:
            self._run = RUN.evolve(self._run, event)
        self.contents = Contents.of(each.fact for each in events)
        # No rule was applied to a receipt, whose figures could be of parts that it lacks.
        self.contents.measures = [
            each
            for each in self.contents.measures
            if max(each.figure.formula.parts) < len(self.contents.parts)
        ]
        self.system = self._run.opened.system if self._run.opened else ""
        self._choices = choice_clauses(self._run.opened.settings if self._run.opened else {})
        self.is_closed = self._run.closed is not None
        self._is_live = self._run.opened is not None and self._run.opened.mode == "live"
        self._planned = sum(part.planned or 0 for part in self.contents.parts)
        self._events, self._anchors, self._limit = events, anchors, limit

    def anchored_first(self) -> RequirementOutcome:
        if not self._is_live:
            return not_met("it was imported after it ran")
        plan = (e.index for e in self._events if isinstance(e.fact, RunPlanned | RunListed))
        records = (e for e in self._events if isinstance(e.fact, ResultsRecorded | RunRetried))
        judged = self._anchors.judge(set(map(citation_of, records)), max(plan, default=0), "record")
        if judged.outcome == "met" and not self.is_closed:
            return unknown("no close of the run is shown")
        return judged.noting(self._limit)

    def max_missing(self, limit: float) -> RequirementOutcome:
        if doubt := self._doubt():
            return doubt
        scored = sum(map(_scored, self.contents.parts))
        missing = max(0, self._planned - scored)
        what = "records are absent, failed or lack a score"
        return within(missing, self._planned, limit, what).noting(self._limit)

    def max_retried(self, limit: float) -> RequirementOutcome:
        if doubt := self._doubt():
            return doubt
        retried = len({(each.part, each.task, each.trial) for each in self.contents.retried})
        judged = within(retried, self._planned, limit, "records were tried again")
        if judged.outcome == "met" and not self._is_live:
            return unknown("it was imported, and its source does not show every attempt")
        return judged.noting(self._limit)

    def figure(self, criterion: Criterion) -> RequirementOutcome:
        if doubt := self._doubt():
            return doubt
        if criterion.against is not None or criterion.model is not None:
            return unknown("against and model are for campaigns; for runs: evalledger compare")
        found = self._mean_named(criterion)
        if isinstance(found, RequirementOutcome):
            return found
        score, parts = found
        if sum((part.planned or 0) - len(part) for part in parts) > MAX_CELLS:
            return unknown(f"more than {MAX_CELLS:,} of its planned records are absent")
        observations = [each for part in parts for each in _observations(part, score)]
        values = [each.value for each in observations if each.value is not None]
        # A run declares no range. Scores from 0 to 1 get the interval that its report gives, but
        # only passes and fails say what a missing score could have been.
        are_shares = len(values) == len(observations) and all(0 <= each <= 1 for each in values)
        value_range = (0.0, 1.0) if are_shares or set(values) <= {0, 1} else None
        result = decide_with_fails(criterion, CriterionEvidence(observations, value_range))
        judged = criterion_judgement(criterion, result)
        return replace(judged, reason=judged.reason + self._choices).noting(self._limit)

    def description(self) -> str:
        parts = self.contents.parts
        named = f"the run {self.id} ({self.status})"
        if not self.is_closed:
            return ""
        figures = abbreviate_list(
            (
                f"{each.figure.title} {print_like(float(each.outcome.recomputed))}"
                for each in self.contents.measures or measure_all(means(parts), parts)
                if each.outcome.recomputed is not None
            ),
            3,
        )
        system = f" of {self.system}" if self.system else ""
        if self._run.opened and self._run.opened.supersedes:
            system += f", which replaces {self._run.opened.supersedes}"
        return (
            f"{named}{system}, with {figures or 'no figure'} over "
            f"{counted(sum(map(len, parts)), 'record')}{self._choices}; "
            "a run has no criteria and no approval"
        )

    def _doubt(self) -> RequirementOutcome | None:
        """Say why its records cannot be held against its plan, if they cannot."""
        if self._run.closed is None:
            return unknown("no close of the run is shown")
        has_no_count = any(len(part) and part.planned is None for part in self.contents.parts)
        if has_no_count or any(each.rule is UNPLANNED for each in self._run.cautions):
            return unknown("it states no plan, so tasks may be left out; import it with --tasks")
        return None

    def _mean_named(self, criterion: Criterion) -> tuple[str, list[Part]] | RequirementOutcome:
        """Return the score and the parts whose plain mean a criterion names."""
        parts = self.contents.parts
        system = self.system or run_name(self.id)
        names = [name for name in (system, *(part.plan.name for part in parts)) if name]
        if criterion.system not in names:
            known = abbreviate_list(names)
            return unknown(f"the run has no system {criterion.system!r}; it has: {known}")
        if criterion.system != system:
            parts = [part for part in parts if part.plan.name == criterion.system]
        parts = [part for part in parts if criterion.split in (None, part.plan.name)]
        if len(parts) != 1:
            known = abbreviate_list(part.plan.name for part in self.contents.parts)
            return unknown(f"say which part of the run it is about, with split = one of: {known}")
        if criterion.metric in parts[0].score_names:
            return criterion.metric, parts
        scores: set[str] = set()
        for figure in (each.figure for each in self.contents.measures):
            formula = figure.formula
            is_mean = formula.statistic == "mean" and formula.reducer in ("mean", "each")
            is_plain = is_mean and formula.method is None and figure.unknown is None
            if figure.name == criterion.metric and is_plain:
                scores.add(formula.score)
        if len(scores) != 1:
            known = abbreviate_list(parts[0].score_names, 8)
            return unknown(f"{criterion.metric!r} is not the mean of one score; name one: {known}")
        return scores.pop(), parts


def _scored(part: Part) -> int:
    """Count the records that have every score and no error."""
    names = part.score_names
    rows = (row for row in range(len(part)) if names and row not in part.errors)
    return sum(all(part.score(name, row) is not None for name in names) for row in rows)


def _observations(part: Part, score: str) -> Iterator[Observation]:
    """Yield one observation for each planned trial, grouped by task."""
    trials = part.plan.trials
    for task, value in zip(part.tasks, part.column(score), strict=True):
        yield Observation(task, value)
    for task in part.tried:
        yield from [Observation(task, None)] * (trials - part.tries(task))
    for absent in range((part.plan.tasks or 0) - len(part.tried)):
        yield from [Observation(absent, None)] * trials
