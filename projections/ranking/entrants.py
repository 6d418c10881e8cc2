"""What is ranked: one system's scores in one run, campaign or file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Literal

from ...domain.campaign.aggregates import any_plan_of, campaign_of
from ...domain.campaign.criteria import ValueRange
from ...domain.campaign.plan import CampaignPlan
from ...domain.campaign.systems_plan import SystemsPlan
from ...domain.campaign.task_content import task_digests
from ...domain.campaign.trial_cells import TARGET
from ...domain.common.canonical import digest
from ...domain.formats.agentinputlab.locks import VALID_SUCCESS
from ...domain.run.aggregate import PREFIX, RUN
from ...domain.run.contents import Contents
from ...domain.run.part import Part
from ...domain.run.values import Figure, Formula, PartPlan
from ...ledger.audit.audited import Audited
from ..campaign.outline import CompletedCell, completed_cells, groups_by_target
from ..common.retracted import Retracted
from ..report.listing import SubjectSummary
from ..run.comparison import ComparedScores, task_means
from ..run.outline import system_of

_NOT_RANKED = ("retracted", "superseded", "abandoned", "open")
_SAYS_NOTHING = ("score", "mean")


@dataclass(frozen=True)
class Entrant:
    """One system's scores on some tasks, and where they come from."""

    system: str
    source: str
    kind: Literal["run", "campaign", "file"]
    scores: ComparedScores
    metric: str
    scope: tuple[str, ...] = ()
    """What sets these scores apart from others on the same tasks, such as a scorer's name."""
    attempt: str | None = None
    """Shared by the versions of one run, which are one try."""
    date: str | None = None
    unranked: str | None = None
    retracted: Set[str] = frozenset()
    """The tasks that have a retracted result."""
    groups: Mapping[str, str] = field(default_factory=dict[str, str])
    """The group of each task, if some tasks are not independent."""
    value_range: ValueRange | None = None
    better: Literal["higher", "lower"] = "higher"
    other_tries: int = 0
    """How many other attempts the audit knows of. Some may not be among the entrants."""


def file_entrant(scores: ComparedScores, system: str) -> Entrant:
    """Return one figure of a file of results. ``system`` is the one that it states, if any."""
    figure = scores.figure
    system = system_of(figure, system)
    scope = [each for each in figure.labels.values() if each not in (system, *_SAYS_NOTHING)]
    metric = figure.name + (f" ({', '.join(scope)})" if scope else "")
    return Entrant(system or scores.name, scores.name, "file", scores, metric, tuple(scope))


def run_entrant(
    summary: SubjectSummary, parts: Sequence[Part], figure: Figure, audited: Audited
) -> Entrant:
    """Return one figure of a run that passed the audit."""
    run = audited.context.state(RUN, PREFIX + summary.id)
    opened = run.opened
    assert opened is not None
    content = run.closed.file.content if run.closed and run.closed.file else None
    retracted = Retracted.of(audited, *summary.streams)
    scores = ComparedScores(summary.id, parts, figure, opened.conditions, content, retracted)
    return replace(
        file_entrant(scores, opened.system),
        system=system_of(figure, opened.system) or summary.study or summary.id,
        kind="run",
        attempt=opened.lineage,
        date=summary.date,
        unranked=_why_unranked(summary),
        retracted={task for task, gone in scores.named() if gone} if retracted.events else set(),
        other_tries=sum(each.count for each in summary.cautions if each.rule == "tasks.related"),
    )


def run_entrants(summary: SubjectSummary, contents: Contents, audited: Audited) -> list[Entrant]:
    """Return the first mean over tasks of each part of a run, such as each system of a table."""
    first: dict[str, Figure] = {}
    for figure in task_means([each.figure for each in contents.measures]):
        first.setdefault(str(figure.formula.pools), figure)
    return [run_entrant(summary, contents.parts, each, audited) for each in first.values()]


def campaign_entrants(
    summary: SubjectSummary, audited: Audited, metric: str | None = None
) -> list[Entrant]:
    """Return each system or arm of a campaign that passed the audit.

    ``metric`` is the primary one by default. A campaign that lacks it has no entrants.
    """
    plan = any_plan_of(audited.context, summary.id)
    campaign = _CampaignScores(summary, audited)
    if isinstance(plan, SystemsPlan):
        return list(_systems(plan, campaign, metric or plan.metrics[0].name))
    if metric in (None, VALID_SUCCESS):
        return list(_arms(plan, campaign))
    return []


