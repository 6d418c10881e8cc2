"""Who approved a campaign, and whether they stood apart from those who planned and ran it."""

from collections.abc import Collection, Iterable, Mapping

from ...domain.campaign.gate_events import GateApproved, GateRejected, GateRequested, GateRevoked
from ...ledger.rules.aggregate import Event, Fact
from ...ledger.rules.keys import Keys
from ..common.holders import plain_holder
from .models import RequirementOutcome, all_of, met, not_met, unknown


class Approvals:
    """The requests and answers of one plan's gates, among some events."""

    def __init__(self, events: Iterable[Event[Fact]], plan: str | None, keys: Keys) -> None:
        """``plan`` is the name of the plan's attachment."""
        self._keys = keys
        self.requesters: set[str] = set()
        self._targets: dict[str, str] = {}
        """The target of each gate, by its stream."""
        self._latest: dict[str, Event[Fact]] = {}
        self._first_approvals: dict[str, Event[Fact]] = {}
        for event in events:
            if isinstance(event.fact, GateRequested) and event.attachments.get("plan") == plan:
                self._targets[event.stream] = event.fact.target
                self.requesters.add(event.key)
            elif event.stream.kind == "gate" and event.stream.parent in self._targets:
                self._latest[event.stream] = event
                if isinstance(event.fact, GateApproved):
                    self._first_approvals.setdefault(event.stream, event)

    def withdrawal(self) -> str | None:
        """Describe a revocation or a rejection that its approver has not taken back."""
        for event in self._latest.values():
            if isinstance(event.fact, GateRejected | GateRevoked):
                return f"{self._holder(event.key)} {event.fact.summary()} (event {event.index})"
        return None

    def phrase(self) -> str:
        """Say who approved, whoever they are."""
        if withdrawal := self.withdrawal():
            return f"approval does not stand, as {withdrawal}"
        holders = sorted({self._holder(each.key) for each in self._first_approvals.values()})
        if not holders:
            return "no approval is shown"
        return f"approved by {' and '.join(holders)}"

    def judge(
        self, first_starts: Mapping[str, int | None], signers: Collection[str], *, is_whole: bool
    ) -> RequirementOutcome:
        """Say whether each target was approved, before it ran, by none of those who did the work.

        Args:
            first_starts: For each target, the index of its first start, if it has one.
            signers: The keys that signed the plan or the results.
            is_whole: The evidence would show an approval if the work had rested on one.
        """
        if withdrawal := self.withdrawal():
            return not_met(withdrawal)
        if not self._first_approvals or not first_starts:
            if is_whole:
                return not_met("nobody approved it")
            return unknown("the receipt shows no approval of its results; ask for an excerpt")
        involved = {plain_holder(self._holder(key)) for key in (*signers, *self.requesters)}
        return all_of([self._judge_target(*each, involved) for each in first_starts.items()])

    def _judge_target(
        self, target: str, start: int | None, involved: set[str]
    ) -> RequirementOutcome:
        suspects = self._keys.suspects()
        reason = f"nobody approved {target}"
        for event in self._first_approvals.values():
            if self._targets[event.stream.parent] != target:
                continue
            holder = self._holder(event.key)
            if plain_holder(holder) in involved:
                reason = f"{holder} approved it, and also signed its plan or its results"
            elif not plain_holder(self._keys.grants[event.key].holder or ""):
                reason = f"{holder} approved it, and has no named holder"
            elif event.index >= suspects.get(event.key, event.index + 1):
                reason = f"the key of {holder} was suspect when it approved"
            elif start is not None and event.index > start:
                reason = f"{holder} approved it only after it had begun"
            else:
                return met(
                    f"{holder} approved it and, by the admin's names for the keys, signed neither "
                    "its plan nor its results"
                )
        return not_met(reason)

    def _holder(self, key_id: str) -> str:
        return self._keys.grants[key_id].holder or f"key {key_id[:8]}"
