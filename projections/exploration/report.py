"""An exploration's report: its rounds, its budgets, every attempt, and the memory's lineage."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from ...domain.exploration.aggregate import EXPLORATION, case_of, load_exploration
from ...domain.exploration.events import (
    MergeCompleted,
    RoundCompleted,
    RoundExecuted,
    RoundStarted,
    StepAbandoned,
    short,
)
from ...domain.exploration.outcomes import reason_behind
from ...domain.exploration.state import (
    PREFIX,
    ExplorationStep,
    ImportedExploration,
    LiveExploration,
)
from ...domain.exploration.view import ExplorationView
from ...domain.formats.chainlesschain.case import Case
from ...domain.formats.chainlesschain.digests import Json
from ...domain.formats.chainlesschain.journal import ExplorationJournal, Round
from ...domain.formats.chainlesschain.plan import RoleManifest
from ...domain.formats.chainlesschain.receipts import (
    EvaluationPayload,
    ExecutionPayload,
    GradePayload,
    MergePayload,
    ReceiptPayload,
)
from ...domain.formats.chainlesschain.settlement import Bill
from ...domain.formats.chainlesschain.values import ROLES, Metrics
from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError
from ...ledger.format.names import StreamName
from ..common.document import Block, Fields, Heading, Table, Text, counted
from ..common.links import SourceEvents, all_linked, events_of_streams, linked
from ..common.pictures import Graph, Grid, Node, Plot, Point, Series, Square, State
from ..common.plain_words import Scale, task_count
from ..common.subjects import Figures, Outline, ReportType, Subject, SystemScore
from ..common.synthetic import EXAMPLE_CODE

EventsOfStep = Callable[[str | None], SourceEvents | None]
"""Returns the events of a step, or of the whole exploration."""

_STATES: dict[str, State] = {
    "accept": "completed",
    "merged": "completed",
    "failed": "errored",
    "abandoned": "aborted",
    "running": "running",
}


@dataclass(frozen=True)
class Attempt:
    """One round, merge or evaluation, whatever came of it."""

    step: str
    """The step's name."""
    kind: str
    """``broad``, ``deep``, ``merge`` or ``evaluation``."""
    branch: str | None
    """The branch of a broad round."""
    task: str | None
    """The task of a round."""
    outcome: str
    """``accept``, ``reject``, ``unsafe``, ``rejected-budget``, ``merged``, ``failed``,
    ``abandoned`` or ``running``."""
    score: int | None
    """In basis points."""
    memory: str | None
    """The digest of the memory that it gave or judged."""
    tokens: int
    """The tokens that it used."""
    tool_calls: int
    """The tool calls that it made."""
    wall_clock_ms: int
    """The time that it took."""
    cost_usd: float | None
    """Its estimated cost, if it was billed."""
    problems: list[str]
    """Each handler that did not complete, and why."""


def attempt_of(view: ExplorationView, step: ExplorationStep) -> Attempt:
    """Summarise one step of a live exploration."""
    facts_by_role = {role: fact for role in step.roles if (fact := view.role_fact(step, role))}
    payloads = [fact.payload for fact in facts_by_role.values()]
    problems = [
        f"{role}: {fact.reason}" + (f" ({fact.message})" if fact.message else "")
        for role, fact in facts_by_role.items()
        if fact.reason != "completed"
    ]
    match closing := step.closing:
        case None:
            outcome = "running"
        case StepAbandoned():
            outcome = "abandoned"
            problems.append(_ABANDONED[closing.cause])
        case RoundCompleted():
            outcome = closing.disposition
        case MergeCompleted():
            outcome = "merged" if closing.memory else "failed"
        case _:
            outcome = next(
                each.decision for each in payloads if isinstance(each, EvaluationPayload)
            )
    start, run = step.start, facts_by_role.get("execution")
    what: Round | str = start.TYPE.partition(".")[0]
    if isinstance(start, RoundStarted):
        what = start.round
    bill = run.settlement if isinstance(run, RoundExecuted) else None
    return _attempt(step.name, what, outcome, payloads, view.used(step), bill, problems)


