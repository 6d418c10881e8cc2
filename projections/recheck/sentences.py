"""A recheck in plain words."""

from collections.abc import Iterator, Mapping, Sequence

from ..common.document import Block, Heading, Table, Text, counted, number, span
from .models import CellDisagreement, CellPlace, CriterionMargin, Recheck

_MOST_ROWS = 20
_DONE = {
    "regrade": "Their recorded outputs were graded again.",
    "repeat": "They were run again, and had to repeat exactly.",
    "rerun": "They were run again, and the two sets of scores were compared as pairs.",
    "none": "No code was run.",
}


def recheck_blocks(recheck: Recheck, *, is_paired: bool) -> list[Block]:
    """Say what was done, what disagreed, what follows, and last the verdict."""
    places = ("Task", "Model", "Seed") if is_paired else ("Task", "System", "Trial")
    blocks: list[Block] = [Heading(f"Recheck of {recheck.id}"), *map(Text, _method(recheck))]
    if recheck.method == "none":
        blocks.append(Table(places, [_place(each) for each in recheck.cells]))
    false = [each for each in recheck.disagreed if isinstance(each, CellDisagreement)]
    rows = [(*_place(each), _values(each.recorded), _values(each.rechecked)) for each in false]
    blocks += _listed("Cells that disagree", (*places, "Recorded", "Rechecked"), rows)
    if recheck.method != "none":
        rows = [(*_place(each), each.reason) for each in recheck.unchecked]
        blocks += _listed("Cells that were not checked", (*places, "Why"), rows)
    blocks += _differences(recheck)
    blocks += [Heading("What follows"), *map(Text, what_is_left_open(recheck))]
    blocks.append(Text("The sample is random only if you chose the seed after you held the close."))
    return [
        *blocks,
        *(Text(each, "inconclusive") for each in recheck.inconclusive_because),
        verdict_sentence(recheck),
    ]


def verdict_sentence(recheck: Recheck) -> Text:
    """State a recheck's verdict in one sentence."""
    words = {
        "passed": f"Passed: a sample of {counted(recheck.sampled, 'cell')} agrees with the record.",
        "failed": "Failed: the sample disagrees with the record. Do not rely on these scores.",
        "inconclusive": "Inconclusive: nothing disagreed, but not all could be checked.",
    }
    sentence = words[recheck.verdict]
    if recheck.verdict == "passed" and any(each.could_overturn for each in recheck.criteria):
        sentence += " What it may have missed could still overturn a criterion."
    return Text(sentence, recheck.verdict)


def bound_sentence(recheck: Recheck) -> str | None:
    """Say how many cells could be false, or None if the recheck gives no bound."""
    if recheck.bound is None:
        return None
    confidence = "With 95% confidence, at most"
    if recheck.sampled == recheck.completed:
        confidence = "Every cell was drawn, so at most"
    return (
        f"{confidence} {recheck.most_false:,} of the {counted(recheck.completed, 'cell')} "
        f"({recheck.bound:.1%}) could be false."
    )


def margin_sentence(margin: CriterionMargin, recheck: Recheck) -> str:
    """Say whether a criterion's outcome could be overturned, and what would settle that."""
    outcome = margin.outcome.replace("_", " ")
    opening = f'The criterion "{margin.claim}" is {outcome}.'
    needed = margin.cells_to_overturn
    if margin.could_overturn is None:
        return f"{opening} This recheck says nothing of that."
    if recheck.method == "rerun":
        cause = "An inflation that could still hide"
    elif needed == 0:
        return f"{opening} Errors within the tolerance could overturn that, whatever the sample."
    elif needed is None:
        return f"{opening} No number of false cells could overturn that."
    else:
        opening += f" Overturning that takes {counted(needed, 'false cell')}."
        cause = "What the sample leaves open"
    if not margin.could_overturn:
        return f"{opening} {cause} could not overturn it."
    sentence = f"{opening} {cause} could overturn it."
    if margin.sample_to_settle is not None:
        about = "about " if recheck.method == "rerun" else ""
        size = margin.sample_to_settle
        return f"{sentence} If all agreed, {about}{size:,} cells would settle it: --sample {size}"
    if recheck.verdict == "passed":
        return f"{sentence} Even a rerun of every cell may not settle it."
    return sentence


def _method(recheck: Recheck) -> Iterator[str]:
    yield (
        f'The seed "{recheck.seed}" draws {recheck.sampled:,} of '
        f"{counted(recheck.completed, 'completed cell')}. {_DONE[recheck.method]}"
    )
    if recheck.code is not None:
        yield f"Ran the code that {recheck.code} names, and no other. Its digests are the plan's."
    if recheck.method != "none":
        for metric, tolerance in recheck.tolerances.items():
            yield f"The plan lets a second grade of {metric} differ by up to {tolerance:g}."


def _differences(recheck: Recheck) -> list[Block]:
    if not recheck.systems:
        return []
    rows = [
        (
            each.system,
            each.metric,
            f"{each.n:,}",
            number(each.mean, signed=True),
            span(each.interval),
        )
        for each in recheck.systems
    ]
    return [
        Heading("Recorded minus rerun"),
        Table(("System", "Metric", "Pairs", "Mean", "Interval"), rows),
        Text(f"The intervals are widened so that all {len(rows)} hold together with 95%."),
    ]


def what_is_left_open(recheck: Recheck) -> Iterator[str]:
    """Say how much could still be false, and what that means for each criterion."""
    if sentence := bound_sentence(recheck):
        yield sentence
        if recheck.unchecked:
            yield "That counts each cell that was not checked as false."
    for each in recheck.systems:
        subject = f"{each.metric} of {each.system}"
        if each.leaves_out_zero:
            yield f"The recorded {subject} disagrees with the rerun: its interval leaves out zero."
        elif each.could_hide is not None:
            yield f"The recorded {subject} could still be inflated by up to {each.could_hide:.3f}."
    if recheck.left_out:
        yield f"Left out, as measured values: {', '.join(recheck.left_out)}."
    yield from (margin_sentence(each, recheck) for each in recheck.criteria)
    if recheck.method == "regrade":
        yield "Grading again does not show that a system wrote its output; --rerun tests that."


def _listed(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Block]:
    if not rows:
        return []
    blocks: list[Block] = [Heading(f"{title}: {len(rows):,}"), Table(columns, rows[:_MOST_ROWS])]
    if len(rows) > _MOST_ROWS:
        blocks.append(Text(f"These are the first {_MOST_ROWS}; --json lists all."))
    return blocks


def _place(place: CellPlace) -> tuple[str, str, str]:
    return place.task, place.system, str(place.trial)


def _values(values: Mapping[str, float | str | None]) -> str:
    words: list[str] = []
    for name, value in list(values.items())[:3]:
        if value is None:
            value = "none"
        words.append(f"{name} {value[:12] if isinstance(value, str) else value}")
    return ", ".join(words) + (", ..." if len(values) > 3 else "")
