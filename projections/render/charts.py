"""Charts, plotted by leather: 36 kB of pure Python whose SVG depends on no font or clock.

Its own shapes cannot carry links, so the marks are custom shapes. Each chart is drawn twice,
for a wide and a narrow page, because text that is scaled down to a phone cannot be read.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from importlib import import_module
from typing import Any
from xml.etree.ElementTree import Element

from markupsafe import Markup

from ..common.document import number, printable, span
from ..common.pictures import Forest, Plot, Series, Splits
from .svg import Href, add, canvas, clipped, link, markup, write

leather: Any = import_module("leather")  # It has no type annotations.

MARKERS = ("●", "◆", "■", "▲")
_OUTLINES = (
    "m-4,0a4,4 0 1,0 8,0a4,4 0 1,0 -8,0",
    "m0,-6l6,6l-6,6l-6,-6z",
    "m-4,-4h8v8h-8z",
    "m0,-6l5,10h-10z",
)
MOST_ROWS = 60
MOST_POINTS = 400
_AXIS_HEIGHT = 52
_PLOT_HEIGHT = 290
_LINE_HEIGHT = 15
_LETTER_WIDTH = 7.5
_LONGEST_NAME = 40

_Scale = Callable[[float], float]


@dataclass(frozen=True)
class _ChartSize:
    name: str
    width: int
    row: int
    gutter: int
    """Room for a label beside its row. With none, the label stands above."""
    letters: int
    """How many letters a label may have."""
    figure_drop: int = 0
    """How far a row's figure stands below a label that takes a line of its own."""

    def fitted(self, labels: Iterable[str]) -> "_ChartSize":
        """Make room for long labels, since two models' names may differ only in the middle."""
        if all(len(each) <= self.letters for each in labels):
            return self
        if self.gutter:
            return replace(self, row=46, gutter=0, letters=72)
        return replace(self, row=self.row + _LINE_HEIGHT, letters=42, figure_drop=_LINE_HEIGHT)


_SIZES = (_ChartSize("wide", 840, 32, 170, 22), _ChartSize("narrow", 340, 46, 0, 16))


@dataclass(frozen=True)
class _Shape:
    """A leather shape that hands its scales, in pixels, to a function."""

    draw: Callable[[Element, _Scale, _Scale, float], None]

    def validate_series(self, series: object) -> None:
        pass

    def legend_to_svg(self, series: object, palette: object) -> list[object]:
        return []

    def to_svg(self, width: float, height: float, xs: Any, ys: Any, *_: object) -> Element:
        def x(value: float) -> float:
            return float(xs.project(value, 0, width))

        def y(value: float) -> float:
            return float(ys.project(value, height, 0))

        group = Element("g")
        self.draw(group, x, y, width)
        return group


@dataclass(frozen=True)
class _Gutter:
    """A leather axis that only keeps room free."""

    width: int

    def estimate_label_margin(self, *_: object) -> int:
        return self.width

    def to_svg(self, *_: object) -> Element:
        return Element("g")


def draw_chart(chart: Forest | Splits | Plot, href: Href) -> Markup:
    """Draw a chart as SVG whose marks link to their events."""
    draw: Callable[[_ChartSize], Element]
    match chart:
        case Forest():
            draw = partial(_forest, chart, href)
        case Splits():
            draw = partial(_splits, chart, href)
        case Plot():
            draw = partial(_plot, chart, href)
    try:
        return Markup("").join(markup(draw(size)) for size in _SIZES)
    except (ArithmeticError, IndexError):
        # Leather finds no ticks for numbers of absurd size, which users' scores may be.
        return Markup("<p>These values cannot be drawn to scale.</p>")


def _forest(forest: Forest, href: Href, size: _ChartSize) -> Element:
    rows = forest.rows[:MOST_ROWS]
    size = size.fitted(row.label for row in rows)

    def draw(group: Element, x: _Scale, _: _Scale, width: float) -> None:
        for place, row in enumerate(rows):
            value = number(row.value, signed=forest.signed)
            if row.interval:
                value += f" ({span(row.interval, signed=forest.signed)})"
            mark = link(group, href(row.behind), f"{row.label}: {value}")
            y = _row(mark, size, place, width, row.label, value)
            is_worse = row.value < 0 if forest.higher_is_better else row.value > 0
            side = "harm" if forest.signed and is_worse else "gain"
            ink = add(mark, "g", f"{side} firm" if row.firm else "unsure")
            if row.interval:
                low, high = map(x, row.interval)
                add(ink, "path", "whisker", d=f"M{low},{y - 4}v8m0,-4H{high}m0,-4v8")
            add(ink, "path", "marker", d=f"M{x(row.value)},{y}{_OUTLINES[row.firm]}")

    ends = [0.0, *(end for row in rows for end in (row.value, *(row.interval or ())))]
    return _rows_chart(forest.title, size, len(rows), ends, forest.axis, _tick, _Shape(draw))


def _splits(splits: Splits, href: Href, size: _ChartSize) -> Element:
    rows = splits.rows[:MOST_ROWS]
    size = size.fitted(row.label for row in rows)

    def draw(group: Element, x: _Scale, _: _Scale, width: float) -> None:
        for place, row in enumerate(rows):
            value = f"{row.wins:.0%} / {row.ties:.0%} / {row.harms:.0%}"
            mark = link(group, href(row.behind), f"{row.label}: {value}")
            y, start = _row(mark, size, place, width, row.label, value), 0.0
            for style, share in (("wins", row.wins), ("ties", row.ties), ("harms", row.harms)):
                add(mark, "rect", style, x=x(start), y=y - 8, width=x(share), height=16)
                start += share

    def percent(value: Decimal, *_: int) -> str:
        return f"{value:.0%}"

    axis = "wins / ties / harms"
    return _rows_chart(splits.title, size, len(rows), [0, 1], axis, percent, _Shape(draw))


