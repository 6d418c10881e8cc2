"""A comparison's result in sentences, tables and plots."""

from collections.abc import Iterator, Sequence

from ...domain.campaign.systems_plan import PlannedMetric
from ..common.document import Block, Heading, Lead, Note, Table, Text, counted
from ..common.links import SourceEvents, all_linked
from ..common.pictures import Forest, Plot, Point, Series, Whisker
from ..statistics import HOLM, MIN_GROUPS, PLOT_MARKS, is_significant
from .amounts import figure, figure_span
from .measures import MetricLine, metric_table
from .systems_figures import MOST_TAG_VALUES, SystemResults
from .systems_models import BoundsRow, SliceRow, UsageRow


def systems_headline(results: SystemResults) -> str:
    """Give each system's mean of the primary metric."""
    if not results.completed:
        return "No cell has a result."
    primary = results.plan.metrics[0]
    means = ", ".join(f"{row.system} {figure(row.mean)}" for row in results.rows_of(primary))
    return f"{primary.name}: {means}"


def metric_blocks(
    results: SystemResults, bounds: Sequence[BoundsRow] = (), note: str = ""
) -> Iterator[Block]:
    """Yield the lead, and a table for each metric. ``note`` marks a second view of the cells."""
    primary = results.plan.metrics[0]
    yield Lead(_lead(results, bounds, note))
    if not results.completed:
        return
    yield from _forest(results, primary, note)
    for metric in results.plan.metrics:
        rows = results.rows_of(metric)
        lines = [MetricLine([row.system], row, results.behind[row.system]) for row in rows]
        yield Heading(f"{_with_unit(metric)}, {metric.better} is better{note}")
        yield metric_table(["System"], lines, results.baseline)
    yield _method(results)


def _with_unit(metric: PlannedMetric) -> str:
    if metric.unit:
        return f"{metric.name} ({metric.unit})"
    return metric.name


def _lead(results: SystemResults, bounds: Sequence[BoundsRow], note: str) -> str:
    if not results.completed:
        return "No cell has a result."
    primary = results.plan.metrics[0]
    rows, sign = results.rows_of(primary), 1 if primary.better == "higher" else -1
    compared = [row for row in rows if row.effect is not None]
    if not compared:
        return f"{systems_headline(results)}{note}."
    best = max(compared, key=lambda row: sign * (row.effect or 0))
    effect = figure(best.effect, signed=True)
    if best.effect_interval:
        effect += f" (95% interval {figure_span(best.effect_interval)})"
    opening = f"In {primary.name}{note}, against {results.baseline},"
    if len(compared) == 1:
        sentence = f"{opening} the effect of {best.system} is {effect}."
    else:
        sentence = f"{opening} the best of {len(compared)} others is {best.system}: {effect}."
    shown = [row for row in compared if is_significant(row.p_holm)]
    for side, direction in (("better", sign), ("worse", -sign)):
        if names := [row.system for row in shown if direction * (row.effect or 0) > 0]:
            sentence += f" Shown to be {side}: {', '.join(names)}."
    if not shown:
        sentence += " No system is shown to differ from it."
    unsure = {row.system for row in bounds if _spans_zero(row.effect)}
    if any(row.system in unsure for row in shown):
        sentence += " The cells without a result could reverse that; see Completeness."
    return sentence


def _spans_zero(ends: Sequence[float | None] | None) -> bool:
    return ends is not None and (ends[0] or 0) <= 0 <= (ends[1] or 0)


def _forest(results: SystemResults, metric: PlannedMetric, note: str) -> Iterator[Forest]:
    whiskers = [
        Whisker(
            r.system,
            r.effect,
            r.effect_interval,
            results.behind[r.system],
            is_significant(r.p_holm),
        )
        for r in results.rows_of(metric)
        if r.effect is not None
    ]
    if whiskers:
        yield Forest(
            f"Effects on {metric.name} against {results.baseline}{note}",
            f"difference in {_with_unit(metric)}",
            whiskers,
            f"Each line is a 95% interval. {PLOT_MARKS}",
            higher_is_better=metric.better == "higher",
        )


