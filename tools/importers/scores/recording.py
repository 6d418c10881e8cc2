"""Putting a checked run on the ledger, whole or not at all."""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Literal, cast

import orjson

from ....domain.catalog import CATALOG
from ....domain.run.aggregate import PREFIX, RUN, Run
from ....domain.run.assessment import SAME_FILE
from ....domain.run.events import RunClosed, RunOpened, RunRetried, RunTextAdded, RunTranscribed
from ....domain.run.values import Measure, SourceFile
from ....ledger.audit.run import Trust, audit
from ....ledger.errors import EvidenceError
from ....ledger.findings import Finding
from ....ledger.format.attachments import Attachment
from ....ledger.format.names import StreamName
from ....ledger.rules.aggregate import Context, Fact
from ....ledger.rules.history import History
from ....ledger.write import writer as writing
from ....projections.run.outline import contents_of
from ....projections.run.report import changes, supersession
from ..interface import Recorded
from . import batches
from .draft import Draft
from .foreign import digest_of

# An id ends in the starts of its lineage and of its content. So an import can find the runs that
# concern it without loading the records of all the others.
_ID_DIGITS = 6
_TEXT = "text"


def opening(
    draft: Draft, mode: Literal["live", "imported"], identity: str, supersedes: str | None = None
) -> RunOpened:
    """Return the fact that opens a draft's run."""
    options = draft.options
    chosen: list[object] = [draft.fields.get("columns"), sorted(options.where)]
    # Options that release 0.1.0 lacked count only where given, so that its imports are recognised.
    later = {"pass mark": options.pass_mark, "repeats": options.repeats, "rows": options.rows}
    if any(value is not None for value in later.values()):
        chosen.append(later)
    selection = digest_of(chosen)
    requests: list[object] = [[name.casefold(), text] for name, text in options.claims]
    requests += [*draft.requests, *(["tag", name] for name in options.tag_columns)]
    if options.tasks:
        requests.append(options.tasks)
    if draft.transcripts:
        requests.append(_TEXT)
    return RunOpened(
        mode=mode,
        format=draft.format,
        system=draft.system,
        settings=draft.settings,
        conditions=draft.conditions,
        lineage=digest_of([identity, selection]),
        selection=selection,
        requests=sorted(set(map(digest_of, requests))),
        supersedes=supersedes,
    )


def stream_for(name: str, lineage: str, content: str, context: Context) -> str:
    """Return a stream that is not yet in use."""
    bare = re.sub(r"(\.(gz|jsonl?|eval|[ct]sv|txt|xlsx|parquet|zip))+$", "", name.casefold())
    slug = "-".join(re.findall(r"[a-z0-9]+(?:\.[a-z0-9]+)*", bare))[-60:].strip("-.") or "run"
    first = f"{PREFIX}{slug}-{lineage[:_ID_DIGITS]}{content[:_ID_DIGITS]}"
    names = (first if number == 1 else f"{first}-{number}" for number in count(1))
    return next(stream for stream in names if context.head(stream) is None)


