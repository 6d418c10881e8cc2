"""A workload's report: the family tree, the best candidates, and what was left out."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, cast

from ...domain.formats.agent_evolve.fields import Objective
from ...domain.formats.agent_evolve.records import CaseFile
from ...domain.workload.aggregate import IMPORTED_CASE, PREFIX, WORKLOAD
from ...domain.workload.state import WorkloadState, configuration_of, eligibility_of
from ...ledger.audit.audited import Audited
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Context
from ..common.document import Block, Fields, Heading, Table, Text, counted
from ..common.links import SourceEvents, all_linked, event_number, events_of_streams, linked
from ..common.subjects import Figures, Outline, ReportType, Subject, SystemScore
from ..common.synthetic import EXAMPLE_CODE, set_as_synthetic
from .finding import search_finding, stated_tasks
from .pictures import ScoredCandidate, attempt_grid, family_graph, score_plot


def pareto_front(scores: Sequence[Mapping[str, float]], goals: Sequence[Objective]) -> list[int]:
    """Return the places of the scores that no other beats without losing elsewhere, best first."""
    signs = {"min": 1, "max": -1}
    costs = [[score[each.name] * signs[each.goal] for each in goals] for score in scores]
    front: list[int] = []
    # In this order, whatever dominates a point comes before it.
    for place in sorted(range(len(costs)), key=costs.__getitem__):
        cost = costs[place]
        rivals = (costs[each] for each in front if costs[each] != cost)
        if not any(all(a <= b for a, b in zip(rival, cost, strict=True)) for rival in rivals):
            front.append(place)
    return front


def case_figures(case: CaseFile) -> Figures:
    """Summarise a case file that has passed its checks."""
    schedule = case.preparation.schedule
    groups = "eligible_option_ids", "known_excluded_option_ids", "alias_excluded_option_ids"
    receipts = [bound.binding.eligibility_receipt.record() for bound in case.bindings]
    data = {
        "signed": False,
        "configuration_sha256": case.configuration_sha256,
        "preparation_sha256": case.preparation.preparation_sha256,
        "planned_candidate_evaluations": schedule.planned_candidate_evaluations,
        "planned_agent_calls": schedule.planned_agent_calls,
        "bindings": [{n: each[n] for n in (*groups, "receipt_sha256")} for each in receipts],
    }
    lines = [
        f"AgentEvolve workload {case.workload_config.benchmark.workload_id}: "
        f"{counted(schedule.planned_candidate_evaluations, 'evaluation')} and "
        f"{counted(schedule.planned_agent_calls, 'model call')} planned. It holds no results.",
        *(
            "Binding {}: {} eligible, {} known, {} aliased.".format(
                number, *(len(receipt[group]) for group in groups)
            )
            for number, receipt in enumerate(receipts, 1)
        ),
    ]
    finding = (
        "This is only the plan of a search for a system's best settings, with "
        f"{counted(schedule.planned_candidate_evaluations, 'evaluation')}. It holds no results."
    )
    return Figures(data, [Text(line) for line in lines], headline=lines[0], finding=finding)


def _subjects(audited: Audited) -> Iterator[Subject]:
    for stream in audited.replay.streams_under(PREFIX):
        folded = audited.replay.stream(stream)
        status = "imported" if folded.state(IMPORTED_CASE) else _status(folded.state(WORKLOAD))
        if status:
            yield Subject(StreamName(stream).without_kind, "workload", status, [stream])


def _status(state: WorkloadState) -> str | None:
    if state.closed:
        return "closed"
    if state.prepared:
        return "open"
    if state.refusals:
        return "refused"
    if state.configured:
        return "configured"
    return None


def _figures(subject: Subject, audited: Audited) -> Figures:
    context, stream = audited.context, subject.streams[0]
    if imported := context.state(IMPORTED_CASE, stream):
        return case_figures(context.read(imported.attachments.get("case"), _case))
    state = context.state(WORKLOAD, stream)
    objectives = state.definition.objectives
    members = _members(state, context)
    front = [members[place] for place in pareto_front([m.scores for m in members], objectives)]
    data = {
        "objectives": [objective.plain() for objective in objectives],
        "plan": state.prepared and state.plan.plain(),
        "evaluations": {
            "budget": state.prepared and state.plan.max_evaluations,
            "spent": len(state.spent),
            "evaluated": len(members),
            "aborted": len(state.aborted),
            "running": len(state.running),
        },
        "best": asdict(front[0]) if front and len(objectives) == 1 else None,
        "front": [member.id for member in front],
        "candidates": [asdict(member) for member in members],
        "excluded": list(_excluded(state, context)),
        "aborted": [
            {"attempt": started.fact.attempt, "candidate": started.fact.candidate, "reason": why}
            for started, why in state.aborted
        ],
        "refusals": [{"event": each.index, "rules": each.fact.rules} for each in state.refusals],
    }
    tasks, synthetic = _tasks_of(state, context)
    everything = events_of_streams(audited, subject.id, subject.streams)
    blocks = [
        *_winners(front, members, objectives, state.closed),
        *score_plot(members, front, objectives),
    ]
    return Figures(
        data,
        blocks or [Text("No candidate has a score.")],
        [_spending(state, everything), *attempt_grid(state), *_left_out(data)],
        [*family_graph(members, front, objectives), *_family(members, objectives)],
        _headline(front, members, objectives),
        {"candidates": lambda: map(asdict, members)},
        finding=search_finding(members, front, objectives, tasks, synthetic=synthetic),
        synthetic=synthetic,
    )


def _tasks_of(state: WorkloadState, context: Context) -> tuple[int | None, bool]:
    """Return how many tasks a workload says that it has, and whether they are synthetic."""
    parameters = state.inputs(context).parameters
    is_example = state.definition.code.evaluator in EXAMPLE_CODE
    return stated_tasks(parameters), is_example or set_as_synthetic(parameters)


def _outline(subject: Subject, audited: Audited) -> Outline:
    context, stream = audited.context, subject.streams[0]
    if imported := context.state(IMPORTED_CASE, stream):
        case = context.read(imported.attachments.get("case"), _case)
        return Outline(case_figures(case).headline, recorded=imported.time, harness="AgentEvolve")
    state = context.state(WORKLOAD, stream)
    objectives, members = state.definition.objectives, _members(state, context)
    front = [members[place] for place in pareto_front([m.scores for m in members], objectives)]
    first, (tasks, synthetic) = objectives[0].name, _tasks_of(state, context)
    return Outline(
        _headline(front, members, objectives),
        recorded=state.configured.time if state.configured else None,
        tasks=tasks,
        synthetic=synthetic,
        scores=[SystemScore(best.id[:8], first, best.scores[first]) for best in front[:1]],
    )


def _headline(
    front: list[ScoredCandidate], members: list[ScoredCandidate], goals: Sequence[Objective]
) -> str:
    if not front:
        return "No candidate has a score."
    scores = ", ".join(f"{goal.name} {front[0].scores[goal.name]:.4g}" for goal in goals)
    tried = counted(len(members), "candidate")
    if len(goals) == 1:
        return f"The best of {tried} has {scores}."
    return f"Unbeaten across the goals: {len(front)} of {tried}. The first has {scores}."


def _case(data: bytes) -> CaseFile:
    return CaseFile.from_json(data, "case file")


def _members(state: WorkloadState, context: Context) -> list[ScoredCandidate]:
    evaluations = sorted(state.candidates.values(), key=lambda each: each.started.index)
    starts = [each.started for each in evaluations]
    starts += [*state.running.values(), *(started for started, _ in state.aborted)]
    tried: set[str] = set()
    before: dict[int, int] = {}
    for started in sorted(starts, key=lambda each: each.index):
        tried.add(started.fact.phenotype)
        before[started.index] = len(tried) - 1
    return [
        ScoredCandidate(
            id=each.started.fact.candidate,
            generation=each.started.fact.generation,
            parents=each.started.fact.parents,
            choice=each.started.fact.choice,
            configuration=configuration_of(each.started, context),
            scores=each.ended.fact.scores,
            tried_before=before[each.started.index],
            event=each.ended.index,
        )
        for each in evaluations
    ]


def _excluded(state: WorkloadState, context: Context) -> Iterator[dict[str, object]]:
    for bound in state.bindings.values():
        receipt = eligibility_of(bound, context)
        known = set(receipt.known_excluded_option_ids)
        first: dict[str, str] = {}
        for option in receipt.option_phenotypes:
            name, phenotype = option.option_id, option.phenotype_identity_sha256
            row = {"generation": bound.fact.generation, "parent": bound.fact.parent, "option": name}
            row["event"] = bound.index
            if name in known:
                twin = state.known[phenotype].started.fact.candidate
                yield {**row, "reason": "known", "same_as": twin}
            elif first.setdefault(phenotype, name) != name:
                yield {**row, "reason": "alias", "same_as": first[phenotype]}


def _spending(state: WorkloadState, behind: SourceEvents) -> Block:
    if state.prepared is None:
        return Text("No plan has been accepted, and nothing was evaluated.")
    plan = state.plan
    outcomes = f"{len(state.candidates)} scored, {len(state.aborted)} aborted"
    spent = {
        "Generation": f"{state.generation} of {plan.generations}",
        "Budget": f"{len(state.spent)} of {counted(plan.max_evaluations, 'evaluation')}",
        "Attempts": f"{outcomes}, {len(state.running)} running",
    }
    return Fields([(label, linked(text, behind)) for label, text in spent.items()])


def _scores(member: ScoredCandidate, objectives: Sequence[Objective]) -> list[str]:
    return all_linked((f"{member.scores[each.name]:.4g}" for each in objectives), member.event)


def _columns(objectives: Sequence[Objective]) -> list[str]:
    wanted = {"max": "higher", "min": "lower"}
    return [f"{each.name} ({wanted[each.goal]} is better)" for each in objectives]


def _winners(
    front: list[ScoredCandidate],
    members: list[ScoredCandidate],
    objectives: Sequence[Objective],
    closed: bool,
) -> Iterator[Block]:
    if not front:
        return
    title = "Best" if len(objectives) == 1 else "Pareto front"
    yield Heading(title if closed else f"{title} so far")
    rows = [
        [m.id[:8], *_scores(m, objectives), str(m.tried_before), _brief(m.configuration)]
        for m in front
    ]
    yield Table(["Candidate", *_columns(objectives), "Tried before", "Configuration"], rows)
    yield Text(
        f"Picked from {counted(len(members), 'candidate')} by these same scores, which flatters "
        "a winner. Confirm it on tasks that the search did not use."
    )


def _brief(configuration: object) -> str:
    write = partial(json.dumps, ensure_ascii=False)
    text = write(configuration)
    if configuration and isinstance(configuration, Mapping):
        settings = cast("Mapping[str, object]", configuration)
        text = ", ".join(f"{name}={write(value)}" for name, value in settings.items())
    return text if len(text) <= 200 else f"{text[:199]}…"


def _family(members: list[ScoredCandidate], objectives: Sequence[Objective]) -> Iterator[Block]:
    children: dict[str | None, list[ScoredCandidate]] = defaultdict(list)
    for member in members:
        children[member.parents[0] if member.parents else None].append(member)

    def rows(parent: str | None, depth: int) -> Iterator[list[str]]:
        for member in children[parent]:
            others = ", ".join(each[:8] for each in member.parents[1:])
            origin = member.choice or f"recombined with {others}"
            name = member.id[:8]
            if depth:
                name = "· " * (depth - 1) + "└ " + name
            yield [name, str(member.generation), origin, *_scores(member, objectives)]
            yield from rows(member.id, depth + 1)

    if members:
        yield Heading("Family tree")
        yield Table(["Candidate", "Generation", "From", *_columns(objectives)], [*rows(None, 0)])


def _left_out(data: Mapping[str, Any]) -> Iterator[Block]:
    if data["excluded"]:
        yield Heading("Excluded options")
        rows = [
            [str(row["generation"]), row["parent"][:8], row["option"], _why(row)]
            for row in data["excluded"]
        ]
        yield Table(["Generation", "Parent", "Option", "Why"], rows)
    if data["aborted"]:
        yield Heading("Aborted attempts")
        rows = [[str(r["attempt"]), r["candidate"][:8], r["reason"]] for r in data["aborted"]]
        yield Table(["Attempt", "Candidate", "Reason"], rows)
    if data["refusals"]:
        yield Heading("Refused plans")
        rows = [[event_number(row["event"]), ", ".join(row["rules"])] for row in data["refusals"]]
        yield Table(["Event", "Rules"], rows)


def _why(row: Mapping[str, Any]) -> str:
    if row["reason"] == "known":
        return linked(f"known: evaluated as {row['same_as'][:8]}", row["event"])
    return linked(f"alias of {row['same_as']}", row["event"])


WORKLOADS = ReportType("workload", _subjects, _figures, _outline)
