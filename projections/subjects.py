"""The things that can be reported on, and what each protocol supplies to report on them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ..ledger.audited import Audited
from ..ledger.errors import InputError
from .document import Block


@dataclass(frozen=True)
class Subject:
    id: str
    kind: str
    status: str
    streams: Sequence[str]
    """Names, and prefixes ending in ``/``. An error in any of them withholds the figures."""


@dataclass(frozen=True)
class Figures:
    data: Mapping[str, object]
    """Fields for the report's JSON."""
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Kind:
    """Both functions must give the same answer from the same events: no clock, no I/O."""

    name: str
    subjects: Callable[[Audited], Iterable[Subject]]
    figures: Callable[[Subject, Audited], Figures]


def resolve(typed: str, ids: Iterable[str], what: str, listing: str = "evalledger list") -> str:
    """Return the one id that is, or begins with, what was typed.

    Raises:
        InputError: There is none, or several.
    """
    known = list(dict.fromkeys(ids))
    matches = [typed] if typed in known else [each for each in known if each.startswith(typed)]
    if len(matches) == 1 and typed:
        return matches[0]
    if matches:
        raise InputError(f"{typed!r} could be any of {', '.join(matches[:8])}; type more of it")
    close = get_close_matches(typed, known[:1000], n=1, cutoff=0.5)
    hint = f"did you mean {close[0]}?" if close else f"see what there is with: {listing}"
    raise InputError(f"there is no {what} {typed!r}; {hint}")
