"""A campaign's figures: its cells, its arms, and every attempt that came to nothing."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...domain.campaign.aggregates import CAMPAIGNS, campaign_of, cells_of, id_in, plan_of
from ...domain.campaign.campaign_facts import CellCounts
from ...domain.campaign.cell_facts import cells_prefix
from ...domain.campaign.gates import scope_of
from ...domain.campaign.imports import import_stream
from ...domain.campaign.plan import CampaignPlan
from ...domain.campaign.preflight import stream_of
from ...ledger.aggregate import Undecidable
from ...ledger.audited import Audited
from ...ledger.errors import InputError
from ..document import Block, Fields, Heading, Table, Text, counted, number
from ..retracted import Retracted
from ..selector.confirmation import PolicyTally, policy_streams
from ..subjects import Figures, Kind, Subject
from .anchored import anchored_plan
from .cells import CellRecord, cell_records
from .parity import ParityTally

_ATTEMPTS_SHOWN = 50


def subjects(audited: Audited) -> Iterator[Subject]:
    for stream in audited.replay.streams_under("campaign/"):
        campaign = audited.replay.stream(stream).state(CAMPAIGNS)
        if campaign.registration is not None:
            own = (stream, cells_prefix(id_in(stream)))
            # What went wrong with a preflight or a gate is then wrong with what rests on it.
            yield Subject(
                id_in(stream), "campaign", campaign.status, (*own, *_rests_on(audited, stream))
            )


def _rests_on(audited: Audited, stream: str) -> Iterator[str]:
    try:
        plan = plan_of(audited.context, id_in(stream))
        policies = list(policy_streams(plan, audited.context))
        gates = [f"gate/{scope_of(plan, target)}" for target in plan.gated]
    except (Undecidable, InputError):
        return
    yield from policies
    if plan.imported:
        yield import_stream(id_in(stream))
    else:
        yield from (stream_of(plan.manifest.hash), *gates, *(f"{gate}/" for gate in gates))


def figures(subject: Subject, audited: Audited) -> Figures:
    # numpy comes in with the statistics, and `list` has no use for it.
    from .effects import Observation, arm_rows, observations

    plan = plan_of(audited.context, subject.id)
    states = cells_of(audited.context, subject.id).values()
    counts = CellCounts.of(plan, states).plain()
    counts["retried"] = sum(cell.scores is not None and cell.attempts > 1 for cell in states)
    observed: list[Observation] = []
    attempts: list[dict[str, Any]] = []
    parity = ParityTally(plan.conditions.parity)
    policies = PolicyTally(plan)
    for record in cell_records(audited, subject.id):
        observed += observations(record)
        attempts += _lost_attempts(record)
        parity.add(record)
        policies.add(record)
    attempts.sort(key=lambda each: each["index"])
    arms = arm_rows(plan, observed)
    anchored = anchored_plan(audited, subject.id)
    policy = policies.figures(audited.context)
    left = _without_retracted(subject, audited)
    data = {
        "study": plan.manifest.study_id,
        "imported": plan.imported,
        "plan_sha256": plan.sha256,
        "anchored_plan": anchored.as_json() if anchored else None,
        "metric": "valid_success",
        "cells": counts,
        "arms": arms,
        "parity": parity.as_json(),
        "attempts": attempts,
        **policy.data,
        **left.data,
    }
    blocks = [
        *_plan_blocks(plan, campaign_of(audited.context, subject.id).reason, counts),
        *([Text(anchored.sentence())] if anchored else []),
        *_arm_blocks(arms, retried=counts["retried"] > 0),
        Text(parity.sentence()),
        *policy.blocks,
        *left.blocks,
        *_attempt_blocks(attempts),
    ]
    return Figures(data, blocks)


def _without_retracted(subject: Subject, audited: Audited) -> Figures:
    from .effects import Observation, arm_rows, observations

    if not (retracted := Retracted.of(audited, *subject.streams)).events:
        return Figures({"without_retracted": None}, [])
    plan = plan_of(audited.context, subject.id)
    observed: list[Observation] = []
    policies, completed = PolicyTally(plan), 0
    for record in cell_records(audited, subject.id):
        cell = record.terms.cell
        if record.result and not retracted.has_cell(record.stream, cell.target_key, cell.unit_id):
            observed += observations(record)
            policies.add(record)
            completed += 1
    arms, policy = arm_rows(plan, observed), policies.figures(audited.context)
    blocks: list[Block] = [
        Heading("Without what was retracted"),
        Text(
            f"The figures above include it. Those that follow rest on {counted(completed, 'cell')}."
        ),
        *_arm_blocks(arms, retried=False),
        *policy.blocks,
    ]
    if not completed:
        blocks[1:] = [Text("No completed cell is left, so none of the figures above stands.")]
    data = {"completed": completed, "arms": arms, **policy.data}
    return Figures({"without_retracted": data}, blocks)


def _lost_attempts(record: CellRecord) -> Iterator[dict[str, Any]]:
    cell = record.terms.cell
    ended = [(index, fact.attempt, fact.category, fact.message) for index, fact in record.aborts]
    if record.running:
        ended.append((record.events[-1].index, record.attempts, "unfinished", "it has not ended"))
    for index, attempt, category, message in ended:
        yield {
            "index": index,
            "cell": cell.cell_id,
            "target": cell.target_key,
            "unit": cell.unit_id,
            "model": cell.model_slot,
            "seed": cell.seed,
            "attempt": attempt,
            "category": category,
            "message": message,
            "completed_later": record.result is not None,
        }


def _plan_blocks(plan: CampaignPlan, reason: str, counts: dict[str, int]) -> Iterator[Block]:
    manifest = plan.manifest
    fields = [
        ("Cells", ", ".join(f"{count:,} {name}" for name, count in counts.items())),
        ("Models", ", ".join(manifest.model_slots)),
        ("Seeds", ", ".join(map(str, manifest.seeds))),
    ]
    if isinstance(note := manifest.metadata.get("description"), str) and note:
        fields.insert(0, ("About", note))
    if plan.imported:
        fields.append(("Imported", "nothing shows that its plan came before its results"))
    if reason:
        fields.append(("Abandoned", reason))
    yield Heading("Plan")
    yield Fields(fields)


def _arm_blocks(arms: Sequence[dict[str, Any]], *, retried: bool) -> Iterator[Block]:
    from ..statistics import HOLM, MIN_GROUPS

    columns = ["Arm", "n", "Mean", "Effect", "95% interval", "p", "Win/tie/harm"]
    for target in dict.fromkeys(row["target"] for row in arms):
        rows = [row for row in arms if row["target"] == target]
        cells = [_arm_cells(row) for row in rows]
        if retried:
            for line, row in zip(cells, rows, strict=True):
                first = row["first_attempts"]
                line.append(f"{number(first['mean'])} (n {first['n']:,})")
        yield Heading(f"Valid success on {target}")
        yield Table([*columns, "Mean without retried cells"] if retried else columns, cells)
        groups = counted(max(row["groups"] for row in rows), "task group")
        if methods := sorted({row["method"] for row in rows if row["method"]}):
            yield Text(
                "An effect is the arm's score minus the baseline's in the same pair. Intervals "
                f"from {groups}: {'; '.join(methods)}. p is after {HOLM}."
            )
        else:
            yield Text(f"With {groups} there is no interval; that takes {MIN_GROUPS}.")


def _arm_cells(row: dict[str, Any]) -> list[str]:
    start = [row["arm"], f"{row['n']:,}", number(row["mean"])]
    if row["effect"] is None:
        return [*start, "baseline" if row["baseline"] else "n/a", "", "", ""]
    interval = " to ".join(number(end, signed=True) for end in row["interval"] or ()) or "n/a"
    rates = "/".join(f"{row[name]:.0%}" for name in ("win_rate", "tie_rate", "harm_rate"))
    p = row["p_holm"]
    shown = "<0.001" if p is not None and p < 0.001 else number(p)
    return [*start, number(row["effect"], signed=True), interval, shown, rates]


def _attempt_blocks(attempts: Sequence[dict[str, Any]]) -> Iterator[Block]:
    if not attempts:
        return
    yield Heading(f"Attempts without a result ({len(attempts):,})")
    names = ("index", "unit", "model", "seed", "attempt", "category", "message")
    rows = [[str(each[name])[:200] for name in names] for each in attempts[:_ATTEMPTS_SHOWN]]
    yield Table(("Event", "Task", "Model", "Seed", "Attempt", "Cause", "Message"), rows)
    if len(attempts) > _ATTEMPTS_SHOWN:
        yield Text(f"The first {_ATTEMPTS_SHOWN} are shown; the report's JSON lists them all.")


CAMPAIGN = Kind("campaign", subjects, figures)
