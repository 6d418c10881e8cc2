"""One attempt at one cell. Each step is durable before the next one begins."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ....domain.campaign import cell_rules
from ....domain.campaign.aggregates import CELLS
from ....domain.campaign.cell_events import (
    AnyCell,
    AttemptStarted,
    AttemptStep,
    CellAborted,
    cell_stream,
)
from ....domain.campaign.cell_state import Cell
from ....domain.campaign.gate_rules import live_approvals
from ....domain.campaign.plan import AnyPlan
from ....domain.common.canonical import canonical
from ....domain.common.redaction import redact, screen
from ....ledger.errors import EvalledgerError, InputError, RefusedError
from ....ledger.format.attachments import Attachment
from ....ledger.format.signing import Signer
from ....ledger.rules import checks
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, Writer
from ...operations.claims import Claim
from ...usercode.file_guard import FileChangeGuard
from .commits import Decision, SharedCommits
from .runtime import ArenaFailure, CellRuntime, RuntimeLost
from .spend import Spend

_Planned = TypeVar("_Planned", bound=AnyCell)

# These refuse every cell alike, so they end the run. Any other refusal ends one attempt.
_STOPS_THE_RUN = (cell_rules.OPEN, cell_rules.RUNNER, checks.KEY, checks.DECIDABLE)


@dataclass(frozen=True)
class RunContext:
    """What all the attempts of one run share."""

    writer: Writer
    plan: AnyPlan
    signer: Signer
    claim: Claim
    watch: FileChangeGuard
    refs: Mapping[str, Sequence[str]]
    """What every start cites, besides an approval."""
    spend: Spend = field(default_factory=Spend)
    commits: SharedCommits = field(default_factory=SharedCommits)


class CellAttempt(ABC, Generic[_Planned]):
    """Starts one attempt at a cell, runs its steps, and records how it ended.

    Each design of campaign supplies its start and its steps.
    """

    def __init__(self, run_context: RunContext, cell: _Planned) -> None:
        self._run_context = run_context
        self._cell = cell
        self._stream = cell_stream(run_context.plan.campaign_id, cell)
        self._earlier = Cell()
        self.number = 0

    def run(self, runtime: CellRuntime) -> AttemptStep | None:
        """Return how the attempt ended; None if the cell is settled, or is someone else's.

        Raises:
            RefusedError: No cell of this campaign may go on.
            RuntimeLost: No cell can be run for now.
        """
        try:
            if not self._decide(self._start) or not self.number:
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
        state = self._earlier = context.state(CELLS, self._stream)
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
            started = self._started(run_context.claim.name)
            drafts.append(EventDraft(self._stream, started, refs, signer=run_context.signer))
        else:
            self.number = 0
        return drafts

    @abstractmethod
    def _started(self, worker: str) -> AttemptStarted:
        """Return the fact that starts this attempt."""

    @abstractmethod
    def _work(self, runtime: CellRuntime) -> AttemptStep | None:
        """Run and record the steps. Return the last, or None if another runner took over."""

    def _record(self, fact: AttemptStep, **text: Any) -> None:
        # What may have been made from other files than the plan's must not count.
        self._run_context.watch.require_unchanged()
        if secret := screen(fact.plain()):
            message = f"{fact.TYPE}: {secret[0]} looks like a credential; rename it"
            raise ArenaFailure(message, "protocol")
        try:
            draft = self._draft(fact, **text)
            self._decide(lambda _: [draft])
        except RefusedError as refusal:
            if any(each.rule in _STOPS_THE_RUN for each in refusal.findings):
                raise
            category = refusal.findings[0].rule.id.removeprefix("cell.").removeprefix("trial.")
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
        recorded = self._decide(
            lambda context: [draft] if self._ours(context.state(CELLS, self._stream)) else []
        )
        return fact if recorded else None

    def _decide(self, decision: Decision) -> int:
        return self._run_context.commits.decide(self._run_context.writer, decision)

    def _ours(self, state: Cell) -> bool:
        worker = state.started.worker if state.started else None
        return state.runs(self.number) and worker == self._run_context.claim.name

    def _draft(self, fact: AttemptStep, **text: Any) -> EventDraft:
        attachments = {
            name: Attachment.erasable(canonical(value))
            for name, value in text.items()
            if value is not None
        }
        refs = self._citations(fact)
        return EventDraft(self._stream, fact, refs, attachments, self._run_context.signer)

    def _citations(self, fact: AttemptStep) -> Mapping[str, Sequence[str]]:
        return {}