def _method(results: SystemResults) -> Note:
    rows = results.rows
    groups = counted(max(row.groups for row in rows), "task group")
    sentences: list[str] = []
    if len(results.plan.systems) > 1:
        sentences.append(
            f"An effect is a system's value minus that of {results.baseline} for the same task "
            f"and trial. Its p is given after {HOLM} over the systems."
        )
    if methods := sorted({row.method for row in rows if row.method}):
        sentences.append(f"Intervals from {groups}: {'; '.join(methods)}.")
    if any(row.n and row.interval is None for row in rows):
        sentences.append(
            f"A metric without a range has an interval only if {MIN_GROUPS} or more groups vary."
        )
    return Note(" ".join(sentences))


def usage_blocks(results: SystemResults, usage: Sequence[UsageRow]) -> Iterator[Block]:
    """Yield the table of cost and tokens, and the plot of the primary metric against cost."""
    kinds = sorted({name for row in usage for name in row.totals})
    if not kinds:
        yield Note("No cost or tokens were recorded.")
        yield from _cost_plot(results, usage)
        return
    lines: list[list[str]] = []
    for row in usage:
        cells = [f"{row.n:,}", _amount(row.tokens), _amount(_per_thousand(row))]
        cells += [_amount(row.totals.get(name)) for name in kinds]
        lines.append([row.system, *all_linked(cells, results.behind[row.system])])
    totals = [f"Total {name}" for name in kinds]
    yield Heading("Cost and tokens")
    yield Table(("System", "Outputs", "Tokens each", "USD for 1,000", *totals), lines)
    note = "As the systems reported them. An attempt that gave no output is not counted."
    if "cost_usd" in kinds and (unpriced := sum(row.unpriced for row in usage)):
        note += f" The cost leaves out {counted(unpriced, 'output')} with no price."
    yield Note(note)
    yield from _cost_plot(results, usage)


def _per_thousand(row: UsageRow) -> float | None:
    if row.cost_usd is None:
        return None
    return row.cost_usd * 1000


def _amount(value: float | None) -> str:
    if value is None:
        return "n/a"
    if 100 <= value < 1e12:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def _cost_plot(results: SystemResults, usage: Sequence[UsageRow]) -> Iterator[Plot]:
    """Plot against the cost in usage, else a metric that is called cost, else the tokens."""
    primary, *others = results.plan.metrics
    axes = {"USD for 1,000 outputs": {row.system: _per_thousand(row) for row in usage}}
    for metric in others:
        if metric.name in ("cost", "cost_usd"):
            axes[_with_unit(metric)] = {row.system: row.mean for row in results.rows_of(metric)}
    axes["tokens for one output"] = {row.system: row.tokens for row in usage}
    for axis, costs in axes.items():
        points: list[Point] = []
        for row in results.rows_of(primary):
            if (cost := costs[row.system]) is not None and row.mean is not None:
                label = f"{row.system}: {figure(row.mean)} at {_amount(cost)}"
                points.append(Point(cost, row.mean, label, results.behind[row.system], row.system))
        if points:
            caption = f"Means by system. In {primary.name}, {primary.better} is better."
            series = [Series("a system", points)]
            yield Plot(f"{primary.name} against cost", axis, _with_unit(primary), series, caption)
            return


def slice_blocks(
    results: SystemResults, slices: Sequence[tuple[SliceRow, SourceEvents]]
) -> Iterator[Block]:
    """Yield a table of the primary metric for each tag."""
    for tag, values in results.tag_values().items():
        if len(values) > MOST_TAG_VALUES:
            yield Text(
                f"The tag {tag} has {len(values):,} values. Slices need {MOST_TAG_VALUES} or fewer."
            )
            continue
        lines = [
            MetricLine(["(not set)" if row.value is None else row.value, row.system], row, behind)
            for row, behind in slices
            if row.tag == tag
        ]
        yield Heading(f"{results.plan.metrics[0].name} by {tag}")
        yield metric_table([tag, "System"], lines, results.baseline)
    if slices:
        yield Note("Slices are not corrected for their number, and support no claim alone.")
