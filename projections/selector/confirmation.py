"""The part of a campaign's report that is about its policy arms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ...domain.campaign.plan import CampaignPlan
from ...domain.selector.binding import LOCKED_BEST, bound_bundle
from ...domain.selector.events import discovery_stream, selector_stream
from ...domain.selector.guards import selector_event
from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Context
from ..common.cells import CellRecord
from ..common.document import Block, Fields, Heading, Table, Text, counted, number
from ..common.links import SourceEvents, all_linked, linked
from ..common.pictures import Plot, Point, Series
from ..common.subjects import Figures
from .figures import Trial, policy_figures
from .finding import tested_selector
from .history import history, history_figures


def policy_streams(plan: CampaignPlan, context: Context) -> Iterator[str]:
    """Name the streams that a policy campaign's figures rest on."""
    for binding in plan.policy_bindings.values():
        yield discovery_stream(binding.discovery.revision)
        if event := selector_event(context, binding):
            yield from (selector_stream(each.fact.card) for each in history(event, context))


def selector_sentences(plan: CampaignPlan, audited: Audited) -> Iterator[str]:
    """Say of each selector arm what it was trained on, and whether it was frozen first."""
    for arm_id, binding in plan.policy_bindings.items():
        if binding.policy_kind != LOCKED_BEST:
            yield tested_selector(arm_id, selector_event(audited.context, binding), plan, audited)


def trials_of(record: CellRecord, plan: CampaignPlan) -> Iterator[tuple[str, Trial]]:
    """Yield the trial of each selector arm in a cell."""
    result, terms, bindings = record.result, record.terms, plan.policy_bindings
    if result is None or not bindings:
        return
    for payload in result.payloads:
        binding, decision = bindings.get(payload.arm_id), payload.selector_decision
        if binding is None or binding.policy_kind == LOCKED_BEST or decision is None:
            continue
        rivals = (
            result.scores.get(arm_id)
            for arm_id, other in bindings.items()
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
        yield payload.arm_id, trial


class PolicyTally:
    """Collects each selector arm's trials, by target."""

    def __init__(self, plan: CampaignPlan) -> None:
        self._plan, self._bindings = plan, plan.policy_bindings
        self._trials: defaultdict[tuple[str, str], list[Trial]] = defaultdict(list)
        self._events: defaultdict[tuple[str, str], list[int]] = defaultdict(list)

    def add(self, target: str, last_event: int, trials: Iterable[tuple[str, Trial]]) -> None:
        """Take in the trials of one cell."""
        for arm_id, trial in trials:
            self._trials[target, arm_id].append(trial)
            self._events[target, arm_id].append(last_event)

    def figures(self, context: Context) -> Figures:
        """Compute each selector arm's figures, and give its selector's history."""
        rows: list[dict[str, Any]] = []
        blocks: list[Block] = []
        histories: dict[str, Sequence[Block]] = {}
        for (target, arm_id), trials in sorted(self._trials.items()):
            binding = self._bindings[arm_id]
            row = {"target": target, "arm": arm_id, "selector": str(bound_bundle(binding))}
            row = row | policy_figures(trials)
            blocks += _blocks(
                row, SourceEvents(f"The cells of {target}", self._events[target, arm_id])
            )
            if event := selector_event(context, binding):
                past = history_figures(event, context, self._plan.campaign_id)
            else:
                past = Figures({"history": []}, [Text("The ledger does not hold this selector.")])
            rows.append({**row, **past.data})
            histories[row["selector"]] = past.blocks
        provenance = [block for each in histories.values() for block in each]
        return Figures({"policy": rows} if self._bindings else {}, blocks, provenance=provenance)


def _blocks(row: dict[str, Any], behind: SourceEvents) -> Iterator[Block]:
    yield Heading(f"Selector {row['selector']} on {row['target']}")
    pairs = [
        ("Treated", f"{row['coverage']:.0%} of {counted(row['tasks'], 'task')}"),
        ("Harmed", f"{row['harm_rate']:.0%}"),
        ("Choices", ", ".join(f"{family} {count:,}" for family, count in row["families"].items())),
        ("Against no-op", contrast_text(row["against_no_op"])),
        ("Against locked-best", contrast_text(row["against_locked_best"])),
    ]
    yield Fields([(label, linked(text, behind)) for label, text in pairs])
    curve = [
        Point(each["coverage"], each["effect"], f"confidence {each['confidence']:.3f}", behind)
        for each in row["risk_coverage"]
    ]
    yield Plot(
        "Effect as the selector treats less certain tasks",
        "share of tasks treated",
        "effect",
        [Series("at each level of confidence", curve, joined=True)],
    )
    yield Heading("Risk and coverage, treating only tasks at or above a confidence")
    yield _table(
        behind,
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
    yield _table(
        behind,
        ("Tasks", "Predicted", "Realised", "Gap"),
        [
            (f"{each['tasks']:,}", *(number(each[key]) for key in ("predicted", "realised", "gap")))
            for each in row["gain_calibration"]["bins"]
        ],
    )


def _table(behind: SourceEvents, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    return Table(columns, [all_linked(row, behind) for row in rows])


def contrast_text(contrast: dict[str, Any] | None) -> str:
    """Write an effect with its interval, or say that the other arm was not run."""
    if contrast is None:
        return "not run"
    effect, groups = number(contrast["effect"], signed=True), counted(contrast["groups"], "group")
    if contrast["interval"] is None:
        return f"{effect}, with no interval from {groups}"
    low, high = (number(end, signed=True) for end in contrast["interval"])
    return f"{effect} (95% interval {low} to {high}, from {groups})"
