"""The decision of a policy arm: made by the payload builder, and made again by the audit."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import isclose
from typing import Any

from ...ledger.errors import InputError
from ...ledger.findings import Finding
from ..formats.agentinputlab.compact import CheckpointIdentity, PayloadIdentity
from ..formats.agentinputlab.features import PreAction
from ..formats.agentinputlab.locks import POLICY_RELEASES
from ..formats.agentinputlab.policy_binding import Decision, PolicyBinding
from ..formats.agentinputlab.selector.bundle import Bundle
from ..formats.agentinputlab.selector.choice import Gains
from ..formats.agentinputlab.selector.linear import RuleSelector
from ..formats.agentinputlab.selector.values import NO_OP
from ..formats.agentinputlab.types import BASELINE_RELEASE
from . import rules

BUILDER = "evalledger:policy"
"""Locks our own payload builder, which the runner plays itself. Nothing is imported by it."""
BUILDER_FINGERPRINT = {"builder": "evalledger.policy", "revision": 1}


@dataclass(frozen=True)
class ArmPolicy:
    """The policy that one arm follows, which makes its decisions and checks recorded ones."""

    binding: PolicyBinding
    bundle: Bundle | None = None
    """The bundle that the binding names. Absent for the locked family, and where it is unknown."""

    def payload_fields(
        self, checkpoint: Mapping[str, Any], pre_action: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Decide for one task, and return what makes a payload this arm's.

        The gain is the selector's score, and the confidence is that score cut to [0, 1]. A rule
        and the locked family predict no gain, so they state 0.
        """
        seen = PreAction.parse(pre_action, "pre_action")
        decision = self._choose(self._estimate(seen), checkpoint["eligible_families"])
        return {
            "release_id": POLICY_RELEASES[self.binding.policy_kind],
            "family": "composite",
            "selector_decision": decision.model_dump(exclude_none=True),
            "selector_input_state_hash": seen.state_hash,
            "selector_feature_hash": seen.feature_hash,
        }

    def check_decision(
        self, payload: PayloadIdentity, checkpoint: CheckpointIdentity, *, own_builder: bool
    ) -> Iterator[Finding]:
        """Compare a recorded decision with the policy's.

        Where the eligible families were not recorded, it must be the policy's for some of them.
        Another builder may state a gain and a confidence of its own.
        """
        try:
            stated = Decision.parse(payload.selector_decision, "its decision")
            found = self._compare(stated, checkpoint, own_builder)
        except InputError as error:
            found = rules.DECISION.broken(str(error))
        if found:
            yield found.rule.broken(f"arm {payload.arm_id}: {found.message}")

    def _compare(
        self, stated: Decision, at: CheckpointIdentity, own_builder: bool
    ) -> Finding | None:
        family, families = stated.selected_family, self.binding.representative_by_family
        if departures := self.binding.departures(stated):
            return rules.DECISION.broken("; ".join(departures))
        if self.binding.selector_bundle is not None and self.bundle is None:
            return None
        gains, eligible = self._estimate(at.pre_action), at.eligible_families
        options = _subsets(families) if eligible is None else [eligible]
        made = [self._choose(gains, option) for option in options]
        same = next((each for each in made if each.selected_family == family), None)
        if same is None:
            choices = " or ".join(sorted({each.selected_family for each in made}))
            return rules.DECISION.broken(
                f"it chose {family}, but the frozen policy chooses {choices}"
            )
        if own_builder and not _same_figures(stated, same):
            return rules.DECISION.broken(
                "its predicted gain or its confidence is not the frozen policy's"
            )
        free = self._choose(gains, families).selected_family
        if eligible is not None and free != family:
            return rules.NARROWED.broken(
                f"it chose {family}, and would choose {free} if the task allowed every family"
            )
        return None

    def _estimate(self, seen: PreAction) -> Gains:
        return self.bundle.selector.estimate(list(seen.features.values())) if self.bundle else {}

    def _choose(self, gains: Gains, eligible: Collection[str]) -> Decision:
        available = [each for each in eligible if each in self.binding.representative_by_family]
        if self.bundle is None:
            best = self.binding.selected_representative
            return self._decision(best.family if best and best.family in available else NO_OP)
        choice = self.bundle.selector.choose(gains, available)
        score = choice.selection_score
        gain = 0.0 if isinstance(self.bundle.selector, RuleSelector) else score
        return self._decision(choice.family, gain, min(1.0, max(0.0, score)))

    def _decision(
        self, family: Any, predicted_gain: float = 0.0, confidence: float = 0.0
    ) -> Decision:
        binding = self.binding
        source = {"policy_manifest_sha256": binding.policy_manifest_file_sha256}
        if binding.selector_bundle is not None:
            source = {"selector_bundle_hash": binding.selector_bundle.bundle_hash}
        return Decision(
            selected_family=family,
            selected_release_id=binding.representative_by_family.get(family, BASELINE_RELEASE),
            abstained=family == NO_OP,
            predicted_gain=predicted_gain,
            confidence=confidence,
            **source,
        )


def _same_figures(one: Decision, other: Decision) -> bool:
    pairs = (one.predicted_gain, other.predicted_gain), (one.confidence, other.confidence)
    return all(isclose(ours, theirs, abs_tol=1e-12) for ours, theirs in pairs)


def _subsets(families: Collection[str]) -> list[Collection[str]]:
    return [some for size in range(len(families) + 1) for some in combinations(families, size)]
