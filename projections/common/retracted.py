"""What was retracted, for the reports that give their figures both with and without it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...domain.campaign.aggregates import CELLS, id_in
from ...domain.campaign.campaign_events import campaign_stream
from ...domain.campaign.cell_events import cells_prefix
from ...domain.notices.retractions import RETRACTIONS, ResultRetracted
from ...ledger.audit.audited import Audited, selects
from ...ledger.rules.aggregate import Event
from ...ledger.rules.erasures import NOTICES
from ...ledger.rules.history import History
from .document import Block, Heading, Lead, Text
from .links import linked

_SHOWN = 20


@dataclass(frozen=True)
class Retracted:
    """The retractions that name some streams."""

    events: Sequence[Event[ResultRetracted]]

    @classmethod
    def of(cls, audited: Audited, *streams: str) -> "Retracted":
        """Collect the retractions that name these streams, or streams under these prefixes."""
        return cls.within(audited.replay, *streams)

    @classmethod
    def within(cls, history: History, *streams: str) -> "Retracted":
        """Do the same without an audit."""
        named = selects(streams)
        return cls([each for each in _retractions_in(history) if named(each.fact.stream)])

    @cached_property
    def whole(self) -> set[str]:
        """The streams that were retracted whole."""
        return {each.fact.stream for each in self.events if not each.fact.tasks}

    @cached_property
    def tasks(self) -> set[str]:
        """The tasks that were retracted by name."""
        return {task for each in self.events for task in each.fact.tasks}

    def has_task(self, scope: str, task: str) -> bool:
        """Say whether a task was retracted by name.

        ``scope`` is the task's target in a campaign, or its part in a run.
        """
        return task in self.tasks or f"{scope}/{task}" in self.tasks

    def has_cell(self, stream: str, target: str, unit: str) -> bool:
        """Say whether a cell was retracted: itself, with its campaign, or by its task."""
        campaign = campaign_stream(id_in(stream))
        return stream in self.whole or campaign in self.whole or self.has_task(target, unit)

    def qualified(self, headline: str, left: str = "") -> str:
        """Return a headline. If anything was retracted, it opens with what is ``left``."""
        if not self.events:
            return headline
        opening = f"Without what was retracted: {left}" if left else "Retracted, in whole or part"
        return f"{opening}. As recorded: {headline} (this includes retracted results)"

    def arranged(self, recorded: Sequence[Block], left: Sequence[Block]) -> list[Block]:
        """Return a result's blocks. If anything was retracted, those of what is ``left`` lead."""
        if not self.events:
            return list(recorded)
        plain = (Text(each.text) if isinstance(each, Lead) else each for each in recorded)
        return [*left, Heading("As recorded, with what was retracted"), *plain]

    def as_json(self) -> list[dict[str, object]]:
        """Return the report's ``retractions`` field."""
        return [{"index": each.index, **each.fact.plain()} for each in self.events]

    def blocks(self) -> Iterator[Text]:
        """Yield a caution for each of the first few retractions."""
        for each in self.events[:_SHOWN]:
            sentence = linked(f"Event {each.index} {each.fact.summary()}", each.index)
            yield Text(sentence, "inconclusive")
        if len(self.events) > _SHOWN:
            yield Text(f"And {len(self.events) - _SHOWN:,} more retractions; the JSON lists all.")


def retractions(audited: Audited) -> Sequence[Event[ResultRetracted]]:
    """Return every retraction in the ledger."""
    return _retractions_in(audited.replay)


def _retractions_in(history: History) -> Sequence[Event[ResultRetracted]]:
    return history.stream(NOTICES).state(RETRACTIONS)


def retracted_streams(audited: Audited) -> set[str]:
    """Return the campaigns, cells and runs that were retracted entirely."""
    return {
        stream
        for each in retractions(audited)
        for stream in streams_of(each, audited)
        if not (each.fact.tasks and stream == each.fact.stream)
    }


def streams_of(event: Event[ResultRetracted], audited: Audited) -> list[str]:
    """Return the streams that hold what was retracted. A campaign's tasks are in its cells."""
    fact, replay, retracted = event.fact, audited.replay, Retracted([event])
    if not fact.stream.startswith("campaign/"):
        return [fact.stream]
    cells = replay.streams_under(cells_prefix(id_in(fact.stream)))
    if not fact.tasks:
        return [fact.stream, *cells]
    starts = ((name, replay.stream(name).state(CELLS).started) for name in cells)
    return [
        name for name, start in starts if start and retracted.has_task(start.target, start.unit)
    ]
