"""A ranking in words, in a table and in a plot."""

from collections.abc import Iterator, Sequence

from ..campaign.amounts import figure, figure_span
from ..common.document import Block, Lead, Note, Table, counted
from ..common.plain_words import listed
from .models import RankedSystem, Ranking


def finding_of(rows: Sequence[RankedSystem], metric: str, tasks: int, *, is_share: bool) -> str:
    """Say which result leads, whether that lead is shown, and how many tries it had."""
    ranked = [row for row in rows if row.rank]
    if not ranked:
        return "None of these results can be ranked."
    first = ranked[0]
    score = f"{(first.mean or 0) * 100:.1f} points of 100" if is_share else figure(first.mean)
    if len(ranked) == 1:
        return f"Only {first.name} is ranked: {score} in {metric}, on {counted(tasks, 'task')}."
    leaders = [row.name for row in ranked if row.rank == 1]
    verb = "comes" if len(leaders) == 1 else "come"
    sentence = (
        f"Of {len(ranked):,} results on {counted(tasks, 'task')}, {listed(leaders)} "
        f"{verb} first in {metric}, with {score}."
    )
    if tied := [name for name in first.tied_with if name not in leaders]:
        sentence += f" That cannot be told apart from {listed(tied)}."
    elif len(leaders) < len(ranked):
        sentence += " That is better than each of the others, by more than chance explains."
    if first.tries > 1:
        sentence += f" {first.system} had {first.tries:,} tries, which flatters the best of them."
    return sentence


def unranked_sentence(rows: Sequence[RankedSystem]) -> Iterator[str]:
    """Name the systems that have a result and no rank, since a retraction can remove a rival."""
    ranked = {row.system for row in rows if row.rank}
    absent = {f"{row.system} ({row.unranked})": None for row in rows if row.system not in ranked}
    if ranked and absent:
        yield f"The ranking leaves out {listed(list(absent))}."


def ranking_blocks(ranking: Ranking) -> Iterator[Block]:
    """Yield a ranking's finding, its table and its notes."""
    yield Lead(ranking.finding)
    number_of = {row.name: place for place, row in enumerate(ranking.ranking, 1)}
    columns = ["#", "Rank", "System", "Mean", "95% interval", "Not told apart from #", "Tries"]
    rows = [
        [
            str(number_of[row.name]),
            str(row.rank or f"none: {row.unranked}"),
            row.system,
            figure(row.mean),
            figure_span(row.interval, signed=False),
            _ranges(sorted(number_of[name] for name in row.tied_with)),
            f"{row.tries:,}",
            (row.date or "")[:10],
            row.source,
        ]
        for row in ranking.ranking
    ]
    yield Table([*columns, "Date", "From"], rows)
    yield from map(Note, ranking.notes)


def _ranges(numbers: Sequence[int]) -> str:
    """Write rising numbers briefly, as in "1, 3-6"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
