"""What a run found, in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...domain.run.events import RunOpened
from ...domain.run.part import Part
from ...domain.run.totals import task_ids_of
from ...domain.run.values import Measure
from ..common.document import counted
from ..common.plain_words import Scale, score_range, sentences, task_count
from .outline import first_measures, is_synthetic, metric_name

_MOST_SYSTEMS = 3


def run_finding(
    opened: RunOpened,
    parts: Sequence[Part],
    measures: Sequence[Measure],
    task_means: Sequence[Mapping[str, Any]] = (),
) -> str:
    """Give the first figure of each system. ``task_means`` have the intervals of some figures."""
    first = first_measures(measures, opened)
    used = [parts[place] for each in first.values() for place in each.figure.formula.parts]
    tried = len({task for part in used or parts for task in part.tried})
    planned = max([len(task_ids_of(used or parts)), *(p.plan.tasks or 0 for p in used or parts)])
    tasks = task_count(tried, synthetic=is_synthetic(opened), planned=planned)
    if not first:
        return f"{opened.system or 'A system'} was run on {tasks}, and there is no score to give."
    if len(first) > 1:
        shown = list(first.items())[:_MOST_SYSTEMS]
        scores = [
            f"{system or 'one'} scored {_score(each, system, parts)}" for system, each in shown
        ]
        if len(first) > _MOST_SYSTEMS:
            scores.append(f"the table gives {len(first) - _MOST_SYSTEMS:,} more")
        result = f"{len(first):,} systems were scored on {tasks}: {'; '.join(scores)}."
        return sentences(result, _doubts(list(first.values())))
    [(system, measure)] = first.items()
    interval = next((r["interval"] for r in task_means if r["title"] == measure.figure.title), None)
    return sentences(
        f"{system or 'A system that is not named'} was run on {tasks}, and scored "
        f"{_score(measure, system, parts)}.",
        score_range(_scale_of(measure, parts), interval),
        _doubts([measure]),
    )


def _score(measure: Measure, system: str, parts: Sequence[Part]) -> str:
    value = float(measure.outcome.recomputed or 0)
    return f"{_scale_of(measure, parts).score(value)} in {metric_name(measure, system)}"


def _scale_of(measure: Measure, parts: Sequence[Part]) -> Scale:
    """Speak of points only for a share of passes. A run states no range, so 0.3 may be seconds."""
    formula = measure.figure.formula
    is_mean = formula.statistic == "mean" and (
        formula.method is None or formula.method.kind in ("group", "macro")
    )
    scores = (score for place in formula.parts for score in parts[place].column(formula.score))
    is_share = 0 <= float(measure.outcome.recomputed or 0) <= 1
    return Scale(is_mean and is_share and all(score in (0, 1, None) for score in scores))


def _doubts(measures: Sequence[Measure]) -> str:
    outcomes = [each.outcome for each in measures]
    lacking = sum(each.present - each.scored + (each.missing or 0) for each in outcomes)
    is_misstated = any(each.status == "mismatch" for each in outcomes)
    return sentences(
        f"There is no score for {counted(lacking, 'planned answer')}." if lacking else "",
        "A figure that was stated for it differs from its records." if is_misstated else "",
    )
