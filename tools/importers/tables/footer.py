"""The rows of a table that are no tasks: totals, which state figures, and footnotes."""

import re
from collections.abc import Iterator
from typing import Literal

from .rows import Row

_SUMS = r"(sub[ -]?|grand )?totals?|sum|summe|gesamt|somme|totale|合计|合計"
_MEANS = (
    r"(macro[ _-]|overall |total ?/ ?)?(mean|average|avg\.?)|overall|all|accuracy|pass@1|"
    r"mittelwert|durchschnitt|moyenne|promedio|平均|"
    r"(win|success|pass|resolved?|solve)[ _]rate"
)
_UNCHECKED = (
    r"median|std\.?( ?dev\.?| ?err)?|standard (deviation|error)|variance|"
    r"(micro|weighted)[ _-](mean|average|avg\.?)"
)
_OF = (
    r"scores?|rewards?|accuracy|resolved|solved|passed|correct|(\w+ )?rate|"
    r"((of|over|across) )?(all )?([0-9]+ )?(tasks|questions|problems|samples|instances)"
)
_LABEL = re.compile(
    rf"(\*+|__)?((?P<sum>{_SUMS})|(?P<mean>{_MEANS})|{_UNCHECKED})"
    rf"( ({_OF}))?\s*(\(.*\))?[:*]*(__)?",
    re.IGNORECASE,
)
# Other labels, such as "sum" and "median", are tasks where they stand among tasks.
_NEVER_A_TASK = re.compile(r"(?i:total|overall)|Average|AVERAGE|Avg|AVG|Mean|MEAN")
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
        self.partial: list[Row] = []
        """Totals of some group of tasks, such as a category. They are left out, unchecked."""

    def body(self, rows: Iterator[Row]) -> Iterator[Row]:
        last = 0
        subtotals: list[Row] = []
        on_top: list[Row] = []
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
                elif all(_NEVER_A_TASK.search(self.label(each) or "") for each in self.held):
                    (self.partial if systems else on_top).extend(self.held)
                else:
                    self.mistaken += [each for each in self.held if self.label(each)]
                    yield from self.held
                self.held = []
            systems.add(above := system)
            yield row
        self.held = on_top + subtotals + self.held
        if self.partial:
            # The last group's total, or the first's, stands where that of the whole table would.
            labels = set(map(self.label, self.partial))
            self.partial += [each for each in self.held if self.label(each) in labels]
            self.held = [each for each in self.held if self.label(each) not in labels]

    def _system_of(self, row: Row) -> str:
        return "" if self._system is None else row[1][self._system].strip()

    def _is_label(self, text: str) -> bool:
        return bool(_LABEL.fullmatch(text) or (self.held and _LATER_LABEL.fullmatch(text)))

    def label(self, row: Row) -> str | None:
        """Return the words by which a row is a total, wherever they stand in it."""
        return next((cell.strip() for cell in row[1] if self._is_label(cell.strip())), None)


def is_label(text: str) -> bool:
    """Whether a cell's text is the label of a total."""
    return _LABEL.fullmatch(text) is not None


def statistic_of(label: str) -> Literal["sum", "mean"] | None:
    """Return what a label says that its row holds, if that is a figure which is checked."""
    found = _LABEL.fullmatch(label)
    return found and ("sum" if found["sum"] else "mean" if found["mean"] else None)


def _is_footnote(cells: list[str]) -> bool:
    return " " in cells[0].strip() and not "".join(cells[1:]).strip()
