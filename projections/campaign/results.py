"""A campaign's result, target by target: effects, wins and harms, cost, and each model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from ..common.document import Block, Heading, Lead, Note, Table, Text, counted, number, span
from ..common.links import SourceEvents, all_linked, linked
from ..common.pictures import Forest, Split, Splits, Whisker
from ..statistics import HOLM, PLOT_MARKS, is_significant
from .effects import ArmObservation
from .models import ArmRow, BoundedArmRow, ModelEffects

_Arm = TypeVar("_Arm", bound=ArmRow)

_NOTES = 200
_PAIRED_BASELINE = "Paired baseline"


class PairEvents:
    """The events behind each arm's figures."""

    def __init__(self, observed: Iterable[ArmObservation]) -> None:
        self._by_arm: defaultdict[tuple[str, str], list[ArmObservation]] = defaultdict(list)
        self._made: dict[tuple[str, str, str | None], SourceEvents] = {}
        for each in observed:
            self._by_arm[each.target, each.arm].append(each)

    def behind(self, row: ArmRow, model: str | None = None) -> SourceEvents:
        """Return the events of an arm's pairs, harms first: all, or those with one model."""
        key = (row.target, row.arm, model)
        if key not in self._made:
            own = [each for each in self._by_arm[key[:2]] if model in (None, each.model_slot)]
            own.sort(key=_harms_first)
            about = f"{row.arm} on {row.target}" + (f" with {model}" if model else "")
            order = "" if row.baseline else "; harms, then wins, then ties"
            self._made[key] = SourceEvents(
                f"{about}: {counted(len(own), 'pair')}{order}",
                [each.event for each in own],
                [_note(each) for each in own[:_NOTES]],
            )
        return self._made[key]


def _harms_first(each: ArmObservation) -> tuple[bool, float, int]:
    return not each.effect, each.effect or 0.0, each.event


def _note(each: ArmObservation) -> str:
    effect = "" if each.effect is None else f", effect {each.effect:+.3g}"
    return f"{each.unit} ({each.model_slot}): scored {each.score:.3g}{effect}"


def by_target(arms: Sequence[_Arm]) -> dict[str, list[_Arm]]:
    """Group arms by their target, keeping their order."""
    targets: defaultdict[str, list[_Arm]] = defaultdict(list)
    for row in arms:
        targets[row.target].append(row)
    return targets


def result_blocks(arms: Sequence[ArmRow], pairs: PairEvents, note: str = "") -> Iterator[Block]:
    """Yield the sentences, plots and tables of each target's result.

    ``note`` marks a second view of the same arms, which gets only its plot and table.
    """
    for target, rows in by_target(arms).items():
        treated = _treated(rows)
        if treated:
            yield Lead(linked(_lead(f"{target}{note}", treated), pairs.behind(_best(treated))))
            yield _forest(f"Paired effects on {target}{note}", treated, pairs)
        yield Heading(f"Valid success on {target}{note}")
        yield _arm_table(rows, pairs)
        yield _method(rows)
        if treated and not note:
            yield _splits(target, treated, pairs)
            yield from _costs(target, rows, pairs)
            yield from _models(target, rows, pairs)


def _treated(rows: Sequence[ArmRow]) -> list[ArmRow]:
    return [row for row in rows if row.effect is not None]


def _best(treated: Sequence[ArmRow]) -> ArmRow:
    return max(treated, key=lambda row: row.effect or 0)


def _reversible(row: ArmRow) -> bool:
    """Say whether the cells without a result could turn the effect's sign."""
    if not isinstance(row, BoundedArmRow):
        return False
    return (row.worst_case.effect or 0) <= 0 <= (row.best_case.effect or 0)


def _effect(row: ArmRow) -> str:
    interval = f"95% interval {span(row.interval)}" if row.interval else "no interval"
    return f"{number(row.effect, signed=True)} ({interval})"


def _lead(target: str, treated: Sequence[ArmRow]) -> str:
    best = _best(treated)
    if len(treated) == 1:
        sentence = f"On {target}, the effect of {best.arm} is {_effect(best)}."
    else:
        sentence = f"On {target}, the best of {len(treated)} arms is {best.arm}: {_effect(best)}."
    firm = [row for row in treated if is_significant(row.p_holm)]
    sides = {
        "better": [row.arm for row in firm if (row.effect or 0) > 0],
        "worse": [row.arm for row in firm if (row.effect or 0) < 0],
    }
    for side, names in sides.items():
        if names:
            sentence += f" Shown to be {side} than the baseline: {', '.join(names)}."
    if any(map(_reversible, firm)):
        sentence += " The cells without a result could reverse that; see Completeness."
    if not firm:
        sentence += " No arm is shown to differ from the baseline."
    return sentence


def _forest(title: str, treated: Sequence[ArmRow], pairs: PairEvents) -> Forest:
    caption = f"Each line is one arm's 95% interval ({_methods(treated)}). {PLOT_MARKS}"
    return Forest(
        title,
        "valid success, minus the baseline's",
        [
            Whisker(r.arm, r.effect or 0, r.interval, pairs.behind(r), is_significant(r.p_holm))
            for r in treated
        ],
        caption,
    )


