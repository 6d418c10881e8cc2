"""A live run's stream: the plan is sealed first, and each record is durable when it is written."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import dataclass, field

from ....domain.run.aggregate import RUN
from ....domain.run.cautions import NOT_SEALED_FIRST
from ....domain.run.events import RunClosed, RunRetried
from ....domain.run.metrics import measure_all
from ....domain.run.part import Part
from ....domain.run.values import Ending, Figure, Remark, SourceFile
from ....ledger.errors import EvalledgerError
from ....ledger.rules.aggregate import Context, Fact
from ....ledger.write import writer as writing
from ...operations import ledgers
from ...operations.anchors.plans import anchor_plan
from ...operations.anchors.settings import load_settings
from ...operations.home import Home
from ..scores import Draft, batches
from ..scores.foreign import name_of
from ..scores.recording import opening, stream_for


@dataclass(frozen=True)
class Summary:
    """How a run ends."""

    ending: Ending
    figures: Sequence[Figure]
    file: SourceFile | None = None
    unrecorded: int = 0
    remarks: Sequence[Remark] = ()
    tags: Mapping[str, Mapping[str, str]] = field(default_factory=dict[str, Mapping[str, str]])
    """By name, the tasks' tags that the figures need."""


class LiveStream:
    """Writes the events of one live run, and holds the ledger open until it is closed."""

    def __init__(self, location: str, name: str, draft: Draft) -> None:
        """Record and seal the plan of ``draft``, which has one part, and anchor it if so set.

        Raises:
            RefusedError: An anchor is required, and none was obtained. The run is closed as failed.
        """
        unique = secrets.token_hex(16)
        opened = opening(draft, "live", draft.identity or unique)

        def decision(context: Context) -> Iterator[writing.EventDraft]:
            stream = stream_for(name, opened.lineage, unique, context)
            for fact in (opened, *batches.plan_facts(draft.parts)):
                yield writing.EventDraft(stream, fact)

        with ExitStack() as stack:
            self._writer = stack.enter_context(ledgers.writing(location, Home()))
            plan = self._writer.decide(decision)
            self._writer.seal_if_possible()
            self._open = stack.pop_all()
        self._stream, self._plan_end = plan[0].stream, plan[-1].index
        self._sealed_first: bool | None = None
        """Whether the plan was sealed when the first result came; None until then."""
        self.id = self._stream.without_kind
        self.closed = False
        try:
            settings = load_settings(Home(), self._writer.fingerprint)
            self._anchors = anchor_plan(self._writer, settings, self._plan_end).ids
        except BaseException:
            # The first error is the one to report.
            with suppress(EvalledgerError):
                self.close(lambda _: Summary("failed", []))
            raise

    def add(
        self,
        task: object,
        trial: object,
        scores: Mapping[str, float | None],
        *,
        error: bool,
        content: str | None = None,
        grader: str | None = None,
    ) -> None:
        """Record the result of one trial."""
        result = batches.result_fact(
            name_of(task), name_of(trial), scores, error=error, content=content, grader=grader
        )
        self._record(result)

    def retried(self, task: object, trial: object) -> None:
        """Record that an attempt at a trial failed, and will be made again."""
        self._record(RunRetried(part=0, task=name_of(task), trial=name_of(trial)))

    def amend(self, facts_for: Callable[[Part], Iterable[Fact]]) -> None:
        """Record the facts that ``facts_for`` gives, on seeing what the ledger holds."""

        def decision(context: Context) -> list[writing.EventDraft]:
            part = context.state(RUN, self._stream).facts.contents.parts[0]
            return list(map(self._event, facts_for(part)))

        self._writer.decide(decision)

    def _record(self, fact: Fact) -> None:
        if self._sealed_first is None:
            self._sealed_first = self._writer.sealed_size() > self._plan_end
        self._writer.append(self._event(fact))

    def _event(self, fact: Fact) -> writing.EventDraft:
        refs = {"anchor": self._anchors} if self._anchors else {}
        return writing.EventDraft(self._stream, fact, refs)

    def close(self, summarise: Callable[[list[Part]], Summary]) -> Summary:
        """Close the run with what ``summarise`` makes of the records that the ledger holds."""
        summaries: list[Summary] = []

        def decision(context: Context) -> list[writing.EventDraft]:
            parts = context.state(RUN, self._stream).facts.contents.parts
            summaries.append(summary := summarise(parts))
            late = [NOT_SEALED_FIRST] if self._sealed_first is False else []
            closed = RunClosed(
                ending=summary.ending,
                records=sum(map(len, parts)),
                figures=len(summary.figures),
                file=summary.file,
                unrecorded=summary.unrecorded,
                remarks=[*summary.remarks, *late],
            )
            tagged = copy(parts[0])
            tagged.tags = {
                name: {task: tag for task, tag in tags.items() if task in tagged.tried}
                for name, tags in summary.tags.items()
            }
            measures = measure_all(summary.figures, [tagged, *parts[1:]])
            facts = (*batches.tag_facts(0, tagged), *batches.figure_facts(measures), closed)
            return [writing.EventDraft(self._stream, fact) for fact in facts]

        self.closed = True
        with self._open:
            self._writer.decide(decision)
        return summaries[-1]
