"""From a reader's draft to its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ....domain.run.assessment import assess
from ....domain.run.metrics import means, measure_all
from ....domain.run.stated_plan import would_state_a_plan
from ....domain.run.values import Measure, SourceFile
from ....ledger.findings import Finding
from ..interface import Checked, Format, Options, Recorded
from ..source import Source
from .alternatives import reconsider_mismatches
from .claims import with_claim
from .draft import Draft
from .foreign import digest_of, name_of

if TYPE_CHECKING:
    from ....ledger.write.writer import Writer
    from .recording import Import


@dataclass(frozen=True, kw_only=True)
class CheckedRun(Checked):
    """A run whose figures were recomputed, and that is ready to be recorded."""

    draft: Draft
    measures: Sequence[Measure]
    path: Path
    file: SourceFile

    def refusals(self) -> list[Finding]:
        # A figure that does not recompute is a fact, and is recorded as one.
        return []

    def record(self, writer: "Writer") -> Recorded:
        """Record the run, unless the ledger holds it already."""
        return self._import.record(writer)

    @cached_property
    def _import(self) -> "Import":
        from .recording import Import

        identity = self.draft.identity or str(self.path.resolve())
        return Import(self.draft, self.measures, self.file, identity)


def run_format(
    recognises: Callable[[Source], bool], read: Callable[[Source, Options], Draft]
) -> Format:
    """Return the format of files that ``read`` turns into runs."""
    return Format(recognises, lambda source, options: check_draft(read(source, options), source))


def check_draft(draft: Draft, source: Source) -> CheckedRun:
    """Complete a reader's draft, recompute its figures, and collect the findings."""
    draft.complete_plans()
    draft.figures = draft.figures or means(draft.parts)
    for name, text in draft.options.claims:
        draft.figures = with_claim(draft.figures, draft.parts, name, text)
    reconsider_mismatches(draft)
    measures = measure_all(draft.figures, draft.parts)
    assessment = assess(draft.parts, measures, draft.ending, draft.remarks)
    file = describe_file(source, draft.companions)
    lines = list(draft.lines)
    if draft.system:
        lines.insert(0, f"System: {draft.system}")
    has_plan = would_state_a_plan(draft.format, [*draft.requests, draft.options.tasks], draft.parts)
    if not has_plan:
        lines.append(
            "No plan is stated, so missing tasks cannot be detected. Give one with --tasks."
        )
    return CheckedRun(
        format=draft.format,
        findings=assessment.findings,
        metrics=assessment.metrics,
        fields={
            "system": draft.system or None,
            "samples": sum(map(len, draft.parts)),
            "plan_stated": has_plan,
            "ending": draft.ending,
            "sha256": file.sha256,
            "settings": draft.settings | draft.conditions,
            **draft.fields,
        },
        lines=lines,
        companions=[companion.path for companion in draft.companions],
        draft=draft,
        measures=measures,
        path=source.path,
        file=file,
    )


def describe_file(source: Source, companions: Sequence[Source] = ()) -> SourceFile:
    """Return the digests of a file. A folder has those of the files that were read in it."""
    files = [each for each in (source, *companions) if not each.is_folder]
    digests = [each.unpacked_sha256 for each in files]
    content = digests[0] if len(digests) == 1 else digest_of(sorted(digests))
    return SourceFile(
        name=name_of(source.path.resolve().name),
        sha256=content if source.is_folder else source.sha256,
        content=content,
    )