def _arm_table(rows: Sequence[ArmRow], pairs: PairEvents) -> Table:
    columns = ["Arm", "n", "Mean", "Effect", "95% interval", "p", "Win/tie/harm"]
    retried = any(row.first_attempts.n < row.n for row in rows)
    own_baselines = _baselines_differ(rows)
    if own_baselines:
        columns.insert(3, _PAIRED_BASELINE)
    lines: list[list[str]] = []
    for row in rows:
        cells, first = _arm_cells(row), row.first_attempts
        if own_baselines:
            cells.insert(2, _paired_baseline(row))
        if retried:
            cells.append(f"{number(first.mean)} (n {first.n:,})")
        lines.append([row.arm, *all_linked(cells, pairs.behind(row))])
    return Table([*columns, "Mean without retried cells"] if retried else columns, lines)


def _baselines_differ(rows: Sequence[ArmRow | ModelEffects]) -> bool:
    """Say whether an arm was paired with other baseline scores than the baseline's row shows.

    With measured parity each pair has a baseline run of its own. The table then needs that
    mean too, or an effect would not be the difference of two means in it.
    """
    shown = [row.mean for row in rows if row.baseline_mean is None and row.mean is not None]
    paired = [row.baseline_mean for row in rows if row.baseline_mean is not None]
    return any(abs(own - other) > 1e-9 for own in paired for other in shown)


def _paired_baseline(row: ArmRow | ModelEffects) -> str:
    return "" if row.baseline_mean is None else number(row.baseline_mean)


def _arm_cells(row: ArmRow) -> list[str]:
    start = [f"{row.n:,}", number(row.mean)]
    if row.effect is None:
        return [*start, "baseline" if row.baseline else "n/a", "", "", ""]
    rates = "/".join(f"{rate:.0%}" for rate in _rates(row))
    p = row.p_holm
    shown = "<0.001" if p is not None and p < 0.001 else number(p)
    return [*start, number(row.effect, signed=True), span(row.interval), shown, rates]


def _rates(row: ArmRow) -> tuple[float, float, float]:
    return row.win_rate or 0, row.tie_rate or 0, row.harm_rate or 0


def _methods(rows: Sequence[ArmRow]) -> str:
    return "; ".join(sorted({row.method for row in rows if row.method}))


def _method(rows: Sequence[ArmRow]) -> Text:
    groups = counted(max(row.groups for row in rows), "task group")
    if methods := _methods(rows):
        return Note(
            "An effect is the arm's score minus the baseline's in the same pair. Intervals "
            f"from {groups}: {methods}. p is from the same method, after {HOLM}."
        )
    return Text("No cell has a result, so there is no interval.", "inconclusive")


def _splits(target: str, treated: Sequence[ArmRow], pairs: PairEvents) -> Splits:
    return Splits(
        f"Wins, ties and harms on {target}",
        [Split(row.arm, *_rates(row), pairs.behind(row)) for row in treated],
        "The share of pairs in which the arm scored above the baseline (solid), the same (pale), "
        "or below it (hatched).",
    )


def _costs(target: str, rows: Sequence[ArmRow], pairs: PairEvents) -> Iterator[Block]:
    ran = [row for row in rows if row.n]
    if not any(row.cost_usd or row.tokens for row in ran):
        yield Note(f"No cost or tokens were recorded on {target}.")
        return
    base = next((row.cost_usd for row in ran if row.baseline), 0)
    lines: list[list[str]] = []
    for row in ran:
        cost, change = row.cost_usd or 0, ""
        if base and not row.baseline:
            change = f"{cost / base - 1:+.0%}"
        cells = [f"{row.tokens:,.0f}", f"{cost * 1000:,.2f}", change]
        lines.append([row.arm, *all_linked(cells, pairs.behind(row))])
    yield Heading(f"Cost on {target}")
    yield Table(("Arm", "Tokens a run", "USD for 1,000 runs", "USD against the baseline"), lines)
    note = "Means over the runs that count, as the runner reported them."
    if unpriced := sum(row.unpriced_calls for row in ran):
        note += f" They leave out {counted(unpriced, 'model call')} with no price."
    yield Note(note)


def _models(target: str, rows: Sequence[ArmRow], pairs: PairEvents) -> Iterator[Block]:
    if len(rows[0].by_model) < 2:
        return
    lines: list[list[str]] = []
    whiskers: list[Whisker] = []
    columns = ["Arm", "Model", "n", "Mean", "Effect", "95% interval"]
    own_baselines = any(map(_baselines_differ, zip(*(row.by_model for row in rows), strict=True)))
    if own_baselines:
        columns.insert(4, _PAIRED_BASELINE)
    for row in rows:
        for part in row.by_model:
            behind, effect = pairs.behind(row, part.model), part.effect
            cells = [f"{part.n:,}", number(part.mean), "", ""]
            if effect is not None:
                cells[2:] = number(effect, signed=True), span(part.interval)
                label = f"{row.arm}, {part.model}"
                whiskers.append(Whisker(label, effect, part.interval, behind, firm=False))
            if own_baselines:
                cells.insert(2, _paired_baseline(part))
            lines.append([row.arm, part.model, *all_linked(cells, behind)])
    caption = "These effects are not corrected for their number, and support no claim alone."
    yield Forest(f"Effects by model on {target}", "effect", whiskers, caption)
    yield Heading(f"By model on {target}")
    yield Table(columns, lines)
