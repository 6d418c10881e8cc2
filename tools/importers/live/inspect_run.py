"""One Inspect task, recorded as it runs. It takes Inspect's records as plain data."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ....domain.run.events import ResultsCarried, RunExtended
from ....domain.run.part import Part
from ....ledger.errors import InputError, RefusedError
from ....ledger.rules.aggregate import Fact
from ....projections.run.report import changes
from .. import Options
from ..examine import examine
from ..harnesses.inspect_log import add_figures, begin, early_stops
from ..harnesses.inspect_records import Header, Sample
from ..scores import Draft, batches
from ..scores.checked import CheckedRun
from ..scores.foreign import name_of
from .stream import LiveStream, Summary

_FORMAT = "inspect"


class InspectRun:
    """The live run of one Inspect task. Making one records its plan."""

    def __init__(self, location: str, spec: object) -> None:
        header = Header.parse({"eval": spec}, "Inspect's task")
        draft = begin(header, _FORMAT, header.eval.task, Options())
        self._spec, self._listed = header.eval, set(draft.parts[0].listed)
        self._started = datetime.now(UTC)
        self.stream = LiveStream(location, header.eval.task, draft)

    def expect(self, sample_id: object) -> None:
        """Add a sample to the plan, if a SampleSource made it after the task began."""
        task = name_of(sample_id)
        if self._listed and task not in self._listed:
            self.stream.amend(lambda _: [RunExtended(part=0, tasks=[task])])
            self._listed.add(task)

    def add(self, record: object) -> None:
        """Record a sample that has ended."""
        sample = Sample.parse(record, "Inspect's sample")
        self.expect(sample.id)
        self.stream.add(
            sample.id,
            sample.epoch,
            sample.numbers(),
            error=sample.error is not None,
            content=sample.content(self._spec),
            grader=sample.grader(),
        )

    def close(self, log: object, path: Path) -> Summary:
        """Close the run, and count what its log holds that the ledger does not."""
        header = Header.parse(log, "Inspect's log")
        logged = _readable(path)
        # What the ledger refuses here is counted as a gap, and must not keep the run open.
        with suppress(RefusedError):
            if logged:
                self._carry_over(logged.draft)
            self._leave_out(early_stops(header), logged.draft.parts[0] if logged else Part())

        def summarise(parts: list[Part]) -> Summary:
            file = logged and logged.file
            if logged and any(logged.draft.parts):
                draft = logged.draft
                gap = sum(
                    each.kind in ("added", "rescored") for each in changes(parts, draft.parts)
                )
            else:
                draft = begin(header, _FORMAT, header.eval.task, Options())
                draft.parts = parts
                add_figures(draft, header)
                gap = max(0, (header.records or 0) - len(parts[0]))
            return Summary(
                draft.ending, draft.figures, file, gap, draft.remarks, draft.parts[0].tags
            )

        return self.stream.close(summarise)

    def _carry_over(self, log: Draft) -> None:
        """Record the samples that ended before this task began. A retry reuses them unheard."""
        earlier = {
            key
            for key, time in log.completed_at.items()
            if datetime.fromisoformat(time).astimezone(UTC) < self._started
        }

        def facts(held: Part) -> Iterator[Fact]:
            new = log.parts[0].only({key for key in earlier if not held.holds(*key)})
            return batches.results_facts(0, new, ResultsCarried)

        for task, _ in sorted(earlier):
            self.expect(task)
        self.stream.amend(facts)

    def _leave_out(self, stops: set[tuple[str, str]], logged: Part) -> None:
        """Record the epochs that early stopping skipped, and those that the log excludes."""

        def facts(held: Part) -> Iterator[Fact]:
            part = Part()
            part.skipped = {key for key in stops if not held.holds(*key)}
            part.excluded = {
                name: keys & held.unscored(name) for name, keys in logged.excluded.items()
            }
            return batches.left_out_facts(0, part)

        for task, _ in sorted(stops):
            self.expect(task)
        self.stream.amend(facts)


def _readable(path: Path) -> CheckedRun | None:
    """Read the log, unless it is in a bucket or past our limits. Then only counts are compared."""
    with suppress(InputError):
        if isinstance(checked := examine(path, Options()), CheckedRun):
            return checked
    return None
