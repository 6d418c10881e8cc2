"""An exploration's report: its rounds, its budgets, every attempt, and the memory's lineage."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from ...domain.exploration.aggregate import EXPLORATION, case_of, load_exploration
from ...domain.exploration.events import short
from ...domain.exploration.state import PREFIX, ImportedExploration, LiveExploration
from ...domain.exploration.view import ExplorationView
from ...domain.formats.chainlesschain.case import Case
from ...domain.formats.chainlesschain.digests import Json
from ...domain.formats.chainlesschain.journal import ExplorationJournal
from ...domain.formats.chainlesschain.plan import RoleManifest
from ...domain.formats.chainlesschain.values import ROLES, Metrics
from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError
from ...ledger.format.names import StreamName
from ..common.document import Block, Fields, Heading, Table, Text, counted
from ..common.links import SourceEvents, all_linked, events_of_streams, linked
from ..common.subjects import Figures, Outline, ReportType, Subject, SystemScore
from ..common.synthetic import EXAMPLE_CODE
from .attempts import Attempt, attempt_of, case_attempts, last_evaluation
from .finding import finding_of, headline_of
from .pictures import EventsOfStep, attempt_table, budget_row, lineage_graph, score_plot, step_grid


def progress(
    journal: ExplorationJournal,
    attempts: Sequence[Attempt],
    spent: Metrics,
    stop: str | None,
    events_of: EventsOfStep,
    *,
    synthetic: bool,
) -> Figures:
    """Return what live and imported explorations both show."""
    plan, lineage = journal.plan, list(_lineage(journal))
    rounds = [each for each in attempts if each.task]
    names = ("tokens", "tool_calls", "wall_clock_ms", "rounds")
    used, limits = (*spent.amounts, len(rounds)), (*plan.limits.amounts, plan.max_rounds)
    budgets = list(zip(names, used, limits, strict=True))
    frozen = journal.frozen["finalMemoryDigest"] if journal.frozen else None
    data = {
        "stage": journal.stage,
        "stop": stop,
        "frozen_memory": frozen,
        "budgets": {name: {"used": amount, "limit": limit} for name, amount, limit in budgets},
        "attempts": [asdict(each) for each in attempts],
        "lineage": lineage,
    }
    facts = [
        ("Stage", journal.stage),
        ("Stop", stop or "none"),
        ("Frozen memory", frozen or "none"),
    ]
    blocks: list[Block] = [Fields(facts), *score_plot(attempts, events_of), Heading("Budgets")]
    spending = [budget_row(*row) for row in budgets]
    rows = [[name, *all_linked(cells, events_of(None))] for name, *cells in spending]
    blocks.append(Table(("Budget", "Used", "Limit", "Left"), rows))
    for branch in (*plan.broad_branch_ids, None):
        if line := [each for each in rounds if each.branch == branch]:
            blocks += [
                Heading(f"Branch {branch}" if branch else "Deep rounds"),
                attempt_table(line, events_of),
            ]
    if others := [each for each in attempts if not each.task]:
        blocks += [Heading("Merges and evaluations"), attempt_table(others, events_of)]
    if problems := [Text(f"{a.step}, {problem}") for a in attempts for problem in a.problems]:
        blocks += [Heading("What went wrong"), *problems]
    links = [
        (link["step"], ", ".join(map(short, link["from"])), short(link["memory"]))
        for link in lineage
    ]
    outcomes = Counter(each.outcome for each in attempts)
    tally = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()) or "none"
    return Figures(
        data,
        blocks,
        [Fields([("Steps", linked(tally, events_of(None)))]), *step_grid(attempts, events_of)],
        [
            lineage_graph(lineage, events_of),
            Heading("Lineage"),
            Table(("Step", "From", "Memory"), links),
        ],
        headline_of(attempts),
        {"attempts": lambda: map(asdict, attempts)},
        finding=finding_of(attempts, is_frozen=frozen is not None, synthetic=synthetic),
        synthetic=synthetic,
    )


def _is_example(manifest: RoleManifest) -> bool:
    """Say whether the bundled example did the evaluating, whose tasks are synthetic."""
    return manifest.authorities["evaluator"].handler_artifact_digest in EXAMPLE_CODE


def _events_by_step(subject: Subject, audited: Audited) -> EventsOfStep:
    """Return a function that finds the events of a step.

    An import has one event for all its steps, so whatever names no step leads to all events.
    """
    everything = events_of_streams(audited, subject.id, subject.streams)
    indexes: defaultdict[str, list[int]] = defaultdict(list)
    for event in audited.events_at(everything.indexes):
        # The host names the step in its fact, and a role in its stream.
        in_stream = StreamName.of(*event.stream.segments[2:]) or event.stream
        indexes[getattr(event.fact, "step", in_stream)].append(event.index)
    steps = {step: SourceEvents(f"Step {step}", own) for step, own in indexes.items()}
    return lambda step: steps.get(step or "", everything)


def live_progress(view: ExplorationView, events_of: EventsOfStep) -> Figures:
    """Compute the figures of an exploration that was recorded as it ran."""
    live = view.live
    attempts = [attempt_of(view, step) for step in live.steps.values()]
    spent = sum(map(view.used, live.steps.values()), Metrics.of())
    synthetic = _is_example(view.manifest)
    return progress(live.journal, attempts, spent, live.stop, events_of, synthetic=synthetic)


def case_progress(case: Case, events_of: EventsOfStep) -> Figures:
    """Compute the figures of an exploration from its case file."""
    journal, attempts = case.journal, list(case_attempts(case))
    synthetic = _is_example(case.manifest)
    return progress(journal, attempts, case.spent, journal.stop, events_of, synthetic=synthetic)


def _lineage(journal: ExplorationJournal) -> Iterator[Json]:
    """Yield each step that made a memory which counts, with the memories that it came from."""

    def link(step: str, sources: list[str], memory: str) -> Json:
        return {"step": step, "from": sources, "memory": memory}

    def accepted(branch: str | None) -> Iterator[Json]:
        for each in journal.line(branch):
            if each.disposition == "accept":
                yield link(each.round.round_id, [each.round.input_memory_digest], each.memory)

    yield link("(initial)", [], journal.plan.initial_memory_digest)
    for branch in journal.plan.broad_branch_ids:
        yield from accepted(branch)
    if merge := journal.merge:
        heads = [head["memoryDigest"] for head in merge["branchCheckpoints"]]
        yield link(merge["mergeId"], heads, merge["outputMemoryDigest"])
    yield from accepted(None)
    if frozen := journal.frozen:
        yield link("(frozen)", [frozen["finalMemoryDigest"]], frozen["finalMemoryDigest"])


def _subjects(audited: Audited) -> Iterator[Subject]:
    for stream in filter(EXPLORATION.owns, audited.replay.streams_under(PREFIX)):
        state = audited.replay.stream(stream).state(EXPLORATION)
        if state is not None:
            status = state.status if isinstance(state, LiveExploration) else "imported"
            yield Subject(StreamName(stream).subject, KIND.name, status, [stream, f"{stream}/"])


def case_for(subject: Subject, audited: Audited) -> Case:
    """Return an exploration as upstream's format holds it."""
    stream = PREFIX + subject.id
    state = audited.context.state(EXPLORATION, stream)
    case = case_of(state.event, audited.context) if isinstance(state, ImportedExploration) else None
    if isinstance(case, Case):
        return case
    if view := load_exploration(audited.context, stream):
        return view.case()
    raise EvidenceError(f"{subject.id} is not a sound exploration; see: evalledger audit")


