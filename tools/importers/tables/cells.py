"""What a cell of a table means."""

import re
from typing import Literal
from unicodedata import normalize

Score = float | Literal["missing", "error"]

_PASSED = "true t yes y pass passed correct success succeeded resolved solved ok c ✓ ✔ ✅"
_FAILED = "false f no n fail failed incorrect wrong failure unresolved unsolved i ✗ ✘ ❌"
_WORDS: dict[str, Score] = {
    **dict.fromkeys(f"{_PASSED} wahr vrai verdadero".split(), 1.0),
    **dict.fromkeys(f"{_FAILED} falsch faux falso".split(), 0.0),
    **dict.fromkeys(("correct answer", "right answer", "accepted"), 1.0),
    **dict.fromkeys(("incorrect answer", "wrong answer", "not correct", "not resolved"), 0.0),
    **dict.fromkeys(("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"), "missing"),
    **dict.fromkeys(("error", "errored", "timeout"), "error"),
    **{word: float(word) for word in ("inf", "-inf", "infinity", "-infinity")},
}
_PLAIN = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?")
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}(?P<mark>[,.' ])[0-9]{3}((?P=mark)[0-9]{3})*([.,][0-9]+)?")
_EITHER = re.compile(r"-?[1-9][0-9]{0,2}[,.][0-9]{3}")
_AS_EMOJI = "\ufe0f"
_REMEMBERED = 10_000


class ScoreReader:
    """Reads the scores of one table, whose numbers all have the same decimal mark."""

    def __init__(self, decimal: Literal[".", ","] | None) -> None:
        self._decimal = decimal
        self._known: dict[str, Score] = {}

    def score(self, cell: str) -> Score:
        """Raises ValueError, which says what is wrong with the cell."""
        if (score := self._known.get(cell)) is not None:
            return score
        score = _WORDS.get(cell.strip().casefold().removesuffix(_AS_EMOJI))
        if score is None and _PLAIN.fullmatch(cell) and not _EITHER.fullmatch(cell):
            score = float(cell)
        elif score is None:
            text = self.number(cell)
            score = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if len(self._known) < _REMEMBERED:
            self._known[cell] = score
        return score

    def number(self, cell: str) -> str:
        """Return a number with a decimal point and no grouping, and with any per cent sign."""
        text = " ".join(normalize("NFKC", cell).split()).casefold()
        text = text.replace("−", "-").removeprefix("+")
        unit = "%" if text.endswith("%") else ""
        text = text.removesuffix("%").rstrip()
        if _EITHER.fullmatch(text):
            if text[-4] != (self._decimal or "."):
                raise ValueError(
                    f"{cell.strip()!r} may have a decimal mark or a thousands mark; "
                    "write numbers without thousands marks, and with a decimal point"
                )
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped["mark"], "")
        text = text.replace(",", ".")
        if not _PLAIN.fullmatch(text):
            raise ValueError(
                f"{cell.strip()[:40]!r} is not a score; write a number, true or false, pass or "
                "fail, or leave the cell empty"
            )
        return text + unit


def decimal_mark(cells: list[str], delimiter: str) -> Literal[".", ","] | None:
    """Return the decimal mark that some cell shows beyond doubt, or that the delimiter implies."""
    for cell in map(str.strip, cells):
        if (found := re.fullmatch(r"-?[0-9]+([.,])[0-9]+%?", cell)) and not _EITHER.match(cell):
            return "," if found[1] == "," else "."
    return "," if delimiter == ";" else None
