"""The list of benchmarks, and the leaderboard and trend of one."""

from collections.abc import Iterator
from datetime import UTC, datetime

from ..campaign.amounts import figure, figure_span
from ..common.document import Block, Fields, Heading, Lead, Note, Table, number
from ..common.links import SourceEvents, linked
from ..common.pictures import Forest, Plot, Point, Series, Whisker
from ..common.plain_words import listed
from ..ranking.models import Benchmark, RankedSystem
from .frame import PageFrame

_MOST_NAMED = 12
_DAY = 86_400


def benchmarks_page(page: PageFrame) -> str:
    """List the benchmarks."""
    return page.filled("benchmarks", "Benchmarks", {"benchmarks": page.contents.benchmarks})


def benchmark_page(page: PageFrame, folder: str) -> str:
    """Show a benchmark's finding, its leaderboard and its trend."""
    benchmark = page.contents.benchmarks[folder]
    blocks: list[Block] = [Lead(benchmark.finding)]
    if benchmark.synthetic:
        blocks.append(Note("Its tasks are synthetic: they were made up, not taken from real use."))
    blocks += [*_leaderboard(benchmark), *_table(benchmark), *_trend(benchmark)]
    if benchmark.conditions:
        blocks += [Heading("The conditions they share"), Fields(list(benchmark.conditions.items()))]
    values = {**page.heading(folder, "Leaderboard"), "blocks": blocks}
    return page.filled("benchmark", f"Benchmark {benchmark.name}", values)


def _source_of(row: RankedSystem) -> SourceEvents:
    return SourceEvents(row.source, (), subject=row.source)


def _leaderboard(benchmark: Benchmark) -> Iterator[Block]:
    ranked = [row for row in benchmark.ranking if row.rank]
    if not ranked:
        return
    leaders = {ranked[0].name, *ranked[0].tied_with}
    whiskers = [
        Whisker(row.name, row.mean or 0, row.interval, _source_of(row), row.name in leaders)
        for row in ranked
    ]
    caption = (
        "Each line is a 95% interval. ◆ is the first, or cannot be told apart from it; "
        "○ is behind it by more than chance explains."
    )
    title = f"{benchmark.metric}, {benchmark.better} is better"
    yield Forest(title, benchmark.metric, whiskers, caption, signed=False)


def _table(benchmark: Benchmark) -> Iterator[Block]:
    """Yield the ranking with names where a terminal has row numbers, and each row's link."""
    columns = (
        "Rank",
        "System",
        "Mean",
        "95% interval",
        "Cannot be told apart from",
        "Tries",
        "Date",
    )
    ranked = sum(bool(row.rank) for row in benchmark.ranking)
    rows = [
        [
            str(row.rank or f"none: {row.unranked}"),
            linked(row.name, _source_of(row)),
            figure(row.mean),
            figure_span(row.interval, signed=False),
            _ties(row, ranked),
            f"{row.tries:,}",
            (row.date or "")[:10],
        ]
        for row in benchmark.ranking
    ]
    yield Table(columns, rows)
    yield Note("Tries counts the runs or campaigns that a system has had at these tasks.")
    yield from map(Note, benchmark.notes)


def _ties(row: RankedSystem, ranked: int) -> str:
    if ranked > 2 and len(row.tied_with) == ranked - 1:
        return "any of the others"
    return listed(row.tied_with, _MOST_NAMED)


def _trend(benchmark: Benchmark) -> Iterator[Block]:
    dated = [(when, row) for row in benchmark.ranking if row.rank and (when := _time_of(row))]
    if len({when for when, _ in dated}) < 2:
        yield Note("There is no trend yet, since the ranked results are all from one time.")
        return
    dated.sort(key=lambda each: each[0])
    origin = dated[0][0].replace(hour=0, minute=0, second=0, microsecond=0)
    best_of = max if benchmark.better == "higher" else min
    names = _short_names({row.system for _, row in dated})
    results: list[Point] = []
    best: list[Point] = []
    for when, row in dated:
        day, value = (when - origin).total_seconds() / _DAY, row.mean or 0
        label = f"{row.name}: {number(value)} on {when:%Y-%m-%d}"
        name = names[row.system] if len(dated) <= _MOST_NAMED else ""
        results.append(Point(day, value, label, _source_of(row), name))
        record = best_of(value, best[-1].y) if best else value
        best.append(Point(day, record, f"The best until {when:%Y-%m-%d}: {number(record)}"))
    yield Plot(
        "Trend over time",
        "date (UTC)",
        benchmark.metric,
        [Series("The best so far", best, joined=True), Series("A result", results)],
        "A date is the one that an imported file states, or else that of the signer's clock.",
        x_origin=origin,
    )


def _short_names(systems: set[str]) -> dict[str, str]:
    """Leave out the provider, as in "openai/", unless it is what tells two systems apart."""
    short = {each: each.split("/", 1)[-1] or each for each in systems}
    if len(set(short.values())) == len(systems):
        return short
    return {each: each for each in systems}


def _time_of(row: RankedSystem) -> datetime | None:
    try:
        when = datetime.fromisoformat(row.date or "")
        return when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