class Import:
    """A run that is ready to be recorded. It takes the draft's records for its own."""

    def __init__(
        self, draft: Draft, measures: Sequence[Measure], file: SourceFile, identity: str
    ) -> None:
        self._file = file
        self._opened = opening(draft, "imported", identity)
        # The records are compressed to free memory, which the writer is about to need.
        self._packed = [
            (type(fact), zlib.compress(orjson.dumps(fact.plain()), 1), attachments)
            for fact, attachments in _facts(draft, measures, file)
        ]
        draft.parts.clear()
        draft.transcripts.clear()

    def record(self, writer: writing.Writer) -> Recorded:
        """Record the run, unless the ledger holds it. It supersedes the last of its lineage."""
        related: dict[str, Run] = {}
        events = writer.decide(lambda context: self._decide(cast("History", context), related))
        findings = list(self._same_file_findings(related))
        if not events:
            stream = [name for name, run in related.items() if self._is_held_by(run)][-1]
            held = StreamName(stream).without_kind
            lines = [
                f"This version was superseded by {StreamName(name).without_kind}."
                for name, run in related.items()
                if run.opened and run.opened.supersedes == held
            ]
            return Recorded(held, False, findings, {}, lines)
        run_id, opened = events[0].stream.without_kind, events[0].fact
        del events
        if isinstance(opened, RunTextAdded):
            return Recorded(run_id, True, findings, {}, ["The text was added to the live run."])
        if not isinstance(opened, RunOpened) or opened.supersedes is None:
            return Recorded(run_id, True, findings)
        # The earlier records are about to be quoted, so they are read through an audit.
        audited = audit(writer.store, CATALOG, Trust([writer.fingerprint]))
        if not audited.intact:
            message = f"{run_id} was recorded, but the ledger is damaged"
            raise EvidenceError(message, audited.findings)
        before, after = (contents_of(each, audited).parts for each in (opened.supersedes, run_id))
        fields, sentence = supersession(opened.supersedes, list(changes(before, after)))
        return Recorded(run_id, True, findings, fields, [sentence])

    def _decide(self, ledger: History, related: dict[str, Run]) -> Iterator[writing.EventDraft]:
        """Yield the run's events, and leave in ``related`` the runs that were looked at."""
        opened, lineage, content = self._opened, self._opened.lineage, self._file.content
        related.clear()
        for name in filter(RUN.owns, ledger.streams_under(PREFIX)):
            if lineage[:_ID_DIGITS] in name or content[:_ID_DIGITS] in name:
                related[name] = ledger.state(RUN, name)
        if any(map(self._is_held_by, related.values())):
            return
        for name, run in related.items():
            is_live = run.opened is not None and run.opened.mode == "live"
            if is_live and self._is_held_by(run._replace(has_added_text=True)):
                yield from self._added_text(name)
                return
        refs: dict[str, list[str]] = {}
        for name, run in related.items():
            if run.opened and run.opened_id and run.opened.lineage == lineage:
                opened = opened.model_copy(update={"supersedes": StreamName(name).without_kind})
                refs = {"supersedes": [run.opened_id]}
        stream = stream_for(self._file.name, lineage, content, ledger)
        yield writing.EventDraft(stream, opened, refs)
        for kind, packed, attachments in self._packed:
            fact = kind.parse(orjson.loads(zlib.decompress(packed)), kind.TYPE)
            yield writing.EventDraft(stream, fact, attachments=attachments)

    def _added_text(self, stream: str) -> Iterator[writing.EventDraft]:
        """Yield the transcripts alone, for a live run that holds everything else."""
        for kind, packed, attachments in self._packed:
            if kind is RunTranscribed:
                data = orjson.loads(zlib.decompress(packed)) | {"content": self._file.content}
                fact = RunTextAdded.parse(data, RunTextAdded.TYPE)
                yield writing.EventDraft(stream, fact, attachments=attachments)

    def _is_held_by(self, run: Run) -> bool:
        opened, closed = run.opened, run.closed
        if opened is None or closed is None or closed.file is None or closed.unrecorded:
            return False
        requests = set(opened.requests)
        if run.has_added_text:
            requests.add(digest_of(_TEXT))
        return (
            closed.file.content == self._file.content
            and opened.selection == self._opened.selection
            and requests >= set(self._opened.requests)
        )

    def _same_file_findings(self, related: dict[str, Run]) -> Iterator[Finding]:
        own = self._file
        for stream, run in related.items():
            file = run.closed and run.closed.file
            renamed = file and file.name.removesuffix(".gz") != own.name.removesuffix(".gz")
            if file and renamed and file.content == own.content:
                yield SAME_FILE.broken(
                    f"{own.name} has the same content as {file.name}, "
                    f"recorded as {StreamName(stream).without_kind}"
                )


def _facts(
    draft: Draft, measures: Sequence[Measure], file: SourceFile
) -> Iterator[tuple[Fact, dict[str, Attachment]]]:
    """Yield all that follows the opening."""
    yield from ((fact, {}) for fact in batches.plan_facts(draft.parts))
    for index, task, trial in draft.retried:
        if draft.parts[index].holds(task, trial):  # --tasks may have left it out.
            yield RunRetried(part=index, task=task, trial=trial), {}
    for index, part in enumerate(draft.parts):
        yield from ((fact, {}) for fact in batches.results_facts(index, part))
        yield from ((fact, {}) for fact in batches.tag_facts(index, part))
        yield from ((fact, {}) for fact in batches.left_out_facts(index, part))
        yield from batches.transcript_facts(index, part, draft.transcripts.get(index, []))
    yield from ((fact, {}) for fact in batches.figure_facts(measures))
    closed = RunClosed(
        ending=draft.ending,
        records=sum(map(len, draft.parts)),
        figures=len(measures),
        file=file,
        unrecorded=0,
        remarks=draft.remarks,
    )
    yield closed, {}
