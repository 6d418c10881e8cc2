"""Finding what a user meant by the name that they typed.

Every command matches names by one rule. A thing has an id, and may have other names. The first of
these steps that fits anything gives the answer:

1. What was typed is an id.
2. It is another name.
3. It is the start of an id.
4. Each of its segments, between slashes, starts the same segment of an id or another name. This
   is how ``evalledger log`` shortens streams.

A step that fits several things is never narrowed by a guess: the user is asked to choose.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from typing import TypeVar

from ...ledger.errors import InputError

_Thing = TypeVar("_Thing")

_MOST_SHOWN = 8
_MOST_COMPARED = 3000
_LIST = "evalledger list"


def _id_alone(thing: object) -> Sequence[str]:
    return [str(thing)]


def matching(
    typed: str,
    things: Iterable[_Thing],
    names_of: Callable[[_Thing], Sequence[str]] = _id_alone,
) -> list[_Thing]:
    """Return the things that ``typed`` could mean, in their order.

    ``names_of`` gives a thing's id, and then its other names. By default, the things are ids.
    """
    named = [(thing, names_of(thing)) for thing in things]
    steps: list[Callable[[Sequence[str]], bool]] = [
        lambda names: typed == names[0],
        lambda names: typed in names,
        lambda names: names[0].startswith(typed),
        lambda names: any(_abbreviates(typed, name) for name in names),
    ]
    for fits in steps:
        if found := [thing for thing, names in named if fits(names)]:
            return found
    return []


def _abbreviates(typed: str, name: str) -> bool:
    short, full = typed.split("/"), name.split("/")
    return len(short) == len(full) and all(map(str.startswith, full, short))


def resolve(
    typed: str, ids: Iterable[str], what: str, listing: str = _LIST, *, prefer: Iterable[str] = ()
) -> str:
    """Return the one id that ``typed`` means. Those in ``prefer`` are tried first.

    ``what`` is the noun for these things, and ``listing`` the command that lists them.

    Raises:
        InputError: There is none, or several.
    """
    known = list(dict.fromkeys(ids))
    found = matching(typed, prefer) or matching(typed, known)
    if not found:
        raise not_found(typed, known, what, listing)
    # An empty name fits everything, and is more often an unset variable than a choice.
    if len(found) > 1 or not typed:
        raise ambiguous(typed, found)
    return found[0]


def typed_index(typed: str, size: int) -> int | None:
    """Return ``typed`` as a number, if it is the index of one of ``size`` events."""
    if re.fullmatch("[0-9]{1,15}", typed) and int(typed) < size:
        return int(typed)
    return None


def not_found(typed: str, known: Sequence[str], what: str, listing: str = _LIST) -> InputError:
    """Make the error for a name that fits nothing. It suggests one of the ``known`` names."""
    if close := get_close_matches(typed, known[:_MOST_COMPARED], n=1, cutoff=0.5):
        advice = f"did you mean {close[0]}?"
    elif 0 < len(known) <= _MOST_SHOWN:
        advice = f"name one of {', '.join(known)} (see: {listing})"
    else:
        advice = f"see what there is with: {listing}"
    return InputError(f"there is no {what} {typed!r}; {advice}")


def ambiguous(typed: str, found: Sequence[str], advice: str = "name one of them") -> InputError:
    """Make the error for a name that fits several things."""
    listed = ", ".join(repr(name) if "," in name else name for name in found[:_MOST_SHOWN])
    if len(found) > _MOST_SHOWN:
        listed += f" and {len(found) - _MOST_SHOWN:,} more"
    return InputError(f"{typed!r} could be any of {listed}; {advice}")