def _figures(subject: Subject, audited: Audited) -> Figures:
    view = load_exploration(audited.context, PREFIX + subject.id)
    if view is None:
        shown = case_progress(case_for(subject, audited), _events_by_step(subject, audited))
        caveat = Text(
            "Imported from a case file, which leaves out failed merges, evaluations that did not "
            "accept, and whatever they spent. Nothing shows who held its four keys."
        )
        return replace(shown, data={**shown.data, "imported": True}, blocks=[caveat, *shown.blocks])
    shown = live_progress(view, _events_by_step(subject, audited))
    grants = [audited.keys.grants[view.keys[role].id] for role in ROLES]
    roles = [(grant.role, grant.key.id, grant.holder or "") for grant in grants]
    holders = len({grant.holder for grant in grants})
    independence = f"By the admin's word, the four keys have {counted(holders, 'holder')}."
    if holders < len(ROLES):
        independence += " Roles with one holder are no check on each other."
    data = {
        **shown.data,
        "imported": False,
        "roles": [{"role": role, "key": key, "holder": holder} for role, key, holder in roles],
    }
    provenance = [*shown.provenance, Text(independence)]
    return replace(shown, data=data, provenance=provenance)


def _outline(subject: Subject, audited: Audited) -> Outline:
    if view := load_exploration(audited.context, PREFIX + subject.id):
        attempts = [attempt_of(view, step) for step in view.live.steps.values()]
        recorded, plan = view.live.opened.time, view.live.journal.plan
        manifest = view.manifest
    else:
        case = case_for(subject, audited)
        state = audited.context.state(EXPLORATION, PREFIX + subject.id)
        assert isinstance(state, ImportedExploration)
        attempts, recorded, plan = list(case_attempts(case)), state.event.time, case.journal.plan
        manifest = case.manifest
    score = last_evaluation(attempts)
    return Outline(
        headline_of(attempts),
        recorded=recorded,
        study=plan.plan_id,
        tasks=len({each.task for each in attempts if each.task}),
        synthetic=_is_example(manifest),
        scores=[] if score is None else [SystemScore("", "last evaluation", score / 10_000)],
    )


KIND = ReportType("exploration", _subjects, _figures, _outline)
