"""The part of a campaign's report that is about its policy arms."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...domain.campaign.plan import CampaignPlan
from ...domain.selector.binding import LOCKED_BEST, bound_bundle
from ...domain.selector.events import discovery_stream, selector_stream
from ...domain.selector.guards import selector_event
from ...ledger.aggregate import Context
from ..campaign.cells import CellRecord
from ..document import Block, Fields, Heading, Table, Text, counted, number
from ..subjects import Figures
from .figures import Trial, policy_figures
from .history import history, history_figures


def policy_streams(plan: CampaignPlan, context: Context) -> Iterator[str]:
    """Name the streams that a policy campaign's figures rest on."""
    for binding in plan.policy_bindings.values():
        yield discovery_stream(binding.discovery.revision)
        if event := selector_event(context, binding):
            yield from (selector_stream(each.fact.card) for each in history(event, context))


class PolicyTally:
    """Collects each selector arm's trials, by target."""

    def __init__(self, plan: CampaignPlan) -> None:
        self._plan, self._bindings = plan, plan.policy_bindings
        self._trials: defaultdict[tuple[str, str], list[Trial]] = defaultdict(list)

    def add(self, record: CellRecord) -> None:
        result, terms = record.result, record.terms
        if result is None or not self._bindings:
            return
        for payload in result.payloads:
            binding, decision = self._bindings.get(payload.arm_id), payload.selector_decision
            if binding is None or binding.policy_kind == LOCKED_BEST or decision is None:
                continue
            rivals = (
                result.scores.get(arm_id)
                for arm_id, other in self._bindings.items()
                if other.policy_kind == LOCKED_BEST and other.discovery == binding.discovery
            )
            trial = Trial(
                task=terms.cell.unit_id,
                group=result.checkpoint.group_sha256,
                family=decision["selected_family"],
                predicted_gain=float(decision["predicted_gain"]),
                confidence=float(decision["confidence"]),
                baseline=terms.valid_success(result.pairs[payload.arm_id].baseline.metrics),
                selector=result.scores[payload.arm_id],
                locked=next(rivals, None),
            )
            self._trials[terms.cell.target_key, payload.arm_id].append(trial)

    def figures(self, context: Context) -> Figures:
        rows: list[dict[str, Any]] = []
        blocks: list[Block] = []
        for (target, arm_id), trials in sorted(self._trials.items()):
            binding = self._bindings[arm_id]
            row = {"target": target, "arm": arm_id, "selector": str(bound_bundle(binding))}
            row = row | policy_figures(trials)
            blocks += _blocks(row)
            if event := selector_event(context, binding):
                past = history_figures(event, context)
            else:
                past = Figures({"history": []}, [Text("The ledger does not hold this selector.")])
            rows.append({**row, **past.data})
            blocks += past.blocks
        return Figures({"policy": rows} if self._bindings else {}, blocks)


def _blocks(row: dict[str, Any]) -> Iterator[Block]:
    yield Heading(f"Selector {row['selector']} on {row['target']}")
    pairs = [
        ("Treated", f"{row['coverage']:.0%} of {counted(row['tasks'], 'task')}"),
        ("Harmed", f"{row['harm_rate']:.0%}"),
        ("Choices", ", ".join(f"{family} {count:,}" for family, count in row["families"].items())),
        ("Against no-op", contrast_text(row["against_no_op"])),
        ("Against locked-best", contrast_text(row["against_locked_best"])),
    ]
    yield Fields(pairs)
    yield Heading("Risk and coverage, treating only tasks at or above a confidence")
    yield Table(
        ("Confidence", "Treated", "Mean", "Effect", "Harmed"),
        [
            (
                number(each["confidence"]),
                f"{each['coverage']:.0%}",
                number(each["mean"]),
                number(each["effect"], signed=True),
                f"{each['harm_rate']:.0%}",
            )
            for each in row["risk_coverage"]
        ],
    )
    yield Heading("Predicted and realised gain")
    yield Table(
        ("Tasks", "Predicted", "Realised", "Gap"),
        [
            (f"{each['tasks']:,}", *(number(each[key]) for key in ("predicted", "realised", "gap")))
            for each in row["gain_calibration"]["bins"]
        ],
    )


def contrast_text(contrast: dict[str, Any] | None) -> str:
    if contrast is None:
        return "not run"
    effect, groups = number(contrast["effect"], signed=True), counted(contrast["groups"], "group")
    if contrast["interval"] is None:
        return f"{effect}, with no interval from {groups}"
    low, high = (number(end, signed=True) for end in contrast["interval"])
    return f"{effect} (95% interval {low} to {high}, from {groups})"