def _row(
    mark: Element, size: _ChartSize, place: int, width: float, label: str, value: str
) -> float:
    """Write a row's label and figure, and return the height at which its marks go."""
    top, gutter = place * size.row, size.gutter
    add(mark, "rect", "row", x=-gutter, y=top, width=width + 2.3 * gutter, height=size.row)
    if not gutter:
        write(mark, label, -10, top + 15, "label", size.letters)
        write(mark, value, width + 10, top + 15 + size.figure_drop, "figure end")
        return top + 31 + size.figure_drop
    middle = top + size.row / 2
    write(mark, label, -14, middle + 5, "label end", size.letters)
    write(mark, value, width + 22, middle + 5, "figure")
    return middle


def _rows_chart(
    title: str,
    size: _ChartSize,
    count: int,
    ends: Sequence[float],
    axis: str,
    ticks: Callable[..., str],
    shape: _Shape,
) -> Element:
    chart, width = leather.Chart(), size.width - size.gutter
    chart.add_series(leather.Series([(end, 0) for end in ends]), shape)
    _scale(chart.add_x_scale, ends)
    chart.add_x_axis(tick_formatter=ticks, name=printable(axis))
    chart.set_y_axis(_Gutter(size.gutter))
    return _framed(chart, title, size, width, count * size.row + _AXIS_HEIGHT)


def _plot(plot: Plot, href: Href, size: _ChartSize) -> Element:
    def draw(
        place: int, series: Series, group: Element, x: _Scale, y: _Scale, width: float
    ) -> None:
        ink = add(group, "g", f"series-{place}")
        points = series.points[:: -(-len(series.points) // MOST_POINTS)]
        if series.joined:
            add(ink, "polyline", points=" ".join(f"{x(p.x)},{y(p.y)}" for p in points))
        for point in points:
            mark = link(ink, href(point.behind), point.label)
            add(mark, "path", "marker", d=f"M{x(point.x)},{y(point.y)}{_OUTLINES[place]}")
            if point.name:
                _name_point(mark, point.name, x(point.x), y(point.y), width, named)

    named: list[tuple[float, float, float]] = []
    chart = leather.Chart()
    for place, series in enumerate(plot.series):
        if pairs := [(point.x, point.y) for point in series.points]:
            chart.add_series(leather.Series(pairs), _Shape(partial(draw, place, series)))
    points = [point for series in plot.series for point in series.points]
    _scale(chart.add_x_scale, (point.x for point in points))
    _scale(chart.add_y_scale, (point.y for point in points))
    whole = all(isinstance(point.x, int) for point in points)
    if plot.x_origin is None:
        chart.add_x_axis(tick_formatter=_whole if whole else _tick, name=printable(plot.x_axis))
    else:
        days = [point.x for point in points]
        low, high, gaps = min(days), max(days), size.width // 200 + 1
        chart.add_x_axis(
            ticks=[low + (high - low) * step / gaps for step in range(gaps + 1)],
            tick_formatter=partial(_date, plot.x_origin, high - low),
            name=printable(plot.x_axis),
        )
    chart.add_y_axis(tick_formatter=_tick, name=clipped(printable(plot.y_axis), 32))
    # The last tick's label is centred on the right edge, and must not lose a digit there.
    return _framed(
        chart, plot.title, size, size.width - (40 if plot.x_origin else 20), _PLOT_HEIGHT
    )


def _name_point(
    mark: Element,
    name: str,
    x: float,
    y: float,
    width: float,
    taken: list[tuple[float, float, float]],
) -> None:
    """Write a name on the inner side of its point, clear of those in ``taken``, which it joins."""
    letters = min(_LONGEST_NAME, int(max(x, width - x) / _LETTER_WIDTH))
    length = _LETTER_WIDTH * min(len(name), letters)
    start, anchor, style = x + 9, x + 9, "label"
    if x > width / 2:
        start, anchor, style = x - 9 - length, x - 9, "label end"
    step = _LINE_HEIGHT if y < _PLOT_HEIGHT / 2 else -_LINE_HEIGHT
    y += step
    while any(
        abs(y - level) < _LINE_HEIGHT and start < right and left < start + length
        for left, right, level in taken
    ):
        y += step
    taken.append((start, start + length, y))
    write(mark, name, anchor, y + 4, style, letters)


def _scale(set_scale: Callable[[float, float], None], values: Iterable[float]) -> None:
    low, *_, high = sorted([*values] * 2)
    room = 0 if high - low > 1e-9 * abs(high) else abs(high) / 10 or 0.1
    set_scale(low - room, high + room)


def _tick(value: Decimal, place: int, count: int) -> str:
    # Every other label is enough when ticks are many, and fits a phone.
    return "" if count > 7 and place % 2 and value else f"{float(value):.6g}"


def _whole(value: Decimal, place: int, count: int) -> str:
    return "" if value % 1 else _tick(value, place, count)


def _date(origin: datetime, days: float, value: Decimal, place: int, count: int) -> str:
    when = origin + timedelta(days=float(value))
    if days >= count:
        return f"{when:%Y-%m-%d}"
    return f"{when:%m-%d %H:%M}" if days > 0.01 else f"{when:%H:%M:%S}"


def _framed(chart: Any, title: str, size: _ChartSize, width: int, height: int) -> Element:
    margin = width * leather.theme.margin
    root = canvas(size.width, height + 8, title, f"chart {size.name}")
    group: Element = chart.to_svg_group(width, height + 2 * margin)
    group.remove(group[0])  # Its background.
    group.set("transform", f"translate(0 {6 - margin})")
    root.append(group)
    return root
