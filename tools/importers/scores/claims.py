"""Numbers that the user brings from a paper, and the figures that they are about.

A figure is named by its metric and then any of its labels: ``exact_match,strict-match``.
"""

import re
from collections.abc import Sequence

from ....domain.run.assessment import abbreviate_list
from ....domain.run.metrics import compute
from ....domain.run.part import Part
from ....domain.run.printed import Printed, is_number
from ....domain.run.values import Figure, Formula, Stated
from ....ledger.errors import InputError

_PASS = re.compile(r"pass(@|_at_|\^|_hat_|_)([1-9][0-9]{0,3})")
_MEANS = re.compile(r"mean|average|avg|acc(uracy)?|(success|pass|resolved?|solve|win)[ _]rate")


def with_claim(figures: list[Figure], parts: Sequence[Part], name: str, text: str) -> list[Figure]:
    """Return the figures with the claim among them. What a file itself states stays."""
    figure = choose(figures, parts, name, f"--claim {name}")
    claimed = figure.model_copy(update={"stated": _claimed(name, text, figure, parts)})
    if figure not in figures:
        return [*figures, claimed]
    place = figures.index(figure)
    if figure.stated is None:
        return [*figures[:place], claimed, *figures[place + 1 :]]
    return [*figures[:place], claimed, *figures[place:]]


def choose(figures: Sequence[Figure], parts: Sequence[Part], name: str, place: str) -> Figure:
    """Return the one figure that ``name`` means, from those given or the usual ones besides."""
    metric, _, labels = (each.strip() for each in name.partition(","))
    named = [figure for figure in figures if figure.name.casefold() == metric.casefold()]
    found = labelled(named or _derived(figures, parts, metric.casefold()), labels)
    if len(found) == 1:
        return found[0]
    problem = "fits several figures" if found else "is no figure of this result"
    choices = abbreviate_list(dict.fromkeys(repr(selector(each)) for each in found or figures), 8)
    advice = f"name one of {choices}" if choices else "it has none"
    raise InputError(f"{place}: {problem}; {advice}")


def labelled(figures: Sequence[Figure], labels: str) -> list[Figure]:
    """Return the figures that bear all the labels, once each."""
    whole = labels.strip().casefold()
    wanted = {label.strip() for label in whole.split(",")} - {""}
    found: dict[str, Figure] = {}
    for figure in figures:
        own = {label.casefold() for label in figure.labels.values()}
        if whole in own or wanted <= own:
            found.setdefault(selector(figure), figure)
    return list(found.values())


def selector(figure: Figure) -> str:
    """Return the text by which a user names this figure."""
    return ",".join([figure.name, *figure.labels.values()])


def as_rate(text: str, formula: Formula, parts: Sequence[Part]) -> str:
    """Put a mean in the unit of its scores: 43.7 of fractions is 43.7%, and the other way round."""
    if formula.statistic != "mean":
        return text

    def scores_lie_within(top: int) -> bool:
        scores = (score for index in formula.parts for score in parts[index].column(formula.score))
        return all(score is None or 0 <= score <= top for score in scores)

    if not text.endswith("%"):
        if 1 < Printed.of(text).value <= 100 and scores_lie_within(1):
            return f"{text}%"
        return text
    # A reducer that counts passes gives a fraction, whatever the scores are.
    in_percent = formula.reducer in ("mean", "each") and scores_lie_within(100)
    if in_percent and (compute(formula, parts)[0] or 0) > 1:
        return text.removesuffix("%")
    return text


def typed_number(name: str, text: str) -> str:
    """Return the value of the claim ``name`` as ``Printed`` reads it, or raise InputError."""
    plain = "".join(text.split()).removeprefix("+")
    if not re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", plain):
        plain = plain.replace(",", ".")
    if not is_number(plain):
        raise InputError(f"--claim {name}: {text!r} is not a number such as 0.273 or 42.70%")
    return plain


def _claimed(name: str, text: str, figure: Figure, parts: Sequence[Part]) -> Stated:
    plain = typed_number(name, text)
    if figure.unknown is None:
        plain = as_rate(plain, figure.formula, parts)
    return Stated(text=plain, by="claim")


def _derived(figures: Sequence[Figure], parts: Sequence[Part], metric: str) -> list[Figure]:
    """Return ``metric`` of each score that has some figure, if it is one that any score has."""
    derived: list[Figure] = []
    for figure in figures:
        method = figure.formula.method
        if figure.unknown is not None or (method is not None and method.kind != "macro"):
            continue
        formula, unknown = figure.formula, None
        changes: dict[str, str] = {"reducer": "mean", "statistic": "mean"}
        if _only_over_records(figures) and _MEANS.fullmatch(metric):
            changes["reducer"] = "each"
        if passes := _PASS.fullmatch(metric):
            k = int(passes[2])
            changes["reducer"] = f"pass_{'at' if passes[1] in ('@', '_at_') else 'hat'}_{k}"
            unknown = too_few_trials(formula.model_copy(update=changes), parts, k)
        elif metric in ("stderr", "std", "median", "sum") and len(formula.pools) == 1:
            changes |= {"statistic": metric, "zeros": "none"}
        elif not _MEANS.fullmatch(metric):
            continue
        labels = {key: label for key, label in figure.labels.items() if key != "reducer"}
        if len({each.formula.score for each in figures if each.labels == figure.labels}) > 1:
            labels["score"] = formula.score
        formula = formula.model_copy(update=changes)
        derived.append(Figure(name=metric, labels=labels, formula=formula, unknown=unknown))
    return derived


def _only_over_records(figures: Sequence[Figure]) -> bool:
    """Whether the harness averages all records, and never a task's trials first."""
    return all(each.formula.reducer == "each" for each in figures)


def too_few_trials(formula: Formula, parts: Sequence[Part], k: int) -> str | None:
    """Return why a formula that draws ``k`` trials of each task has no value, if it has none."""
    chosen = [parts[index] for index in formula.parts]
    cause = f"some tasks have fewer than {k} scored trials"
    if any(part.plan.trials < k and part.most_tries < k for part in chosen):
        return cause
    counts = (len(scores) for part in chosen for _, scores, _ in part.by_task(formula.score))
    if formula.zeros != "none" or not any(0 < count < k for count in counts):
        return None
    value, _ = compute(formula.model_copy(update={"zeros": "planned"}), parts)
    if value is None:
        return cause
    return f"{cause}; with the rest as failures, it is {value:.2%}"