_ABANDONED = {"interrupted": "interrupted", "stopped": "it ended after the stop"}


def _attempt(
    name: str,
    what: Round | str,
    outcome: str,
    payloads: Sequence[ReceiptPayload],
    used: Metrics,
    bill: Bill | None,
    problems: list[str],
) -> Attempt:
    score = memory = None
    for payload in payloads:
        if isinstance(payload, GradePayload | EvaluationPayload):
            score = payload.score_basis_points
        if isinstance(payload, ExecutionPayload | MergePayload) and payload.status == "succeeded":
            memory = payload.output_memory_digest
        if isinstance(payload, EvaluationPayload):
            memory = payload.final_memory_digest
    place: tuple[str, str | None, str | None]
    if isinstance(what, str):
        place = (what, None, None)
    else:
        place = (what.stage, what.branch_id, what.task_id)
    cost = bill.settlement.estimated_cost.total if bill else None
    return Attempt(name, *place, outcome, score, memory, *used.amounts, cost, problems)


def case_attempts(case: Case) -> Iterator[Attempt]:
    """Yield the attempts that a case file holds, in their order: it has no failed merge."""

    def rounds(stage: str) -> Iterator[Attempt]:
        for number, checkpoint in enumerate(case.journal.checkpoints):
            round_, result = checkpoint.round, checkpoint.result
            run, grade = case.executions[number].payload, case.grades[number].payload
            marks = {"execution": run.trace_digest, "grader": grade.result_digest}
            reasons = {role: reason_behind(mark) for role, mark in marks.items()}
            problems = [f"{role}: {reason}" for role, reason in reasons.items() if reason]
            bill = case.bills[number] if case.bills else None
            if round_.stage == stage:
                outcome, name = checkpoint.disposition, round_.round_id
                yield _attempt(name, round_, outcome, [run, grade], result.metrics, bill, problems)

    yield from rounds("broad")
    if case.merge:
        merge = case.merge.payload
        yield _attempt(merge.merge_id, "merge", "merged", [merge], merge.metrics, None, [])
    yield from rounds("deep")
    if case.evaluation:
        verdict = case.evaluation.payload
        yield _attempt("evaluation", "evaluation", "accept", [verdict], verdict.metrics, None, [])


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
    blocks: list[Block] = [Fields(facts), *_score_plot(attempts, events_of), Heading("Budgets")]
    spending = [_budget(*row) for row in budgets]
    rows = [[name, *all_linked(cells, events_of(None))] for name, *cells in spending]
    blocks.append(Table(("Budget", "Used", "Limit", "Left"), rows))
    for branch in (*plan.broad_branch_ids, None):
        if line := [each for each in rounds if each.branch == branch]:
            blocks += [
                Heading(f"Branch {branch}" if branch else "Deep rounds"),
                _table(line, events_of),
            ]
    if others := [each for each in attempts if not each.task]:
        blocks += [Heading("Merges and evaluations"), _table(others, events_of)]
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
        [Fields([("Steps", linked(tally, events_of(None)))]), *_grid(attempts, events_of)],
        [_graph(lineage, events_of), Heading("Lineage"), Table(("Step", "From", "Memory"), links)],
        _headline(attempts),
        {"attempts": lambda: map(asdict, attempts)},
        finding=_finding(attempts, is_frozen=frozen is not None, synthetic=synthetic),
        synthetic=synthetic,
    )


def _is_example(manifest: RoleManifest) -> bool:
    """Say whether the bundled example did the evaluating, whose tasks are synthetic."""
    return manifest.authorities["evaluator"].handler_artifact_digest in EXAMPLE_CODE


def _finding(attempts: Sequence[Attempt], *, is_frozen: bool, synthetic: bool) -> str:
    """Say in plain words what the rounds did, and what the last evaluation made of it."""
    rounds = [each for each in attempts if each.task]
    kept = sum(each.outcome == "accept" for each in rounds)
    tasks = task_count(len({each.task for each in rounds}), synthetic=synthetic)
    tried = (
        f"An agent's notes were revised in {counted(len(rounds), 'round')} on {tasks}, and "
        f"{counted(kept, 'revision')} passed the grader"
    )
    if (score := _last_evaluation(attempts)) is None:
        return f"{tried}; no evaluation has scored the outcome."
    ending = "The notes were then frozen (fixed for good)." if is_frozen else "They are not final."
    return (
        f"{tried}; the last evaluation gave the notes {Scale().score(score / 10_000)}. {ending} "
        "That score alone does not show whether the revisions helped."
    )


