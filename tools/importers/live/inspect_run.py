"""One Inspect task, recorded as it runs. It takes Inspect's records as plain data."""

from pathlib import Path

from ....domain.run.part import Part
from ....projections.run.report import changes
from .. import Options
from ..examine import examine
from ..harnesses.inspect_log import Header, Sample, add_figures, begin
from ..scores.checked import CheckedRun
from .stream import LiveStream, Summary

_FORMAT = "inspect"


class InspectRun:
    """The live run of one Inspect task. Making one records its plan."""

    def __init__(self, location: str, spec: object) -> None:
        header = Header.parse({"eval": spec}, "Inspect's task")
        draft = begin(header, _FORMAT, header.eval.task, Options())
        self.stream = LiveStream(location, header.eval.task, draft)

    def add(self, record: object) -> None:
        """Record a sample that has ended."""
        sample = Sample.parse(record, "Inspect's sample")
        failed = sample.error is not None
        self.stream.add(
            sample.id, sample.epoch, sample.numbers(), error=failed, content=sample.content()
        )

    def close(self, log: object, path: Path) -> Summary:
        """Close the run, and count what its log holds that the ledger does not."""
        header = Header.parse(log, "Inspect's log")
        # A log in a bucket is out of reach, and only its header's counts can be compared.
        checked = examine(path, Options()) if path.is_file() else None
        logged = checked if isinstance(checked, CheckedRun) else None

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
