"""The figures of a campaign that compares systems."""

from collections import defaultdict
from collections.abc import Collection

from ...domain.campaign.aggregates import campaign_of, cells_of
from ...domain.campaign.campaign_events import CellCounts
from ...domain.campaign.cell_state import Cell
from ...domain.campaign.criteria_evidence import criteria_results
from ...domain.campaign.systems_plan import SystemsPlan
from ...domain.common.arithmetic import mean
from ...ledger.audit.audited import Audited
from ..common.document import Table, Text, number
from ..common.retracted import Retracted
from ..common.subjects import Figures, Subject
from .anchored import anchored_plan
from .criteria import criteria_json, criterion_sentences
from .systems_models import SystemRow


def systems_figures(plan: SystemsPlan, subject: Subject, audited: Audited) -> Figures:
    """Compute each system's means, and the outcome of each criterion."""
    cells = cells_of(audited.context, subject.id).values()
    status = campaign_of(audited.context, subject.id).status
    counts = CellCounts.of(plan, cells).plain()
    counts["retried"] = sum(cell.scores is not None and cell.attempts > 1 for cell in cells)
    rows = _system_rows(plan, cells)
    results = criteria_results(plan, cells, closed=status == "closed")
    anchored = anchored_plan(audited, subject.id)
    data = {
        "study": plan.study_id,
        "plan_sha256": plan.sha256,
        "anchored_plan": anchored.as_json() if anchored else None,
        "cells": counts,
        "systems": rows,
        "criteria": criteria_json(plan, results),
    }
    lines = [[row.system, row.metric, f"{row.n:,}", number(row.mean)] for row in rows]
    blocks = [
        *map(Text, criterion_sentences(plan, results, status)),
        Table(("System", "Metric", "n", "Mean"), lines),
    ]
    primary = plan.metrics[0].name
    means = ", ".join(f"{row.system} {number(row.mean)}" for row in rows if row.metric == primary)
    headline = Retracted.of(audited, *subject.streams).qualified(f"{primary}: {means}")
    sheets = {"systems": lambda: (row.as_json() for row in rows)}
    return Figures(data, blocks, headline=headline, sheets=sheets)


def _system_rows(plan: SystemsPlan, cells: Collection[Cell]) -> list[SystemRow]:
    values: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for cell in cells:
        if cell.started and cell.scores is not None:
            for metric, value in cell.scores.items():
                values[cell.started.model_slot, metric].append(value)
    rows: list[SystemRow] = []
    for metric in plan.metrics_by_name:
        for system in plan.cells.systems:
            own = values[system, metric]
            average = mean(own) if own else None
            rows.append(SystemRow(system=system, metric=metric, n=len(own), mean=average))
    return rows