def _last_evaluation(attempts: Sequence[Attempt]) -> int | None:
    """Return the score of the last evaluation in basis points, if it has one."""
    judged = [each.score for each in attempts if each.kind == "evaluation"]
    return judged[-1] if judged else None


def _headline(attempts: Sequence[Attempt]) -> str:
    rounds = counted(sum(bool(each.task) for each in attempts), "round")
    if (score := _last_evaluation(attempts)) is None:
        return f"It ran {rounds}."
    return f"It ran {rounds}; the last evaluation scored {score / 100:.2f}%."


def _score_plot(attempts: Sequence[Attempt], events_of: EventsOfStep) -> Iterator[Plot]:
    points: dict[str, list[Point]] = {
        "round not accepted": [],
        "round accepted": [],
        "evaluation": [],
    }
    for place, each in enumerate(attempts, 1):
        if each.score is not None:
            name = "round accepted" if each.outcome == "accept" else "round not accepted"
            point = Point(
                place, each.score / 100, f"{each.step}: {each.outcome}", events_of(each.step)
            )
            points[name if each.task else "evaluation"].append(point)
    if any(points.values()):
        yield Plot("Scores", "step", "score (%)", [Series(*each) for each in points.items()])


def _grid(attempts: Sequence[Attempt], events_of: EventsOfStep) -> Iterator[Grid]:
    squares = [
        Square(f"{a.step} ({a.outcome})", _STATES.get(a.outcome, "rejected"), behind.indexes)
        for a in attempts
        if (behind := events_of(a.step))
    ]
    if squares:
        yield Grid("Every step that was begun", "step", squares)


def _graph(lineage: Sequence[Json], events_of: EventsOfStep) -> Graph:
    made_by: dict[str, str] = {}
    nodes: list[Node] = []
    for link in lineage:
        step, parents = link["step"], [made_by.get(memory, "") for memory in link["from"]]
        nodes.append(Node(step, step, short(link["memory"]), parents, events_of(step)))
        made_by[link["memory"]] = step
    return Graph("Lineage of the memory", nodes, "Only the steps that were accepted are drawn.")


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


def _budget(name: str, used: int, limit: int) -> tuple[str, ...]:
    left = f"{limit - used:,}" if used <= limit else f"over by {used - limit:,}"
    return name.replace("_", " "), f"{used:,}", f"{limit:,}", left


def _table(attempts: Sequence[Attempt], events_of: EventsOfStep) -> Table:
    columns = {
        "Step": [each.step for each in attempts],
        "Task": [each.task or "" for each in attempts],
        "Outcome": [each.outcome for each in attempts],
        "Score": ["" if each.score is None else f"{each.score / 100:.2f}%" for each in attempts],
        "Memory": [short(each.memory or "") for each in attempts],
        "Tokens": [f"{each.tokens:,}" for each in attempts],
        "Tool calls": [f"{each.tool_calls:,}" for each in attempts],
        "ms": [f"{each.wall_clock_ms:,}" for each in attempts],
        "USD": ["" if each.cost_usd is None else f"{each.cost_usd:.6f}" for each in attempts],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    rows = zip(*shown.values(), strict=True)
    return Table(
        list(shown), [[step, *all_linked(cells, events_of(step))] for step, *cells in rows]
    )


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
    score = _last_evaluation(attempts)
    return Outline(
        _headline(attempts),
        recorded=recorded,
        study=plan.plan_id,
        tasks=len({each.task for each in attempts if each.task}),
        synthetic=_is_example(manifest),
        scores=[] if score is None else [SystemScore("", "last evaluation", score / 10_000)],
    )


KIND = ReportType("exploration", _subjects, _figures, _outline)
