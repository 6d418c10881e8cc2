"""The rows under a table's last task: totals, which state figures, and footnotes."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from ....domain.run.reducers import total
from .rows import Row

_FEWEST_SUMMED = 4
_SUMS = r"(sub|grand )?totals?|sum|summe|gesamt|somme|totale"
_MEANS = (
    r"mean|average|avg\.?|overall|all|accuracy|pass@1|mittelwert|moyenne|"
    r"(win|success|pass|resolved?|solve)[ _]rate"
)
_SPREADS = r"median|std\.?( ?dev\.?| ?err)?|standard (deviation|error)|variance"
_OF = r"scores?|tasks|rewards?|accuracy|resolved|solved|passed|correct|(\w+ )?rate"
_LABEL = re.compile(
    rf"((?P<sum>{_SUMS})|(?P<mean>{_MEANS})|{_SPREADS})( ({_OF}))?\s*(\(.*\))?:?", re.IGNORECASE
)
# These could as well name tasks, so they belong to a footer only under another of its rows.
_LATER_LABEL = re.compile(r"(count|n|sd|se|sem|min(imum)?|max(imum)?):?", re.IGNORECASE)
_SOURCE = re.compile(r"(sources?|notes?): |\*+ ", re.IGNORECASE)


class Footer:
    """Holds back each row that may be part of the footer, until a task's row shows otherwise."""

    def __init__(self, task: int, system: int | None) -> None:
        self._task, self._system = task, system
        self.held: list[Row] = []
        self.mistaken: list[Row] = []
        """Rows among the tasks that are labelled as a total is."""

    def body(self, rows: Iterator[Row]) -> Iterator[Row]:
        last = 0
        subtotals: list[Row] = []
        systems: set[str] = set()
        above = ""
        for row in rows:
            line, cells = row
            task = cells[self._task].strip()
            set_apart = self.held or line > last + 1
            last = line
            is_note = (set_apart or _SOURCE.match(task)) and _is_footnote(cells)
            if not task or is_note or self._is_label(task):
                self.held.append(row)
                continue
            system = self._system_of(row)
            if self.held:
                ends_a_system = system not in systems and all(
                    self.label(each) and self._system_of(each) in ("", above) for each in self.held
                )
                if systems and ends_a_system:
                    subtotals += self.held
                else:
                    self.mistaken += [each for each in self.held if self.label(each)]
                    yield from self.held
                self.held = []
            systems.add(above := system)
            yield row
        self.held = subtotals + self.held

    def _system_of(self, row: Row) -> str:
        return "" if self._system is None else row[1][self._system].strip()

    def _is_label(self, text: str) -> bool:
        return bool(_LABEL.fullmatch(text) or (self.held and _LATER_LABEL.fullmatch(text)))

    def label(self, row: Row) -> str | None:
        """Return the words by which a row is a total, wherever they stand in it."""
        return next((cell.strip() for cell in row[1] if self._is_label(cell.strip())), None)


def statistic_of(label: str) -> Literal["sum", "mean"] | None:
    """Return what a label says that its row holds, if that is a figure which is checked."""
    found = _LABEL.fullmatch(label)
    return found and ("sum" if found["sum"] else "mean" if found["mean"] else None)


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
