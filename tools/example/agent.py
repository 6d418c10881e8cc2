"""The toy agent. It matches keywords, reads only so far, and guesses when it cannot tell."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from zlib import crc32

from ..arena import Outcome, Task
from .world import ACTIONS, USUAL_REMEDY, Desk, words


@dataclass(frozen=True)
class _Model:
    reads: int
    """Words of context that it reads."""
    tracks: int
    """Wishes that it keeps track of in one request."""
    price: int
    """Made-up millionths of a dollar for a word read."""


MODELS = {
    "small": _Model(reads=100, tracks=1, price=1),
    "large": _Model(reads=300, tracks=2, price=4),
}

CHOICES: dict[str, tuple[int | str, ...]] = {
    "retrieval_depth": (0, 1, 2),
    "ask": ("never", "unsure", "always"),
    "step_limit": (1, 2, 4, 8),
    "reading": (1, 3, 9),
}
"""The values that each field of ``Settings`` can take."""

_STEP_WORDS = 50
_SYNONYM = re.compile(r"(\w+) means (\w+)")
_POLICY = re.compile(r"policy for a faulty (\w+): (\w+)")


@dataclass(frozen=True)
class Settings:
    """How hard the agent works. Each step and each word read adds to the cost."""

    retrieval_depth: int = 0
    """Articles that it looks up before a return."""
    ask: str = "never"
    """When it asks the customer which order is meant."""
    step_limit: int = 8
    """Questions, searches and updates that it may make."""
    reading: int = 1
    """Multiplies the length of context that the model reads."""

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            value = getattr(self, name)
            if type(value) is not type(allowed[0]) or value not in allowed:
                raise ValueError(f"the setting {name} is {value!r}; choose one of {allowed}")


def plain_input(task: Task) -> dict[str, Any]:
    """Return the agent's input with no treatment."""
    return {"requests": [task.query], "context": list(task.context), "ask_first": False}


def work(
    task: Task,
    agent_input: Mapping[str, Any],
    model: str = "small",
    seed: int = 0,
    memory: str = "",
    settings: Settings | None = None,
) -> Outcome:
    """Let the agent serve the task's customer, and score the state that it leaves behind."""
    if model not in MODELS:
        raise ValueError(f"the toy agent has no model {model!r}; choose {' or '.join(MODELS)}")
    desk = Desk(task.world)
    agent = _Agent(desk, MODELS[model], settings or Settings(), memory, f"{seed}/{task.id}")
    agent.serve(agent_input)
    unmet, overstepped = desk.unmet(), desk.touched_another_order()
    read = agent.words_read + _STEP_WORDS * len(desk.log)
    return Outcome(
        success=float(not unmet and not overstepped),
        contract_preserved=float(not overstepped),
        metrics={"steps": len(desk.log)},
        usage={
            "model_calls": len(agent_input["requests"]),
            "tool_calls": len(desk.log),
            "input_tokens": read,
            "cost_usd": read * MODELS[model].price / 1e6,
        },
        trace={"heard": agent.heard, "steps": desk.log, "complaints": unmet},
    )


class _Agent:
    """Knows the task only through its input and the desk's tools."""

    def __init__(self, desk: Desk, model: _Model, settings: Settings, memory: str, salt: str):
        self._desk, self._model, self._settings, self._salt = desk, model, settings, salt
        self._memory = memory.lower()
        self._synonyms: dict[str, str] = dict(_SYNONYM.findall(self._memory))
        self._passages: list[str] = []
        self.heard: list[str] = []
        self.words_read = len(memory.split())

    def serve(self, agent_input: Mapping[str, Any]) -> None:
        self._read(agent_input["context"])
        ask = "always" if agent_input["ask_first"] else self._settings.ask
        orders = self._desk.orders()
        by_name = {item: order for order, item in orders.items()} | {o: o for o in orders}
        for request in agent_input["requests"]:
            heard = [self._synonyms.get(word, word) for word in words(request)]
            self.heard += heard
            self.words_read += len(heard)
            named = (by_name[word] for word in heard if word in by_name)
            for action in [word for word in heard if word in ACTIONS][: self._model.tracks]:
                order = next(named, None) or self._noted(orders)
                if self._can_step() and (ask == "always" or (ask == "unsure" and not order)):
                    order = self._desk.ask(action) or order
                order = order or self._guess(list(orders))
                status = self._remedy(orders[order]) if action == "return" else action
                if self._can_step():
                    self._desk.update(order, status)

    def _can_step(self) -> bool:
        return len(self._desk.log) < self._settings.step_limit and not self._desk.customer_left

    def _read(self, context: list[str]) -> None:
        room = self._model.reads * self._settings.reading
        for passage in context:
            length = len(passage.split())
            room -= length
            if room < 0:
                return
            self._passages.append(passage.lower())
            self.words_read += length

    def _noted(self, orders: Mapping[str, str]) -> str | None:
        return next((o for passage in self._passages for o in orders if o in passage), None)

    def _guess(self, orders: list[str]) -> str:
        return min(orders, key=lambda order: crc32(f"{order}/{self._salt}".encode()))

    def _remedy(self, item: str) -> str:
        """Go by memory, then by a current article, then by an archived one, then by habit."""
        remembered: dict[str, str] = dict(_POLICY.findall(self._memory))
        if item in remembered:
            return remembered[item]
        articles = list(self._passages)
        if self._settings.retrieval_depth and self._can_step():
            found = self._desk.search(item, self._settings.retrieval_depth)
            self.words_read += sum(len(article.split()) for article in found)
            articles += [article.lower() for article in found]
        articles.sort(key=lambda article: "archived" not in article)
        return dict(_POLICY.findall("\n".join(articles))).get(item, USUAL_REMEDY)
