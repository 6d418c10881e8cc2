"""Synthetic help desk tasks: cases made from a seed, each put in three wordings."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from random import Random
from typing import Any, TypeVar

from ..arena import Task
from .world import ACTIONS, ITEMS, REMEDIES, USUAL_REMEDY

SPLITS = ("discovery_train", "discovery_calibration", "test")

_T = TypeVar("_T")

_WORDINGS = {
    "plain": ("Please {do} my {item}.", "Kindly {do} the {item}.", "I need to {do} my {item}."),
    "terse": ("pls {abbr} {item} asap >>>", "{abbr} {item} @@", "{item} // {do} // thx"),
    "several": ("First {then}.", "{sentences}.", "I need you to {listed}."),
    "policy": (
        "According to the current policy, how do I {do} a faulty {item}?",
        "Please verify the latest terms so I can {do} my {item} today.",
        "What is the current rule when I {do} a broken {item}?",
    ),
    "vague": (
        "Please {do} that thing, the recent one maybe.",
        "I bought something there recently, please {do} it.",
        "Could you {do} one of those, the bigger or better one?",
    ),
    "ticket": (
        "Please {do} the order in my ticket.",
        "Kindly {do} the purchase named in the ticket.",
        "I need to {do} the order from my call.",
    ),
    "number": ("Please {do} order {id}.", "Kindly {do} {id}.", "I need to {do} order {id}."),
    "story": (
        "I ordered the {item} last week. Please {do} the order.",
        "About my {item}: please {do} the order.",
        "I bought the {item} and need to {do} the order.",
    ),
}
_WORDINGS["faulty"] = _WORDINGS["plain"]
_WORDINGS["long ticket"] = _WORDINGS["ticket"]

# Cases take these kinds in turn, so that a small campaign meets most of them.
_HARD = ("terse", "several", "policy", "vague", "long ticket")
_KINDS = (*_HARD, "number", "story", "faulty", "ticket", "plain", *_HARD)

_SHORTHAND = {"cancel": "cncl", "expedite": "xpdt", "hold": "hld", "return": "rtn"}
# Words that neither the agent nor any treatment knows. Only a memory can supply them.
_SLANG = {
    "cancel": "scrap",
    "expedite": "rush",
    "hold": "pause",
    "backpack": "rucksack",
    "headphones": "earphones",
    "sofa": "couch",
    "television": "telly",
    "umbrella": "brolly",
}
_NOTES = (
    "The ticket is about order {id}.",
    "Ticket opened for order {id}.",
    "Purchase on this ticket: {id}.",
    "Phoned re {id}.",
)
_CLUTTER = (
    "Newsletter: members collect double points on garden furniture during all of next month.",
    "Automatic reply: our offices close at six on weekdays and stay shut on public holidays.",
    "Survey: tell us how our delivery drivers did, for a chance at winning a gift voucher.",
    "Footer: this message may be confidential and is meant only for its named recipient.",
)


def make_tasks(size: int, seed: int, split: str = "test") -> Iterator[Task]:
    """Return a split's first ``size`` tasks. No two splits or seeds share a group."""
    if type(size) is not int or size < 1:
        raise ValueError(f"the number of tasks must be a whole number from 1 up, not {size!r}")
    return islice((task for number in count() for task in _case(seed, split, number)), size)


def _case(seed: int, split: str, number: int) -> Iterator[Task]:
    """Yield the wordings of one customer's wish."""
    rng = Random(f"{seed}/{split}/{number}")
    kind = _KINDS[number % len(_KINDS)]
    world = _world(rng, kind)
    context = _context(rng, kind, world["wanted"][0]["order"])
    slang = _SLANG if number % 4 == 3 else {}
    fields = _fields(world["wanted"], slang)
    group = f"{split}-{number:04d}" if seed == 1 else f"{split}-seed{seed}-{number:04d}"
    for letter, wording in zip("abc", _WORDINGS[kind], strict=True):
        yield Task(
            id=f"{group}{letter}",
            query=wording.format_map(fields),
            group=group,
            context=context,
            tools=("ask", "search", "update"),
            world=world,
            split=split,
        )


def _world(rng: Random, kind: str) -> dict[str, Any]:
    """Make the database, and the wishes of the customer who calls."""
    items, actions = _shuffled(rng, ITEMS), _shuffled(rng, ACTIONS)
    if kind in ("policy", "faulty"):
        # It is the owners of items with a policy of their own who think to ask about it.
        items.sort(key=lambda item: (REMEDIES[item] == USUAL_REMEDY) == (kind == "policy"))
        actions = ["return"]
    elif kind == "several":
        actions = actions[: _pick(rng, (2, 3, 3, 4))]
    else:
        actions = [action for action in actions if action != "return"][:1]

    first = _pick(rng, range(1000, 9000))
    orders = [
        {"id": f"#{first + n}", "customer": "c1" if n < 4 else "c2", "item": item, "status": "open"}
        for n, item in enumerate(items[:6])
    ]
    wanted = [
        {
            "action": action,
            "order": order["id"],
            "item": order["item"],
            "status": REMEDIES[order["item"]] if action == "return" else action,
        }
        for action, order in zip(actions, orders, strict=False)
    ]
    # Patience is the number of questions that a customer will answer. Vague ones expect some.
    patience = _pick(rng, (1, 2, 3) if kind == "vague" else (0, 1, 2, 3))
    return {
        "customers": {"c1": {"patience": patience}, "c2": {"patience": 1}},
        "orders": _shuffled(rng, orders),
        "caller": "c1",
        "wanted": wanted,
    }


def _context(rng: Random, kind: str, order: str) -> tuple[str, ...]:
    """Make the ticket's history: clutter and, where the request names no order, a note of it."""
    length = _pick(rng, range(30, 80) if kind == "long ticket" else (0, 0, 0, 1, 2))
    passages = [_pick(rng, _CLUTTER) for _ in range(length)]
    if kind.endswith("ticket"):
        passages.insert(_pick(rng, range(length + 1)), _pick(rng, _NOTES).format(id=order))
    return tuple(passages)


def _fields(wanted: list[dict[str, str]], slang: dict[str, str]) -> dict[str, str]:
    """Return what fills the blanks of a wording."""
    said = [[slang.get(w[part], w[part]) for part in ("action", "item")] for w in wanted]
    clauses = [f"{action} my {item}" for action, item in said]
    return {
        "do": said[0][0],
        "item": said[0][1],
        "abbr": _SHORTHAND[wanted[0]["action"]],
        "id": wanted[0]["order"],
        "then": ", then ".join(clauses),
        "sentences": ". ".join(clause.capitalize() for clause in clauses),
        "listed": " and ".join(clauses),
    }


# Of Random's methods, only random() is promised to give the same values in every Python.
def _pick(rng: Random, options: Sequence[_T]) -> _T:
    return options[int(rng.random() * len(options))]


def _shuffled(rng: Random, options: Sequence[_T]) -> list[_T]:
    return sorted(options, key=lambda _: rng.random())
