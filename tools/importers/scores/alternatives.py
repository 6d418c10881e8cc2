"""What is tried before a stated figure is called a mismatch: the other usual formulas."""

import math
import re
from array import array
from collections.abc import Iterator, Sequence

from ....domain.run.assessment import abbreviate_list, explanation
from ....domain.run.metrics import compute, measure, task_values
from ....domain.run.printed import Printed, print_like
from ....domain.run.reducers import statistic
from ....domain.run.values import Figure, Formula, Stated
from .draft import Draft

_CORPUS_METRIC = re.compile(r"bleu|chrf|(?<![a-z])(ter|wer|cer|ppl|perplexity|mcc|auc)(?![a-z])")
_MOST_MARKS = 12
_MOST_ROUNDINGS = 200
_USUAL_MARKS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.9, 1.0, 3.0, 4.0, 5.0, 7.0, 8.0, 50.0, 100.0)
_OTHER_REDUCERS = {
    "max": "the best of each task's trials",
    "min": "the worst of each task's trials",
    "majority": "the majority of each task's trials",
    "each": "the mean of all trials, without averaging each task first",
}


def reconsider_mismatches(draft: Draft) -> None:
    """Withdraw each mismatch that rests on a guess, and say what else would give the others."""
    for at, figure in enumerate(draft.figures):
        stated = figure.stated
        if stated is None or (outcome := measure(figure, draft.parts)).status != "mismatch":
            continue
        if shorter := _in_single_precision(draft, figure.formula, stated):
            draft.figures[at] = figure.model_copy(update={"stated": shorter})
            note = (
                f"{stated.text} seems to be computed in float32, and is checked as {shorter.text}"
            )
            draft.remark("note", f"{figure.title}: {note}")
            continue
        if cause := _why_unsure(draft, figure):
            found = print_like(float(outcome.recomputed or 0), stated.text)
            unknown = f"{cause}; the rows give {found}"[:400]
            draft.figures[at] = figure.model_copy(update={"unknown": unknown})
        if fitting := _fitting_formulas(draft, figure.formula, stated):
            draft.remark("note", explanation(figure.title, stated, fitting[:3]))


def _in_single_precision(draft: Draft, formula: Formula, stated: Stated) -> Stated | None:
    """Return a program's figure without the digits that float32 loses, if only they differ."""
    value, count = compute(formula, draft.parts)
    given = stated.printed.value
    if stated.rounded or value is None or not math.isfinite(given - value):
        return None
    columns = (draft.parts[index].column(formula.score) for index in formula.parts)
    fractions = [score for column in columns for score in column if score and score % 1]
    if _is_float32(given):
        # Whole numbers add up exactly. Each other addition may lose half of the last bit.
        steps = 2 + (min(count, _MOST_ROUNDINGS) if fractions else 0)
    elif fractions and all(map(_is_float32, fractions)):
        # The scores were added with all their bits, and printed with fewer.
        steps = 1
    else:
        return None
    if abs(given - value) > steps * 2**-24 * max([abs(value), *map(abs, fractions)]):
        return None
    for digits in range(7, 2, -1):
        text = f"{given:#.{digits}g}"
        if Printed.of(text).agrees(value):
            return stated.model_copy(update={"text": text, "rounded": True})
    return None


def _is_float32(value: float) -> bool:
    """Whether a number is a float32, or is one as NumPy prints it."""
    single = array("f", [value])[0]
    return value in (single, *(float(f"{single:.{digits}g}") for digits in (6, 7, 8, 9)))


def _why_unsure(draft: Draft, figure: Figure) -> str | None:
    columns = [draft.score_columns.get(part, "") for part in figure.formula.parts]
    # These harnesses say how a metric is aggregated, so that is no guess.
    is_known = draft.format.startswith(("lm-eval", "inspect"))
    if not is_known and _CORPUS_METRIC.search(" ".join([figure.name, *columns]).casefold()):
        return "such a metric is usually computed over the whole corpus, and not as a mean of rows"
    # Where there are several columns, whoever states a figure of one has named it.
    guessed = [name for name in columns if name in draft.unconfirmed]
    if guessed and "column" not in figure.labels:
        return (
            f"{abbreviate_list(map(repr, guessed))} was only taken to be the score, "
            "so confirm it with --score-column"
        )
    return None


def _fitting_formulas(draft: Draft, formula: Formula, stated: Stated) -> list[str]:
    if formula.statistic != "mean" or formula.method or formula.zeros == "planned":
        return []
    prints = [stated.printed]
    if stated.by == "claim" and not stated.text.endswith("%") and 1 < stated.printed.value <= 100:
        prints.append(Printed.of(f"{stated.text}%"))
    return [
        words
        for words, values in _other_formulas(draft, formula)
        if values and any(each.agrees(statistic("mean", values)) for each in prints)
    ]


def _other_formulas(draft: Draft, formula: Formula) -> Iterator[tuple[str, Sequence[float]]]:
    """Yield each other formula that the records allow, in words, with what it averages."""
    parts = [draft.parts[index] for index in formula.parts]
    tasks = [pair for part in parts for pair in task_values(formula, part)]
    for column, groups in draft.groupings.items():
        grouped: dict[str, list[float]] = {}
        for task, value in tasks:
            grouped.setdefault(groups.get(task, ""), []).append(value)
        words = f"the macro average over {column!r} (--group-column)"
        yield words, [statistic("mean", values) for values in grouped.values()]

    rows = [
        (score, row in part.errors)
        for part in parts
        for row, score in enumerate(part.column(formula.score))
        if score is not None
    ]
    kept = [score for score, failed in rows if not failed and score != -1]
    if len(kept) < len(rows):
        yield f"the mean with the {len(rows) - len(kept):,} failures dropped", kept

    if any(part.most_tries > 1 for part in parts):
        for reducer, words in _OTHER_REDUCERS.items():
            changed = formula.model_copy(update={"reducer": reducer, "zeros": "none"})
            if (value := compute(changed, draft.parts)[0]) is not None:
                yield words, [value]

    seen = sorted({score for score, _ in rows})
    if not set(seen) <= {0.0, 1.0}:
        marks = seen[1:]
        if len(seen) > _MOST_MARKS:
            marks = [mark for mark in _USUAL_MARKS if seen[0] < mark <= seen[-1]]
        for mark in marks:
            words = f"the share of scores of at least {mark:g} (--pass-mark {mark:g})"
            yield words, [float(score >= mark) for score, _ in rows]
