"""What the cautions need to know of a campaign, whatever its design."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from ...domain.campaign.aggregates import CAMPAIGNS, cells_of, id_in
from ...domain.campaign.plan import CampaignPlan, read_plan
from ...domain.campaign.task_content import ByTask, task_copies, task_digests
from ...domain.common.canonical import digest
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.rules.aggregate import Context, Event, Fact, Undecidable

Mark = tuple[str, ...]
"""Something by which work is known, such as ``("study", its id)``."""


class ScoredCell(NamedTuple):
    """A cell that has a result."""

    stream: str
    target: str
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
    imported: bool
    started: int
    """How many of its cells were started."""
    marks: Set[Mark]
    """Its study and arenas."""
    tasks: Mapping[str, Sequence[str]]
    """The planned task ids, by target."""
    groups: ByTask
    """Each task's group, where the plan gives it."""
    digests: ByTask | None
    copies: ByTask
    baseline: str
    score_range: tuple[float, float] | None
    cells: Callable[[], Iterator[ScoredCell]]

    @property
    def id(self) -> str:
        """The id that ``report`` takes."""
        return id_in(self.stream)

    @property
    def contents(self) -> set[str]:
        """The digests of its tasks' content, as far as they are known."""
        return {each for own in (self.digests or {}).values() for each in own.values()}


def campaign_views(audited: Audited) -> list[CampaignView]:
    """Return every campaign whose plan can be read. The audit reports those that cannot."""
    views: list[CampaignView] = []
    for stream in audited.replay.streams_under("campaign/"):
        registration = audited.replay.stream(stream).state(CAMPAIGNS).registration
        if registration is not None:
            try:
                views.append(_paired_view(audited.context, registration))
            except (InputError, Undecidable):
                continue
    return views


def marks_of(plan: CampaignPlan) -> set[Mark]:
    """Return a plan's study, and each arena's name and code. The last item says how it is used.

    An arena's other splits are other work: a test set is meant to follow a training set.
    """
    marks: set[Mark] = {("study", plan.manifest.study_id)}
    for target in plan.manifest.benchmarks:
        marks.add(("arena", target.benchmark_id, target.split))
        if plan.sources:
            use = digest([plan.manifest.metadata.get("arena_parameters"), target.split])
            marks.add(("code", *sorted(plan.sources.values()), use))
    return marks


def _paired_view(context: Context, registration: Event[Fact]) -> CampaignView:
    plan = read_plan(context, registration.attachments.get("plan"))
    states = cells_of(context, id_in(registration.stream))

    def cells() -> Iterator[ScoredCell]:
        for stream, cell in states.items():
            if cell.started and cell.scores is not None:
                target, task = cell.started.target, cell.started.unit
                yield ScoredCell(
                    stream, target, task, cell.group or task, cell.scores, cell.attempts
                )

    return CampaignView(
        stream=registration.stream,
        registration=registration,
        imported=plan.imported,
        started=len(states),
        marks=marks_of(plan),
        tasks=plan.cells.inventories,
        groups=plan.groups,
        digests=task_digests(context, registration),
        copies=task_copies(context, registration),
        baseline=plan.locks.baseline_arm_id,
        score_range=(0, 1),
        cells=cells,
    )
