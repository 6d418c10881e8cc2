"""Users' text as a page shows it: escaped, bounded, and marked where it differs."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ..tasks.model import TaskColumn, TaskRound, TextSection
from ..tasks.readable import Passage, passages_of, plain_lines

MOST_PASSAGES = 500
MOST_CHARACTERS = 50_000
_FOLDED_ABOVE = {"system": 400, "reasoning": 400, "result": 400, "call": 600, "field": 900}
"""By kind of passage, the length above which it is folded away until the reader opens it."""


@dataclass(frozen=True)
class ShownPassage:
    """A passage that is ready for a page."""

    kind: str
    label: str
    text: Markup
    preview: str
    """Its start, if it is folded."""
    differs: bool
    """Whether the baseline has something else in its place."""
    left_out: int
    """How many characters are not shown."""


def shown_passages(
    section: TextSection, baseline: TaskColumn | None = None
) -> tuple[list[ShownPassage], int]:
    """Return the passages of a section, and the number of those that are left out."""
    passages = passages_of(section.value)
    others: set[Passage] | None = None
    for each in baseline.text if baseline else ():
        if each.title == section.title and each.lacking is None:
            others = set(passages_of(each.value))
    shown = [
        _shown(each, differs=others is not None and each.kind == "field" and each not in others)
        for each in passages[:MOST_PASSAGES]
    ]
    return shown, len(passages) - len(shown)


def with_baselines(shown: TaskRound) -> Sequence[tuple[TaskColumn, TaskColumn | None]]:
    """Pair each column with the baseline that it is compared with, if there is one."""
    paired: list[tuple[TaskColumn, TaskColumn | None]] = []
    baseline = None
    for column in shown.columns:
        if column.is_baseline:
            baseline = column
        paired.append((column, None if column.is_baseline else baseline))
    return paired


def lines(text: str) -> Markup:
    """Escape text, and keep its line breaks."""
    return Markup("\n").join(plain_lines(text))


def _shown(passage: Passage, *, differs: bool) -> ShownPassage:
    text, preview = passage.text[:MOST_CHARACTERS], ""
    if len(text) > _FOLDED_ABOVE.get(passage.kind, MOST_CHARACTERS):
        preview = " ".join(text[:200].split())[:90] + " …"
    left_out = len(passage.text) - len(text)
    return ShownPassage(passage.kind, passage.label, lines(text), preview, differs, left_out)
