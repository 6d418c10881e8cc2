"""A toy arena: a shop's help desk, with synthetic tasks and a keyword-matching agent.

Its scores come from running that agent, and say nothing about any real model. To make the arena
yours, replace the bodies of ``tasks``, ``treat`` and ``run``.
"""

import re
from collections.abc import Iterator
from typing import Any

from evalledger.tools.arena import Arena, Arm, Outcome, Task
from evalledger.tools.example.agent import plain_input, work
from evalledger.tools.example.tasks import SPLITS, make_tasks
from evalledger.tools.example.world import search, words

SHORTHAND = {"cncl": "cancel", "hld": "hold", "rtn": "return", "xpdt": "expedite"}


class HelpDesk(Arena):
    def __init__(self, tasks: int = 90, seed: int = 1) -> None:
        """Take ``[arena.parameters]``: the number of tasks in each split, and their seed."""
        self.size = tasks
        self.seed = seed

    def tasks(self) -> Iterator[Task]:
        """Yield the same tasks each time. The three wordings of one case share a group."""
        for split in SPLITS:
            yield from make_tasks(self.size, self.seed, split)

    def treat(self, task: Task, arm: Arm) -> dict[str, Any]:
        """Build the agent's input. The right answer is in ``task.world``, which is hidden here."""
        given = plain_input(task)
        match arm.family:
            case "no_op":
                pass
            case "reformulate":
                # Spell out shorthand and drop symbols. An order number loses its "#" too.
                plain: list[str] = re.findall(r"\w+", task.query)
                given["requests"] = [" ".join(SHORTHAND.get(word, word) for word in plain)]
            case "decompose":
                # One request for each clause. This can part an action from its item.
                given["requests"] = re.split(r"\. |, then | and ", task.query)
            case "acquire":
                # Put the best article first. The best match may be out of date.
                given["context"] = [*search(task.query, limit=1), *task.context]
            case "clarify":
                # Have the agent ask which order is meant. An impatient customer leaves.
                given["ask_first"] = True
            case "curate":
                # Keep passages that share a long word with the request. A needed one may not.
                topic = {word for word in words(task.query) if len(word) > 4}
                given["context"] = [text for text in task.context if topic & set(words(text))]
            case other:
                raise ValueError(f"arm {arm.id}: add a case for the family {other!r} to treat()")
        return given

    def run(self, task: Task, agent_input: Any, model: str, seed: int) -> Outcome:
        """Run the agent ("small" or "large") on a fresh database, and score the final state.

        The same arguments must give the same outcome. A plain number from 0 to 1 will also do.
        """
        return work(task, agent_input, model, seed)
