"""What the ledger holds of each sampled cell: its place in the plan, its scores and its text."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from ...domain.campaign.cell_events import AttemptStep
from ...domain.campaign.cell_state import Cell, Start, evolve
from ...domain.campaign.systems_plan import SystemsPlan
from ...domain.campaign.trial_events import TRANSCRIPT, parse_transcript
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.format import strictjson
from ...ledger.rules.aggregate import Event
from ...ledger.rules.erasures import ERASURES, NOTICES
from .models import CellPlace
from .sample import CellSample


@dataclass(frozen=True)
class SampledCell:
    """One completed cell, as it was recorded."""

    stream: str
    start: Start
    scores: Mapping[str, float]
    """By metric where systems are compared, and by arm in a paired campaign."""
    steps: Cell
    """Its state just before it completed, which still has the output or the pairs."""
    text: Mapping[str, Any]
    """Its inputs and outputs, by name."""
    lacking: str | None
    """Why some of that text is not here, or None if all is."""

    def place(self) -> CellPlace:
        """Return where the cell stands in its plan."""
        start = self.start
        return CellPlace(
            cell=self.stream, task=start.unit, system=start.model_slot, trial=start.seed
        )


def read_cells(sample: CellSample, audited: Audited) -> list[SampledCell]:
    """Read the sampled cells, in the sample's order."""
    events: defaultdict[str, list[Event[AttemptStep]]] = defaultdict(list)
    for event in audited.events(*sample.streams):
        events[event.stream].append(cast("Event[AttemptStep]", event))
    return [_read_cell(stream, events[stream], sample, audited) for stream in sample.streams]


def _read_cell(
    stream: str, events: list[Event[AttemptStep]], sample: CellSample, audited: Audited
) -> SampledCell:
    # The same fold as the audit's decides which output and which pairs count.
    state, attachments = Cell(), dict[str, str]()
    for event in events:
        after = evolve(state, event)
        if after.scores is not None:
            break
        for arm in after.pairs.keys() - state.pairs.keys():
            if "traces" in event.attachments:
                attachments[f"traces beside {arm}"] = event.attachments["traces"]
        for name in event.attachments.keys() & {"state", "payloads"}:
            attachments.setdefault(name, event.attachments[name])
        state = after
    if state.output is not None and state.output.transcript is not None:
        attachments[TRANSCRIPT] = state.output.transcript

    text, lacking = _read_text(attachments, audited)
    if isinstance(sample.plan, SystemsPlan) and TRANSCRIPT not in attachments:
        lacking = "no text was recorded for it"
    assert state.started is not None
    scores = sample.completed[stream].scores or {}
    return SampledCell(stream, state.started, scores, state, text, lacking)


def _read_text(
    attachments: Mapping[str, str], audited: Audited
) -> tuple[dict[str, Any], str | None]:
    erased = audited.replay.stream(NOTICES).state(ERASURES)
    text: dict[str, Any] = {}
    lacking = None
    for label, name in attachments.items():
        content = audited.replay.content(name)
        try:
            if name in erased:
                lacking = "its text was erased"
            elif content is None:
                lacking = "its text was withheld"
            elif label == TRANSCRIPT:
                text |= parse_transcript(content).plain()
            else:
                text[label] = strictjson.loads(content, label)
        except InputError as error:
            lacking = f"its text cannot be read ({error})"
    return text, lacking
