"""Recording checked runs as one imported campaign. Only what the ledger lacks is appended."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ....domain.campaign.aggregates import CELLS, campaign_of, cells_of
from ....domain.campaign.campaign_events import CampaignRegistered, CellCounts, campaign_stream
from ....domain.campaign.cell_events import (
    CellAborted,
    CellCompleted,
    CellFact,
    CellStarted,
    CheckpointBuilt,
    PairRecorded,
    PayloadsLocked,
    cell_stream,
)
from ....domain.campaign.cell_rules import scores_of
from ....domain.campaign.cell_state import Start
from ....domain.campaign.import_events import MAX_DOUBTS, Shard, SourceRead, import_stream
from ....domain.campaign.import_rules import IMPORTS
from ....domain.campaign.plan import CampaignPlan
from ....domain.common.canonical import canonical, digest
from ....domain.common.redaction import redact
from ....domain.formats.agentinputlab import rules
from ....domain.formats.agentinputlab.compare import differences
from ....domain.formats.agentinputlab.plan import PlannedCell
from ....domain.selector.guards import policy_citations
from ....ledger.errors import RefusedError
from ....ledger.format.attachments import Attachment
from ....ledger.format.leaf import Body, Leaf
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, Writer
from ...runners.campaign.runner import close_if_complete
from ..interface import Recorded
from .journal import JournalAttempt
from .results import CellResult
from .run import RunDirectory

_Step = tuple[CellFact, dict[str, Attachment]]

# Up to this size, an import that the ledger refuses leaves nothing behind.
_CELLS_PER_COMMIT = 1000
_LONGEST_DOUBT = 250
_ENDINGS = {
    "interrupted": ("interrupted", "its run's log shows no end to it"),
    "finished": ("uncounted", "it finished, but its run's index does not hold that result"),
}


@dataclass
class _History:
    """What the runs say of one cell."""

    lost: dict[str, JournalAttempt] = field(default_factory=dict[str, JournalAttempt])
    """The attempts that gave no result that counts, by the name of their worker."""
    result: CellResult | None = None
    worker: str | None = None
    """That of the attempt that gave the result."""


def record_runs(runs: Sequence[RunDirectory], writer: Writer) -> Recorded:
    """Append the runs of one campaign. An import that was cut short is finished by the next.

    Raises:
        RefusedError: The ledger has another result for one of the cells, or the campaign was
            abandoned. Nothing is written then.
        InputError: A pair is too large for an event.
    """
    plan = _plan_of(runs[0])
    importer = _Importer(writer, plan)
    cells = {cell_id: cell for run in runs for cell_id, cell in run.cells.items()}
    histories = [(cells[cell_id], history) for cell_id, history in _histories(runs).items()]
    with writer.view() as context:
        before = campaign_of(context, plan.campaign_id).status
        for cell, history in histories:
            importer.require_agreement(context, cell, history)

    def batch(start: int, context: Context) -> Iterator[EventDraft]:
        end = start + _CELLS_PER_COMMIT
        yield from importer.registration(context)
        yield from importer.cells(histories[start:end], context)
        if end >= len(histories):
            yield from importer.sources(runs, context)

    starts = range(0, max(1, len(histories)), _CELLS_PER_COMMIT)
    written = sum(len(writer.decide(partial(batch, start))) for start in starts)
    close_if_complete(writer, plan)

    with writer.view() as context:
        status = campaign_of(context, plan.campaign_id).status
        counts = CellCounts.of(plan, cells_of(context, plan.campaign_id).values())
    return Recorded(
        plan.campaign_id,
        new=written > 0 or status != before,
        fields={"cells": counts.plain(), "status": status},
        lines=[
            f"The ledger has {counts.completed:,} of its {counts.planned:,} cells; it is {status}."
        ],
        resolved=[rules.COMPLETE] if counts.completed == counts.planned else [],
    )


def _plan_of(run: RunDirectory) -> CampaignPlan:
    # The guard's digests of paths are left out, so shards from different machines get one id.
    manifest = run.plan.manifest
    unlisted = [target.key for target in manifest.benchmarks if not target.unit_ids]
    return CampaignPlan(
        manifest=manifest,
        locks=run.driver.fingerprint,
        inventories={key: run.plan.inventories[key] for key in unlisted},
        imported=True,
    )


def _histories(runs: Sequence[RunDirectory]) -> dict[str, _History]:
    histories: defaultdict[str, _History] = defaultdict(_History)
    for run in runs:
        for cell_id in run.cells:
            attempts = _by_worker(run.journal.attempts.get(cell_id, ()))
            result = run.results.get(cell_id)
            finished = [worker for worker, each in attempts.items() if each.end == "finished"]
            if result and finished:
                del attempts[finished[-1]]
            if result and histories[cell_id].result is None:
                histories[cell_id].result = result
                histories[cell_id].worker = finished[-1] if finished else None
            if attempts:
                histories[cell_id].lost |= attempts
    for history in histories.values():
        # An earlier copy of the run may show the successful attempt still under way.
        history.lost.pop(history.worker or "", None)
    return histories


def _by_worker(attempts: Sequence[JournalAttempt]) -> dict[str, JournalAttempt]:
    """Name each attempt after its start, so that a later import knows it again."""
    seen: Counter[str | None] = Counter()
    named: dict[str, JournalAttempt] = {}
    for attempt in attempts:
        seen[attempt.started_at] += 1
        named[digest([attempt.started_at, seen[attempt.started_at]])[:16]] = attempt
    return named


@dataclass(frozen=True)
class _Importer:
    """The decisions of one import. Each reads the ledger, and yields the events that it lacks."""

    writer: Writer
    plan: CampaignPlan

    def registration(self, context: Context) -> Iterator[EventDraft]:
        plan = self.plan
        if campaign_of(context, plan.campaign_id).registration is None:
            stream, fact = campaign_stream(plan.campaign_id), CampaignRegistered.of(plan)
            yield EventDraft(
                stream, fact, policy_citations(context, plan), {"plan": plan.attachment}
            )

    def cells(
        self, batch: Sequence[tuple[PlannedCell, _History]], context: Context
    ) -> Iterator[EventDraft]:
        refs = {
            CellStarted.TYPE: self._refs(context),
            PayloadsLocked.TYPE: policy_citations(context, self.plan),
        }
        for cell, history in batch:
            self.require_agreement(context, cell, history)
            stream = cell_stream(self.plan.campaign_id, cell)
            for fact, attachments in self._steps(context, cell, history):
                yield EventDraft(stream, fact, refs.get(fact.TYPE, {}), attachments)

    def sources(self, runs: Sequence[RunDirectory], context: Context) -> Iterator[EventDraft]:
        stream = import_stream(self.plan.campaign_id)
        if campaign_of(context, self.plan.campaign_id).status == "open":
            for fact in map(_source, runs):
                if fact not in context.state(IMPORTS, stream):
                    yield EventDraft(stream, fact, self._refs(context))

    def require_agreement(self, context: Context, cell: PlannedCell, history: _History) -> None:
        stream = cell_stream(self.plan.campaign_id, cell)
        if history.result is None or context.state(CELLS, stream).scores is None:
            return
        stored = [body for body in self._stored(stream) if body.type != CellStarted.TYPE]
        attempt = context.state(CELLS, stream).attempts
        held = [body.data for body in stored if body.data["attempt"] == attempt]
        if differences(held, [fact.plain() for fact, _ in self._work(history.result, attempt)]):
            finding = rules.ONE_RESULT.broken(
                f"campaign {self.plan.campaign_id} already has another result for {cell.unit_id} "
                f"({cell.model_slot}, seed {cell.seed}), so this is a second run of its plan"
            )
            raise RefusedError(f"{finding.message}; import it into another ledger", [finding])

    def _refs(self, context: Context) -> dict[str, list[str]]:
        registration = campaign_of(context, self.plan.campaign_id).registration
        return {"registration": [registration.id] if registration else []}

    def _stored(self, stream: str) -> list[Body]:
        """Return a cell's events. Its state, once it is complete, no longer says what they held."""
        store = self.writer.store
        return [Leaf.parse(raw).body for _, raw in store.stream_rows(stream, 0, store.size())]

    def _steps(self, context: Context, cell: PlannedCell, history: _History) -> Iterator[_Step]:
        stream = cell_stream(self.plan.campaign_id, cell)
        if context.state(CELLS, stream).scores is not None:
            return
        stored = self._stored(stream) if context.head(stream) else []
        known = {body.data["worker"] for body in stored if body.type == CellStarted.TYPE}

        def running() -> Start | None:
            state = context.state(CELLS, stream)
            return state.started if state.running else None

        def begin(worker: str | None) -> Iterator[_Step]:
            if started := running():
                if started.worker == worker:
                    return
                yield _abort(started, JournalAttempt(None))
            yield CellStarted.of(cell, context.state(CELLS, stream).attempts + 1, worker), {}

        for worker, attempt in history.lost.items():
            if worker not in known:
                yield from begin(worker)
            # An attempt without an end stays open: its run may still be going.
            if (started := running()) and started.worker == worker and attempt.end != "interrupted":
                yield _abort(started, attempt)
        if history.result:
            yield from begin(history.worker)
            yield from self._work(history.result, context.state(CELLS, stream).attempts)

    def _work(self, result: CellResult, attempt: int) -> Iterator[_Step]:
        state = _erasable("state", result.training.plain() if result.training else None)
        yield CheckpointBuilt(attempt=attempt, checkpoint=result.checkpoint), state
        pairs = {pair.treatment_arm_id: pair for pair in result.pairs}
        requests = {arm_id: pair.request_sha256 for arm_id, pair in pairs.items()}
        yield PayloadsLocked(attempt=attempt, payloads=result.payloads, requests=requests), {}
        receipts = iter(result.resource_receipts)
        for pair in result.pairs:
            own = [next(receipts).plain() for _ in pair.resource_receipt_sha256s]
            yield PairRecorded(attempt=attempt, pair=pair), _erasable("resources", own)
        yield CellCompleted(attempt=attempt, scores=scores_of(self.plan, result.terms, pairs)), {}


def _abort(started: Start, attempt: JournalAttempt) -> _Step:
    category, message = _ENDINGS.get(attempt.end, (attempt.category, attempt.message))
    return CellAborted(attempt=started.attempt, category=category, message=message), {}


def _erasable(name: str, value: Any) -> dict[str, Attachment]:
    return {name: Attachment.erasable(canonical(value))} if value else {}


def _source(run: RunDirectory) -> SourceRead:
    index, count = run.plan.shard_index, run.plan.shard_count
    doubts = [redact(f.message, _LONGEST_DOUBT) for f in run.findings if f.rule is rules.JOURNAL]
    if len(doubts) > MAX_DOUBTS:
        doubts[MAX_DOUBTS - 1 :] = [f"there were {len(doubts) - MAX_DOUBTS + 1:,} more doubts"]
    return SourceRead(
        identity_hash=run.identity.identity_hash,
        plan_hash=run.plan.hash,
        driver_hash=run.identity.driver_hash,
        shard=None if index is None or count is None else Shard(index=index, count=count),
        results=len(run.results),
        result_set_hash=run.result_set_hash,
        prerequisites=digest(run.driver.prerequisites()) if run.driver.guard else None,
        doubts=doubts,
    )
