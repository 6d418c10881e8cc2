"""One metric's means and paired effects, for the systems or the arms of a campaign."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...domain.campaign.criteria import ValueRange
from ..common.document import Table, number
from ..common.links import SourceEvents, all_linked
from ..statistics import Estimate, estimate_mean, holm
from .amounts import figure, figure_span, mean_or_none
from .metric_models import SystemRow


class SystemMeasurement(NamedTuple):
    """One cell's value of one metric."""

    group: Hashable
    value: float
    baseline: float | None
    """The baseline's value in the same pair. None for the baseline, and if it has no result."""


def metric_rows(
    metric: str,
    by_system: Mapping[str, Sequence[SystemMeasurement]],
    value_range: ValueRange | None,
) -> list[SystemRow]:
    """Return a row for each system, in the given order, with p corrected for their number."""
    rows = [_row(system, metric, own, value_range) for system, own in by_system.items()]
    tested = {row.system: row.p for row in rows if row.p is not None}
    adjusted = dict(zip(tested, holm(list(tested.values())), strict=True))
    return [row.model_copy(update={"p_holm": adjusted.get(row.system)}) for row in rows]


def _row(
    system: str, metric: str, own: Sequence[SystemMeasurement], value_range: ValueRange | None
) -> SystemRow:
    pairs = [(group, value, base) for group, value, base in own if base is not None]
    effects = [(group, value - base) for group, value, base in pairs]
    effect_range = None
    if value_range is not None:
        width = value_range[1] - value_range[0]
        effect_range = (-width, width)
    of_mean = _estimate(((each.group, each.value) for each in own), value_range)
    of_effect = _estimate(effects, effect_range)
    return SystemRow(
        system=system,
        metric=metric,
        n=len(own),
        mean=mean_or_none([each.value for each in own]),
        interval=of_mean.interval if of_mean else None,
        effect=mean_or_none([effect for _, effect in effects]),
        effect_interval=of_effect.interval if of_effect else None,
        p=of_effect.p if of_effect else None,
        p_holm=None,
        pairs=len(pairs),
        paired_mean=mean_or_none([value for _, value, _ in pairs]),
        baseline_mean=mean_or_none([base for _, _, base in pairs]),
        groups=len({each.group for each in own}),
        method=next((each.method for each in (of_effect, of_mean) if each), None),
    )


def _estimate(
    values: Iterable[tuple[Hashable, float]], value_range: ValueRange | None
) -> Estimate | None:
    groups: defaultdict[Hashable, list[float]] = defaultdict(list)
    for group, value in values:
        groups[group].append(value)
    try:
        return estimate_mean(groups.values(), value_range)
    except (OverflowError, ValueError):
        return None  # The values are too large to add up.


class MetricLine(NamedTuple):
    """A row of figures, with the words in front of it and the events behind it."""

    labels: Sequence[str]
    row: SystemRow
    behind: SourceEvents | None


def metric_table(headings: Sequence[str], lines: Sequence[MetricLine], baseline: str) -> Table:
    """Lay out means and effects. Each effect is the difference of two means in the table.

    Where the pairs are not all of both systems' cells, their own means get columns. The rows
    of each baseline must be among the lines, with the same labels but for the last.
    """
    shown = {tuple(labels[:-1]): row for labels, row, _ in lines if row.system == baseline}
    with_pairs = any(_paired_apart(row, shown.get(tuple(labels[:-1]))) for labels, row, _ in lines)
    with_effects = any(line.row.system != baseline for line in lines)
    columns = [*headings, "n", "Mean", "95% interval"]
    if with_pairs:
        columns += ["Pairs", "Paired mean", "Paired baseline"]
    if with_effects:
        columns += ["Effect", "Its 95% interval", "p"]
    rows: list[list[str]] = []
    for labels, row, behind in lines:
        cells = [f"{row.n:,}", figure(row.mean), figure_span(row.interval, signed=False)]
        if row.system == baseline:
            cells += [""] * 3 * with_pairs + ["baseline", "", ""] * with_effects
        else:
            if with_pairs:
                cells += [f"{row.pairs:,}", figure(row.paired_mean), figure(row.baseline_mean)]
            cells += [figure(row.effect, signed=True), figure_span(row.effect_interval), _p(row)]
        rows.append([*labels, *all_linked(cells, behind)])
    return Table(columns, rows)


def _paired_apart(row: SystemRow, baseline: SystemRow | None) -> bool:
    if not row.pairs:
        return False
    if baseline is None or not row.pairs == row.n == baseline.n:
        return True
    return figure(row.baseline_mean) != figure(baseline.mean)


def _p(row: SystemRow) -> str:
    if row.p_holm is not None and row.p_holm < 0.001:
        return "<0.001"
    return number(row.p_holm)
