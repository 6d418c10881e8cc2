"""Putting a checked run on the ledger, whole or not at all."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, cast

from ....domain.catalog import CATALOG
from ....domain.run.aggregate import PREFIX, RUN, Run
from ....domain.run.assessment import SAME_FILE
from ....domain.run.facts import RunClosed, RunOpened
from ....domain.run.values import Measure, SourceFile
from ....ledger import writer as writing
from ....ledger.aggregate import Context
from ....ledger.audit import Trust, audit
from ....ledger.errors import EvidenceError
from ....ledger.history import History
from ....projections.runs import changes, contents_of, supersession
from ..interface import Recorded
from . import batches
from .draft import Draft
from .foreign import digest_of

# An id ends in the starts of its lineage and of its content. So an import can find the runs that
# concern it without loading the records of all the others.
_MARK = 6


def opening(
    draft: Draft, mode: Literal["live", "imported"], identity: str, supersedes: str | None = None
) -> RunOpened:
    options = draft.options
    selection = digest_of([draft.fields.get("columns"), sorted(options.where)])
    requests: list[object] = [[name.casefold(), text] for name, text in options.claims]
    requests += [options.tasks] if options.tasks else []
    requests += ["text"] if draft.transcripts else []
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
    bare = re.sub(r"(\.(gz|jsonl?|eval|[ct]sv|txt))+$", "", name.casefold())
    slug = "-".join(re.findall(r"[a-z0-9]+(?:\.[a-z0-9]+)*", bare))[-60:].strip("-.") or "run"
    first = f"{PREFIX}{slug}-{lineage[:_MARK]}{content[:_MARK]}"
    names = (first if number == 1 else f"{first}-{number}" for number in count(1))
    return next(stream for stream in names if context.head(stream) is None)


@dataclass
class _Import:
    draft: Draft
    measures: Sequence[Measure]
    file: SourceFile
    opened: RunOpened

    def is_held_by(self, run: Run) -> bool:
        opened, closed = run.opened, run.closed
        if opened is None or closed is None or closed.file is None or closed.unrecorded:
            return False
        return (
            closed.file.content == self.file.content
            and opened.selection == self.opened.selection
            and set(opened.requests) >= set(self.opened.requests)
        )

    def drafts(self, stream: str, earlier: tuple[str, Run] | None) -> Iterator[writing.Draft]:
        draft, opened, refs = self.draft, self.opened, {}
        if earlier:
            opened = opened.model_copy(update={"supersedes": earlier[0].removeprefix(PREFIX)})
            refs = {"supersedes": [earlier[1].opened_id or ""]}
        yield writing.Draft(stream, opened, refs)
        yield from (writing.Draft(stream, fact) for fact in batches.plan_facts(draft.parts))
        for index, part in enumerate(draft.parts):
            yield from (writing.Draft(stream, fact) for fact in batches.results_facts(index, part))
            texts = draft.transcripts.get(index, [])
            for fact, attachments in batches.transcript_facts(index, part, texts):
                yield writing.Draft(stream, fact, attachments=attachments)
        yield from (writing.Draft(stream, fact) for fact in batches.figure_facts(self.measures))
        closed = RunClosed(
            ending=draft.ending,
            records=sum(map(len, draft.parts)),
            figures=len(self.measures),
            file=self.file,
            unrecorded=0,
            remarks=draft.remarks,
        )
        yield writing.Draft(stream, closed)


def record_run(
    writer: writing.Writer,
    draft: Draft,
    measures: Sequence[Measure],
    file: SourceFile,
    identity: str,
) -> Recorded:
    """Record a run, unless the ledger holds it. It supersedes the last run of its lineage."""
    job = _Import(draft, measures, file, opening(draft, "imported", identity))
    held: dict[str, Run] = {}

    def decision(context: History) -> Iterator[writing.Draft]:
        lineage, content = job.opened.lineage, file.content
        streams = filter(RUN.owns, context.streams_under(PREFIX))
        related = [name for name in streams if lineage[:_MARK] in name or content[:_MARK] in name]
        held.clear()
        held.update((name, context.state(RUN, name)) for name in related)
        if any(map(job.is_held_by, held.values())):
            return
        kin = [
            each for each in held.items() if each[1].opened and each[1].opened.lineage == lineage
        ]
        stream = stream_for(file.name, lineage, content, context)
        yield from job.drafts(stream, kin[-1] if kin else None)

    events = writer.decide(lambda context: decision(cast("History", context)))
    names = {
        run.closed.file.name: stream.removeprefix(PREFIX)
        for stream, run in held.items()
        if run.closed and run.closed.file and run.closed.file.content == file.content
    }
    findings = [
        SAME_FILE.broken(f"{file.name} has the same content as {name}, recorded as {run_id}")
        for name, run_id in names.items()
        if name.removesuffix(".gz") != file.name.removesuffix(".gz")
    ]
    if not events:
        stream = [name for name, run in held.items() if job.is_held_by(run)][-1]
        return Recorded(stream.removeprefix(PREFIX), False, findings)
    run_id, opened = events[0].stream.removeprefix(PREFIX), events[0].fact
    if not isinstance(opened, RunOpened) or opened.supersedes is None:
        return Recorded(run_id, True, findings)
    # The earlier records are about to be quoted, so they are read through an audit.
    audited = audit(writer.store, CATALOG, Trust([writer.fingerprint]))
    if not audited.intact:
        raise EvidenceError(f"{run_id} was recorded, but the ledger is damaged", audited.findings)
    before = contents_of(opened.supersedes, audited).parts
    fields, sentence = supersession(opened.supersedes, list(changes(before, draft.parts)))
    return Recorded(run_id, True, findings, fields, [sentence])
