"""Gates: an operator asks, with evidence, and approvers answer for one exact scope.

    gate/<scope>            gate.requested
    gate/<scope>/<key id>   gate.approved, gate.rejected, gate.revoked

The scope is one target of one whole plan, so any change to either needs a new approval.
"""

from typing import Annotated

from pydantic import Field

from ...ledger.format.free_text import Message, Verbatim
from ...ledger.format.model import Frozen
from ...ledger.rules.aggregate import Fact
from ..common.canonical import digest
from ..formats.agentinputlab.types import Sha
from .plan import AnyPlan, CampaignPlan

_Twice = Annotated[list[Sha], Field(min_length=2, max_length=2)]


class Probe(Frozen):
    """One task, built and run twice, with a treatment's run in between."""

    unit: str
    """The task's id."""
    model_slot: str
    checkpoints: _Twice
    """The digest of each of the two starting states."""
    baselines: _Twice
    """The consistency digest of each run of the baseline."""


class GateRequested(Fact):
    """An operator asks for approval of one target, with probes as evidence.

    It carries ``plan``.
    """

    TYPE = "gate.requested"
    ROLE = "operator"

    study_id: Annotated[str, Verbatim]
    target: Annotated[str, Verbatim]
    probes: Annotated[list[Probe], Verbatim]
    failure: Message | None
    """Why the probes could not be finished."""

    def summary(self) -> str:
        return f"asked for approval of {self.target} in {self.study_id}"

    def shortcomings(self, plan: AnyPlan) -> list[str]:
        """Say why this evidence is not good enough to approve."""
        found: list[str] = []
        if self.failure:
            found.append(f"the checks failed: {self.failure}")
        if not isinstance(plan, CampaignPlan):
            return found  # Systems need not repeat themselves, so there is nothing to probe.
        if {probe.model_slot for probe in self.probes} != set(plan.manifest.model_slots):
            found.append("not every model was probed")
        for probe in self.probes:
            if probe.checkpoints[0] != probe.checkpoints[1]:
                found.append(f"task {probe.unit} did not reset to the same checkpoint")
            if probe.baselines[0] != probe.baselines[1] and plan.conditions.parity == "exact":
                found.append(f"on task {probe.unit} the baseline did not repeat itself")
        return found


class GateRequestedV2(GateRequested):
    """The same event, for a plan that uses a part which release 0.1.0 cannot read."""

    SCHEMA = 2


class _GateAnswer(Fact):
    ROLE = "approver"

    reason: Message

    def summary(self) -> str:
        verb = self.TYPE.removeprefix("gate.")
        if not self.reason:
            return f"{verb} the gate"
        return f"{verb} the gate: {self.reason}"


class GateApproved(_GateAnswer):
    """An approver allows the target to run. It cites the ``request``."""

    TYPE = "gate.approved"


class GateRejected(_GateAnswer):
    """An approver forbids the target to run, whoever else approves.

    It cites the ``request``.
    """

    TYPE = "gate.rejected"


class GateRevoked(_GateAnswer):
    """An approver takes back their approval. It cites the ``request``."""

    TYPE = "gate.revoked"


GateAnswer = GateApproved | GateRejected | GateRevoked


def scope_of(plan: AnyPlan, target: str) -> str:
    """Return the digest of a plan and one of its targets, which names their gate's stream."""
    return digest({"plan_sha256": plan.sha256, "target": target})