def _why_unranked(summary: SubjectSummary) -> str | None:
    return summary.status if summary.status in _NOT_RANKED else None


class _CampaignScores:
    """Puts a campaign's cells into the form of a run, so that one rule compares both."""

    def __init__(self, summary: SubjectSummary, audited: Audited) -> None:
        self.summary, self.audited = summary, audited
        self.cells = completed_cells(summary.id, audited)
        self._retracted = Retracted.of(audited, *summary.streams)
        registration = campaign_of(audited.context, summary.id).registration
        self._digests = task_digests(audited.context, registration) or {}

    def part(
        self, cells: Sequence[CompletedCell], tasks: Sequence[str], trials: int, score: str
    ) -> Part:
        """Return the values that some cells have under the name ``score``, as ``"value"``."""
        part = Part(PartPlan(tasks=len(tasks), trials=trials))
        part.listed.update(dict.fromkeys(tasks))
        for cell in cells:
            start = cell.start
            content = self._digests.get(start.target, {}).get(start.unit)
            part.add(
                start.unit, str(start.seed), {"value": cell.scores.get(score)}, content=content
            )
        return part

    def scores(self, part: Part, conditions: Mapping[str, str]) -> ComparedScores:
        """Return a part as compared scores. The code that ran is among their conditions."""
        summary = self.summary
        shared = {"harness": summary.harness or "", "code": summary.harness_version or "unknown"}
        figure = Figure(name="mean", formula=Formula(score="value"))
        return ComparedScores(
            summary.id, [part], figure, {**shared, **conditions}, None, Retracted(())
        )

    def retracted_among(self, cells: Sequence[CompletedCell]) -> set[str]:
        """Return the tasks that have a retracted cell among these."""
        if not self._retracted.events:
            return set()
        has_cell = self._retracted.has_cell
        return {c.start.unit for c in cells if has_cell(c.stream, c.start.target, c.start.unit)}


def _systems(plan: SystemsPlan, campaign: _CampaignScores, metric: str) -> Iterator[Entrant]:
    terms, summary = plan.metrics_by_name.get(metric), campaign.summary
    if terms is None:
        return
    by_system: defaultdict[str, list[CompletedCell]] = defaultdict(list)
    for cell in campaign.cells:
        by_system[cell.start.model_slot].append(cell)
    conditions = {"parameters": digest([plan.evaluation.parameters, plan.evaluation.command])[:12]}
    if plan.tasks_sha256:
        # Unlike the digests of single tasks, this one is never erased.
        conditions["content of the tasks"] = plan.tasks_sha256[:12]
    groups = {task.id: str(task.group) for task in plan.tasks}
    for system in plan.systems:
        cells = by_system[system.name]
        part = campaign.part(cells, plan.cells.inventories[TARGET], plan.trials, metric)
        yield Entrant(
            system.name,
            summary.id,
            "campaign",
            campaign.scores(part, conditions),
            metric,
            scope=() if metric in _SAYS_NOTHING else (metric,),
            date=summary.date,
            unranked=_why_unranked(summary),
            retracted=campaign.retracted_among(cells),
            groups=groups,
            value_range=terms.value_range,
            better=terms.better,
        )


def _arms(plan: CampaignPlan, campaign: _CampaignScores) -> Iterator[Entrant]:
    summary, manifest = campaign.summary, plan.manifest
    groups = groups_by_target(summary.id, campaign.cells, campaign.audited)
    parameters = digest(manifest.metadata.get("arena_parameters"))[:12]
    for target, arms in plan.arms_by_target().items():
        for slot in manifest.model_slots:
            place = (target, slot)
            cells = [c for c in campaign.cells if (c.start.target, c.start.model_slot) == place]
            tasks = plan.cells.inventories[target]
            for arm in arms:
                part = campaign.part(cells, tasks, len(manifest.seeds), arm)
                yield Entrant(
                    arm,
                    summary.id,
                    "campaign",
                    campaign.scores(part, {"parameters": parameters, "model": slot}),
                    VALID_SUCCESS,
                    scope=(VALID_SUCCESS, target),
                    date=summary.date,
                    unranked=_why_unranked(summary),
                    retracted=campaign.retracted_among(cells),
                    groups=groups.get(target, {}),
                    value_range=(0, 1),
                )
