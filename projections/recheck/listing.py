"""A sample's cells with their inputs, outputs and scores, for a person to read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...domain.campaign.systems_plan import SystemsPlan
from ...ledger.audit.audited import Audited
from ...ledger.findings import Verdict
from ..common.document import Block, Fields, Text, counted, finding_lines, printable
from ..report.assurance import identity, identity_block, verdict_line
from .cells import SampledCell, read_cells
from .sample import CellSample, why_not_random


@dataclass(frozen=True)
class ListedCell:
    """One cell in words. Each part is a label with its lines."""

    title: str
    parts: Sequence[tuple[str, Sequence[str]]]


@dataclass(frozen=True)
class SampleListing:
    """A sample in the forms that are printed."""

    title: str
    verdict: Verdict
    opening: Sequence[Block]
    cells: Sequence[ListedCell]
    data: dict[str, Any]

    def lines(self) -> Iterator[str]:
        """Yield the cells as text. Users' lines are indented, so that none can pose as ours."""
        for cell in self.cells:
            yield from ("", cell.title)
            for label, lines in cell.parts:
                yield f"  {label}:"
                yield from (f"    | {line}" for line in lines)


def list_sample(sample: CellSample, audited: Audited) -> SampleListing:
    """Describe a sample. It is inconclusive if text is lacking, or if it could have been chosen."""
    cells = read_cells(sample, audited)
    inconclusive_because = list(filter(None, [why_not_random(sample, audited)]))
    if lacking := sum(each.lacking is not None for each in cells):
        inconclusive_because.append(
            f"The text of {counted(lacking, 'cell')} is not here. None was replaced."
        )
    verdict: Verdict = "inconclusive" if inconclusive_because else audited.verdict()
    opening: list[Block] = [
        Text(
            f"These are {len(cells):,} of {counted(len(sample.completed), 'completed cell')}, in "
            "the order that the seed and the close give. Nobody picked them, provided that the "
            "seed was chosen after the close was fixed. Their scores were not checked again."
        ),
        Fields([("Seed", sample.seed), ("Close", sample.close.id)]),
        identity_block(audited),
        *finding_lines(audited.findings),
        verdict_line(audited.verdict(), audited.findings, "the audit found no rule broken"),
        *(Text(f"Inconclusive: {each}", "inconclusive") for each in inconclusive_because),
    ]
    data = {
        "verdict": verdict,
        "id": sample.plan.campaign_id,
        **identity(audited),
        "close": sample.close.id,
        "seed": sample.seed,
        "completed": len(sample.completed),
        "sampled": len(cells),
        "cells": [
            {
                **each.place().plain(),
                "scores": dict(each.scores),
                **each.text,
                "lacking": each.lacking,
            }
            for each in cells
        ],
        "inconclusive_because": inconclusive_because,
        "findings": [each.as_json() for each in audited.findings],
    }
    listed = [_listed(rank, cell, sample) for rank, cell in enumerate(cells, 1)]
    return SampleListing(f"Sample of {sample.plan.campaign_id}", verdict, opening, listed, data)


def _listed(rank: int, cell: SampledCell, sample: CellSample) -> ListedCell:
    start = cell.start
    repeat = "trial" if isinstance(sample.plan, SystemsPlan) else "seed"
    parts = [
        (label, _lines(value)) for label, value in cell.text.items() if _is_shown(label, value)
    ]
    parts.append(("scores", [f"{name} {value:g}" for name, value in cell.scores.items()]))
    if cell.lacking:
        parts.append(("not shown", [cell.lacking]))
    parts.append(("stream", [cell.stream]))
    return ListedCell(f"{rank}. {start.unit}, {start.model_slot}, {repeat} {start.seed}", parts)


def _is_shown(label: str, value: object) -> bool:
    return value is not None or label == "output"


def _lines(value: Any) -> list[str]:
    match value:
        case {"query": str(query), **others} if not others:
            text = query
        case str():
            text = value
        case _:
            text = json.dumps(value, ensure_ascii=False, indent=2)
    return [printable(line) for line in text.replace("\r\n", "\n").expandtabs(4).split("\n")]
