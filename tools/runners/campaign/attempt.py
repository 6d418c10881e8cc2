"""One attempt at one cell. Each step is durable before the next one begins."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ....domain.campaign import cell_rules
from ....domain.campaign.aggregates import CELLS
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
from ....domain.campaign.cell_state import Cell
from ....domain.campaign.gate_rules import live_approvals
from ....domain.campaign.plan import CampaignPlan
from ....domain.common.canonical import canonical
from ....domain.common.redaction import redact, screen
from ....domain.formats.agentinputlab.cell_payload import TrainingState
from ....domain.formats.agentinputlab.compact import CheckpointIdentity, PayloadIdentity
from ....domain.formats.agentinputlab.plan import PlannedCell
from ....domain.selector.guards import policy_citations
from ....ledger.errors import EvalledgerError, InputError, RefusedError
from ....ledger.format.attachments import Attachment
from ....ledger.format.signing import Signer
from ....ledger.rules import checks
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, Writer
from ...operations.claims import Claim
from ...usercode.file_guard import FileChangeGuard
from .runtime import ArenaFailure, CampaignRuntime, RuntimeLost
from .steps import Steps

# These refuse every cell alike, so they end the run. Any other refusal ends one attempt.
_STOPS_THE_RUN = (cell_rules.OPEN, cell_rules.RUNNER, checks.KEY, checks.DECIDABLE)


@dataclass(frozen=True)
class RunContext:
    """What all the attempts of one run share."""

    writer: Writer
    plan: CampaignPlan
    signer: Signer
    claim: Claim
    watch: FileChangeGuard
    refs: Mapping[str, Sequence[str]]
    """What every start cites, besides an approval."""


class CellAttempt:
    """Starts one attempt at a cell, runs its steps, and records how it ended."""

    def __init__(self, run_context: RunContext, cell: PlannedCell) -> None:
        self._run_context = run_context
        self._cell = cell
        self._stream = cell_stream(run_context.plan.campaign_id, cell)
        self.number = 0

    def run(self, runtime: CampaignRuntime) -> CellAborted | CellCompleted | None:
        """Return how the attempt ended; None if the cell is settled, or is someone else's.

        Raises:
            RefusedError: No cell of this campaign may go on.
            RuntimeLost: No cell can be run for now.
        """
        try:
            if not self._run_context.writer.decide(self._start):
                return None
            try:
                return self._work(runtime)
            except ArenaFailure as failure:
                return self._abort(failure)
        except KeyboardInterrupt:
            with suppress(EvalledgerError):
                self._abort(ArenaFailure("the run was interrupted", "interrupted"))
            raise
        except (RefusedError, RuntimeLost) as refusal:
            with suppress(EvalledgerError):
                self._abort(ArenaFailure(str(refusal), "stopped"))
            raise

    def _start(self, context: Context) -> list[EventDraft]:
        run_context, plan = self._run_context, self._run_context.plan
        state = context.state(CELLS, self._stream)
        drafts: list[EventDraft] = []
        if state.running and state.started:
            if run_context.claim.is_held(state.started.worker):
                return []
            message = "its process ended without recording why"
            aborted = plan.fact_class(CellAborted)
            fact = aborted(attempt=state.attempts, category="interrupted", message=message)
            drafts.append(self._draft(fact))
        if state.scores is None and state.attempts < plan.conditions.max_attempts:
            self.number, refs = state.attempts + 1, dict(run_context.refs)
            if self._cell.target_key in plan.gated:
                refs["approval"] = live_approvals(context, plan, self._cell.target_key)
            started = plan.fact_class(CellStarted).of(
                self._cell, self.number, run_context.claim.name
            )
            drafts.append(EventDraft(self._stream, started, refs, signer=run_context.signer))
        else:
            self.number = 0
        return drafts

    def _work(self, runtime: CampaignRuntime) -> CellCompleted | None:
        if not self.number:
            return None
        plan, number, earlier = self._run_context.plan, self.number, self._state()
        steps = Steps(runtime, plan.terms(self._cell))

        checkpoint = steps.checkpoint()
        identity = CheckpointIdentity.of(checkpoint)
        state = None if earlier.checkpoint else TrainingState.of(checkpoint).plain()
        built = plan.fact_class(CheckpointBuilt)(attempt=number, checkpoint=identity)
        self._record(built, state=state)

        payloads = steps.payloads(checkpoint, identity)
        requests = steps.requests(identity, payloads)
        locked = plan.fact_class(PayloadsLocked)(
            attempt=number,
            payloads=[PayloadIdentity.of(each) for each in payloads.values()],
            requests={arm_id: request.hash for arm_id, request in requests.items()},
        )
        inputs = {arm_id: each.payload for arm_id, each in payloads.items()}
        self._record(locked, payloads=None if earlier.locked else inputs)

        pairs = dict(earlier.pairs)
        for arm_id in (each for each in requests if each not in earlier.pairs):
            if not self._ours(self._state()):
                return None
            pairs[arm_id], traces, resources = steps.pair(checkpoint, identity, requests[arm_id])
            fact = plan.fact_class(PairRecorded)(attempt=number, pair=pairs[arm_id])
            self._record(fact, traces=traces, resources=resources or None)
        scores = cell_rules.scores_of(plan, steps.terms, pairs)
        self._record(completed := plan.fact_class(CellCompleted)(attempt=number, scores=scores))
        return completed

    def _record(self, fact: CellFact, **text: Any) -> None:
        # What may have been made from other files than the plan's must not count.
        self._run_context.watch.require_unchanged()
        if secret := screen(fact.plain()):
            message = f"{fact.TYPE}: {secret[0]} looks like a credential; rename it"
            raise ArenaFailure(message, "protocol")
        try:
            self._run_context.writer.append(self._draft(fact, **text))
        except RefusedError as refusal:
            if any(each.rule in _STOPS_THE_RUN for each in refusal.findings):
                raise
            category = refusal.findings[0].rule.id.removeprefix("cell.")
            raise ArenaFailure(str(refusal), category, {"refused": fact.plain()}) from None
        except InputError as error:
            raise ArenaFailure(str(error), "protocol") from None

    def _abort(self, failure: ArenaFailure) -> CellAborted | None:
        message = redact(failure.message)
        aborted = self._run_context.plan.fact_class(CellAborted)
        fact = aborted(attempt=max(1, self.number), category=failure.category, message=message)
        try:
            draft = self._draft(fact, detail=failure.detail)
        except InputError:
            draft = self._draft(fact)
        recorded = self._run_context.writer.decide(
            lambda context: [draft] if self._ours(context.state(CELLS, self._stream)) else []
        )
        return fact if recorded else None

    def _ours(self, state: Cell) -> bool:
        worker = state.started.worker if state.started else None
        return state.runs(self.number) and worker == self._run_context.claim.name

    def _state(self) -> Cell:
        with self._run_context.writer.view() as context:
            return context.state(CELLS, self._stream)

    def _draft(self, fact: CellFact, **text: Any) -> EventDraft:
        attachments = {
            name: Attachment.erasable(canonical(value))
            for name, value in text.items()
            if value is not None
        }
        refs: Mapping[str, Sequence[str]] = {}
        plan = self._run_context.plan
        if isinstance(fact, PayloadsLocked) and plan.policy_bindings:
            with self._run_context.writer.view() as context:
                refs = policy_citations(context, plan)
        return EventDraft(self._stream, fact, refs, attachments, self._run_context.signer)
