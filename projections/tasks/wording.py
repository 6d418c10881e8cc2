"""What a page and a terminal both say about a task."""

import shlex
from collections.abc import Mapping

from ..common.pictures import State
from ..common.plain_words import listed
from .model import TaskColumn, TaskRound

STATES: dict[State, str] = {
    "aborted": "no result",
    "errored": "ended in an error",
    "missing": "not run",
    "running": "still running",
    "retracted": "retracted",
    "retried": "needed another attempt",
    "rejected": "rejected",
    "completed": "",
}
STANDINGS = {
    "baseline": "baseline",
    "worse": "worse than the baseline",
    "better": "better than the baseline",
    "same": "same as the baseline",
    "": "",
}


def score_text(value: float | None) -> str:
    """Write a score briefly, or a dash if there is none."""
    if value is None:
        return "–"
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def amounts(values: Mapping[str, float]) -> str:
    """Write scores or usage as "name value, name value"."""
    return ", ".join(f"{name} {score_text(value)}" for name, value in values.items())


def remarks(column: TaskColumn) -> str:
    """Say how a column compares with the baseline, and anything unusual about its state."""
    return ", ".join(filter(None, (STANDINGS[column.standing], STATES[column.state])))


def outcome_sentence(shown: TaskRound) -> str:
    """Say who did worse or better than the baseline, and who has no result to compare."""
    sentences: list[str] = []
    lacking = [each.system for each in shown.columns if not each.scores]
    for standing in ("worse", "better"):
        if names := [each.system for each in shown.columns if each.standing == standing]:
            sentences.append(f"{', '.join(names)} did {standing} than the baseline.")
    if not sentences and any(each.standing == "same" for each in shown.columns):
        who = "Nothing that has a result" if lacking else "Nothing"
        sentences.append(f"{who} scored differently from the baseline.")
    if lacking and any(each.is_baseline for each in shown.columns):
        sentences.append(f"There is no result for {listed(lacking)}.")
    if any(each.state == "retracted" for each in shown.columns):
        sentences.append("Results here were retracted (withdrawn), and the report says why.")
    if sentences and all(each.state in ("aborted", "running") for each in shown.columns):
        sentences.append("The cell has no result, so these scores count in no figure.")
    return " ".join(sentences)


def quoted(name: str) -> str:
    """Write a task's name so that a shell takes it as one word, and runs none of it."""
    return shlex.quote(name)
