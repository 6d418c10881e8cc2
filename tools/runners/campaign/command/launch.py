"""One launch of a command: record its start, run it, read its output, and record its end.

The start is one commit with the starts of its cells, and the end is one commit with their results.
A run that is killed between the two leaves the output's folder, and the next run ends the launch
from that before it starts another. So killing a run buys no second answer.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import file_digest, sha256
from pathlib import Path

from .....domain.campaign.aggregates import CELLS, campaign_of
from .....domain.campaign.cell_events import ABSENT, AttemptStep, CellAborted, cell_stream
from .....domain.campaign.gate_rules import live_approvals
from .....domain.campaign.launch_events import (
    RESULTS,
    LaunchBatch,
    LaunchEnded,
    LaunchEnding,
    LaunchResults,
    LaunchStarted,
    OutputFile,
)
from .....domain.campaign.launch_rules import LAUNCHES
from .....domain.campaign.trial_cells import TARGET, PlannedTrial
from .....domain.campaign.trial_events import (
    TRANSCRIPT,
    OutputGraded,
    OutputRecorded,
    TrialStarted,
)
from .....domain.common.canonical import canonical
from .....domain.common.redaction import redact
from .....domain.run.assessment import abbreviate_list
from .....ledger.errors import InputError, RefusedError, StorageError
from .....ledger.format.attachments import Attachment
from .....ledger.rules.aggregate import Context
from .....ledger.write.writer import EventDraft
from ....usercode.sources import is_file
from ..attempt import RunContext
from ..runtime import RuntimeLost
from .harness import HarnessCommand
from .results import HeldResults, hold_to_plan

# An event's body holds 32 KiB.
_FILES_IN_BODY = 20
_LONGEST_NAME = 200
# A shell or a container exits with 128 plus the signal that ended its child: SIGKILL or SIGTERM.
_KILLED_UNDER_A_SHELL = (137, 143)


@dataclass
class LaunchOutcome:
    """What the end of one launch recorded."""

    completed: int = 0
    aborts: list[tuple[PlannedTrial, CellAborted]] = field(
        default_factory=list[tuple[PlannedTrial, CellAborted]]
    )
    warnings: list[str] = field(default_factory=list[str])
    misfit: bool = False
    """The output does not fit the plan, and that of another launch would not either."""


class BatchLaunch:
    """Takes one batch a step further: ends a launch that a dead run left, or makes a new one."""

    def __init__(
        self, run_context: RunContext, harness: HarnessCommand, batch: LaunchBatch
    ) -> None:
        self._run_context, self._harness, self._batch = run_context, harness, batch
        self._plan = harness.plan
        self._stream = batch.stream(self._plan.campaign_id)

    def end_if_left(self) -> LaunchOutcome | None:
        """End the launch that a dead run left open, if there is one."""
        with self._run_context.writer.view() as context:
            launches = context.state(LAUNCHES, self._stream)
        left = launches.started
        if left is None or not launches.running or self._run_context.claim.is_held(left.worker):
            return None
        return self._end(left, "interrupted", None)

    def run(self, stop: threading.Event) -> LaunchOutcome | None:
        """Launch the command. Return None if the batch is settled, or is someone else's.

        Raises:
            RefusedError: The campaign may not go on.
            RuntimeLost: The program cannot be started.
        """
        self._run_context.watch.require_unchanged()
        with self._run_context.writer.view() as context:
            started = self._due(context)
        if started is None:
            return None
        out = self._harness.out_of(started)
        try:
            out.mkdir(parents=True)
        except OSError as error:
            raise StorageError(f"cannot make {out}: {error.strerror}; check who owns it") from None
        recorded: Sequence[object] = ()
        try:
            recorded = self._run_context.writer.decide(lambda now: self._starts(started, now))
        finally:
            if not recorded:
                out.rmdir()
        if not recorded:
            return None
        try:
            ending, exit_code = self._harness.run(started, stop)
        except OSError as error:
            self._end(started, "not_started", None)
            raise RuntimeLost(
                f"the command cannot be started: {error.strerror}. Mend that, and run it again"
            ) from None
        try:
            self._run_context.watch.require_unchanged()
        except RefusedError:
            # What may have been made from other files than the plan's must not count.
            self._end(started, ending, exit_code, "a file of the plan changed while it ran")
            raise
        return self._end(started, ending, exit_code)

    def is_due(self) -> bool:
        """Say whether the batch has cells without a result, and a launch left for them."""
        with self._run_context.writer.view() as context:
            return self._due(context) is not None

    def _due(self, context: Context) -> LaunchStarted | None:
        launches = context.state(LAUNCHES, self._stream)
        used_up = launches.number >= self._plan.conditions.max_attempts
        if launches.running or used_up or not self._waiting(context):
            return None
        return self._plan.fact_class(LaunchStarted)(
            launch=launches.number + 1,
            system=self._batch.system,
            trial=self._batch.trial,
            worker=self._run_context.claim.name,
        )

    def _waiting(self, context: Context) -> list[PlannedTrial]:
        """Return the batch's cells that have no result."""
        return [
            cell
            for cell in self._batch.cells(self._plan)
            if context.state(CELLS, cell_stream(self._plan.campaign_id, cell)).scores is None
        ]

    def _starts(self, started: LaunchStarted, context: Context) -> Iterator[EventDraft]:
        if self._due(context) != started:
            return
        plan, signer, refs = self._plan, self._run_context.signer, dict(self._run_context.refs)
        if plan.gated:
            refs["approval"] = live_approvals(context, plan, TARGET)
        yield EventDraft(self._stream, started, refs, signer=signer)
        refs = {**refs, "launch": [context.head(self._stream) or ""]}
        for cell in self._waiting(context):
            fact = plan.fact_class(TrialStarted).of(cell, started.launch, started.worker)
            yield EventDraft(cell_stream(plan.campaign_id, cell), fact, refs, signer=signer)

    def _end(
        self,
        started: LaunchStarted,
        ending: LaunchEnding,
        exit_code: int | None,
        unread: str | None = None,
    ) -> LaunchOutcome:
        """Read the output, unless ``unread`` says why not, and record the end and the cells."""
        out, held = self._harness.out_of(started), HeldResults()
        files = _digests(out)
        if not out.is_dir():
            unread = "its output's folder is gone, or is on another machine"
        if not files and unread is None and exit_code == 0:
            unread = (
                "it left {out} empty. That is a folder, so have the command write a file into it, "
                'such as "{out}/results.csv". There is no shell, so > redirects nothing'
            )
        if files and unread is None:
            held, unread = self._read(out, exit_code)
        ended = self._plan.fact_class(LaunchEnded)(
            launch=started.launch,
            ending=ending,
            exit_code=exit_code,
            files=len(files),
            outputs=files[:_FILES_IN_BODY],
            results=0,
            refused=len(held.refused),
            unread=unread and redact(unread),
        )
        events = self._run_context.writer.decide(lambda now: self._ends(ended, files, held, now))
        cells = {cell.cell_id: cell for cell in self._batch.cells(self._plan)}
        lacks_trials = held.lacks_trials and exit_code == 0
        outcome = LaunchOutcome(misfit=held.misfit is not None or lacks_trials)
        for event in events:
            if isinstance(event.fact, CellAborted):
                outcome.aborts.append((cells[event.stream.last], event.fact))
            elif isinstance(event.fact, OutputGraded):
                outcome.completed += 1
        launch = f"launch {started.launch} for {self._batch.in_words()}"
        if exit_code != 0:
            outcome.warnings.append(f"{launch} {ended.how_it_ended()}; its output is in {out}")
        if held.refused:
            listed = redact(abbreviate_list(held.refused))
            outcome.warnings.append(f"{launch}: refused the results outside the plan: {listed}")
        if ended.unread:
            outcome.warnings.append(f"{launch}: {ended.unread}")
        return outcome

    def _read(self, out: Path, exit_code: int | None) -> tuple[HeldResults, str | None]:
        """Return the results in a folder, and why any part of it does not count."""
        harness, metrics = self._harness, list(self._plan.metrics_by_name)
        read = partial(harness.reader.output, out, metrics, keep_text=harness.keep_text)
        killed = exit_code is None or exit_code < 0 or exit_code in _KILLED_UNDER_A_SHELL
        output = read(killed=killed)
        if output.unreadable and not killed and exit_code != 0:
            # A harness that fails by itself may also stop in the middle of a line.
            output = max(output, read(killed=True), key=lambda each: len(each.rows))
        held = hold_to_plan(output, self._plan, self._batch)
        return held, held.misfit or "; ".join(output.unreadable[:3]) or None

    def _ends(
        self, ended: LaunchEnded, files: list[OutputFile], held: HeldResults, context: Context
    ) -> Iterator[EventDraft]:
        plan, signer = self._plan, self._run_context.signer
        launches = context.state(LAUNCHES, self._stream)
        if not launches.running or launches.number != ended.launch:
            return  # Another resumed run has ended it.
        waiting = self._waiting(context)
        scores = {
            cell.cell_id: held.scores[cell.task, cell.trial]
            for cell in waiting
            if (cell.task, cell.trial) in held.scores
        }
        attachments = {RESULTS: Attachment.plain(canonical(LaunchResults(scores=scores).plain()))}
        if len(files) > len(ended.outputs):
            attachments["outputs"] = Attachment.plain(canonical([each.plain() for each in files]))
        counted = ended.model_copy(update={"results": len(scores)})
        yield EventDraft(self._stream, counted, {}, attachments, signer)
        refs = {"launch": [context.head(self._stream) or ""]}
        is_open = campaign_of(context, plan.campaign_id).status == "open"
        for cell in waiting:
            for fact in self._steps(cell, ended, held, is_open=is_open):
                text: dict[str, Attachment] = {}
                if isinstance(fact, OutputRecorded):
                    text = _transcript(held.transcripts.get((cell.task, cell.trial)))
                yield EventDraft(cell_stream(plan.campaign_id, cell), fact, refs, text, signer)

    def _steps(
        self, cell: PlannedTrial, ended: LaunchEnded, held: HeldResults, *, is_open: bool
    ) -> list[AttemptStep]:
        """Return the facts that end one cell's attempt."""
        plan, place, attempt = self._plan, (cell.task, cell.trial), ended.launch
        if not is_open:
            category, message = "stopped", "the campaign was abandoned while the command ran"
        elif place in held.scores:
            usage = held.usage.get(place, {})
            return [
                plan.fact_class(OutputRecorded)(attempt=attempt, metrics={}, usage=usage),
                plan.fact_class(OutputGraded)(attempt=attempt, scores=held.scores[place]),
            ]
        elif place in held.faults:
            category, message = "metrics", held.faults[place]
        else:
            category = ABSENT
            message = f"the launch {ended.how_it_ended()}, and gave no result for it"
            if ended.unread:
                message += f": {ended.unread}"
            elif self._batch.trial is None and cell.trial and ended.exit_code == 0:
                message += f". The command needs {{trial}}, or to run {plan.trials} trials itself"
        aborted = plan.fact_class(CellAborted)
        return [aborted(attempt=attempt, category=category, message=redact(message))]


def _digests(out: Path) -> list[OutputFile]:
    """Return the digest of each file under a folder that can be read."""
    files: list[OutputFile] = []
    for path in sorted(filter(is_file, out.rglob("*"))):
        try:
            with path.open("rb") as file:
                digest = file_digest(file, sha256).hexdigest()
        except OSError:
            continue  # Reading the results reports it, if it is a file of results.
        name = redact(path.relative_to(out).as_posix(), _LONGEST_NAME)
        files.append(OutputFile(name=name, sha256=digest))
    return files


def _transcript(record: object) -> dict[str, Attachment]:
    """Return what an output carries. A record that cannot be stored must not cost the result."""
    if record is None:
        return {}
    try:
        return {TRANSCRIPT: Attachment.erasable(canonical({"input": {}, "output": record}))}
    except InputError:
        return {}
