"""The rows under a table's last task: totals, which state figures, and footnotes."""

import math
import re
from collections.abc import Iterable, Iterator

from ....domain.run.reducers import total
from .rows import Row

_FEWEST_SUMMED = 4
_SUMS = r"(sub|grand )?totals?|sum|summe|gesamt|somme|totale"
_MEANS = (
    r"mean|average|avg\.?|overall|all|accuracy|pass@1|mittelwert|moyenne|"
    r"(win|success|pass|resolved?|solve)[ _]rate"
)
_LABEL = re.compile(rf"((?P<sum>{_SUMS})|{_MEANS})( scores?| tasks)?\s*(\(.*\))?:?", re.IGNORECASE)


class Footer:
    """Holds back each row that may be part of the footer, until a task's row shows otherwise."""

    def __init__(self, task: int) -> None:
        self._task = task
        self.held: list[Row] = []
        self.mistaken: list[Row] = []
        """Rows among the tasks that are labelled as a total is."""

    def body(self, rows: Iterator[Row]) -> Iterator[Row]:
        last = 0
        for row in rows:
            line, cells = row
            task = cells[self._task].strip()
            set_apart = self.held or line > last + 1
            last = line
            if not task or _LABEL.fullmatch(task) or (set_apart and _is_footnote(cells)):
                self.held.append(row)
                continue
            if self.held:
                self.mistaken += [each for each in self.held if self.label(each)]
                yield from self.held
                self.held = []
            yield row

    def label(self, row: Row) -> str | None:
        """Return the words by which a row is a total, wherever they stand in it."""
        return next((cell.strip() for cell in row[1] if _LABEL.fullmatch(cell.strip())), None)


def says_sum(label: str) -> bool:
    found = _LABEL.fullmatch(label)
    return bool(found and found["sum"])


def ends_like_a_total(scores: Iterable[float | None]) -> bool:
    """Whether the last score is unlike all others, and is their sum or their mean."""
    *others, last = [score for score in scores if score is not None] or [0.0]
    if len(others) < _FEWEST_SUMMED or last in others:
        return False
    # Among many different scores, one near the mean is no surprise.
    graded = all(score in (0, 0.5, 1) for score in others)
    summed = total(others)
    return math.isclose(last, summed) or (graded and abs(last - summed / len(others)) <= 0.005)


def _is_footnote(cells: list[str]) -> bool:
    return " " in cells[0].strip() and not "".join(cells[1:]).strip()
