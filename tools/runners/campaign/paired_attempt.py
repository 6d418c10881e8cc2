"""One attempt at a paired cell: its checkpoint, every arm's payload, and then each pair."""

from collections.abc import Mapping, Sequence
from typing import cast

from ....domain.campaign import cell_rules
from ....domain.campaign.aggregates import CELLS
from ....domain.campaign.cell_events import (
    AttemptStep,
    CellCompleted,
    CellStarted,
    CheckpointBuilt,
    PairRecorded,
    PayloadsLocked,
)
from ....domain.campaign.cell_state import Cell
from ....domain.campaign.plan import CampaignPlan
from ....domain.formats.agentinputlab.cell_payload import TrainingState
from ....domain.formats.agentinputlab.compact import CheckpointIdentity, PayloadIdentity
from ....domain.formats.agentinputlab.plan import PlannedCell
from ....domain.selector.guards import policy_citations
from .attempt import CellAttempt
from .runtime import CampaignRuntime, CellRuntime
from .steps import Steps


class PairedAttempt(CellAttempt[PlannedCell]):
    """An attempt in a paired campaign. No pair that is recorded runs again."""

    @property
    def _plan(self) -> CampaignPlan:
        return cast("CampaignPlan", self._run_context.plan)

    def _started(self, worker: str) -> CellStarted:
        return self._plan.fact_class(CellStarted).of(self._cell, self.number, worker)

    def _work(self, runtime: CellRuntime) -> CellCompleted | None:
        plan, number, earlier = self._plan, self.number, self._earlier
        steps = Steps(cast("CampaignRuntime", runtime), plan.terms(self._cell))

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
        completed = cell_rules.completion_of(plan, steps.terms, pairs, number)
        self._record(completed)
        return completed

    def _state(self) -> Cell:
        with self._run_context.writer.view() as context:
            return context.state(CELLS, self._stream)

    def _citations(self, fact: AttemptStep) -> Mapping[str, Sequence[str]]:
        if not isinstance(fact, PayloadsLocked) or not self._plan.policy_bindings:
            return {}
        with self._run_context.writer.view() as context:
            return policy_citations(context, self._plan)
