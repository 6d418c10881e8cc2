"""An arena for a real language model: find one fact among several notes.

The tasks are synthetic, and the model is run by Hugging Face's ``transformers``, which you
install yourself. ``docs/real-model.md`` has the campaign file.
"""

import random
import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from ...ledger.errors import InputError
from ..arena import Arena, Arm, Outcome, Task

_THINGS = "anvil banjo candle drum easel flute globe helmet kettle ladder mirror rope"
_MOST_NEW_TOKENS = 16


class Lookup(Arena):
    """``curate`` keeps the notes that name what is asked for; ``reformulate`` asks first too."""

    def __init__(self, tasks: int = 30, notes: int = 8, seed: int = 1) -> None:
        if not 1 <= notes <= len(_THINGS.split()):
            raise InputError(f"notes should lie between 1 and {len(_THINGS.split())}")
        self._count, self._notes, self._seed = tasks, notes, seed

    def tasks(self) -> Iterator[Task]:
        for number in range(self._count):
            rng = random.Random(f"{self._seed} {number}")
            things = rng.sample(_THINGS.split(), self._notes)
            lockers = dict(zip(things, rng.sample(range(10, 100), self._notes), strict=True))
            wanted = rng.choice(things)
            yield Task(
                id=f"lookup-{number:04}",
                query=f"What is the number of the locker with the {wanted}?",
                context=[
                    f"Locker {locker} holds the {thing}." for thing, locker in lockers.items()
                ],
                world=lockers[wanted],
            )

    def treat(self, task: Task, arm: Arm) -> str:
        notes = list(task.context)
        if arm.family == "curate":
            wanted = task.query.removesuffix("?").split()[-1]
            notes = [note for note in notes if wanted in note]
        elif arm.family == "reformulate":
            notes.insert(0, task.query)
        elif arm.family != "no_op":
            raise InputError(f"this arena has no {arm.family}; use curate or reformulate")
        return "\n".join([*notes, task.query])

    def run(self, task: Task, agent_input: str, model: str, seed: int) -> Outcome:
        reply = self.reply(model, agent_input)
        return Outcome(
            success=float(re.findall(r"\d+", reply)[:1] == [str(task.world)]),
            usage={"model_calls": 1},
            trace={"reply": reply},
        )

    def reply(self, model: str, prompt: str) -> str:
        """Decode greedily, so that the baseline comes out the same beside each treatment."""
        tokenizer, network = _loaded(model)
        asked = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            return_dict=True,
            return_tensors="pt",
        )
        tokens = network.generate(**asked, do_sample=False, max_new_tokens=_MOST_NEW_TOKENS)[0]
        return tokenizer.decode(tokens[asked["input_ids"].shape[1] :], skip_special_tokens=True)


@cache
def _loaded(model: str) -> tuple[Any, Any]:
    """Load a folder, a name on the hub, or ``name@revision``."""
    try:
        transformers = import_module("transformers")
    except ImportError:
        raise InputError("this arena runs a model; pip install torch transformers") from None
    name, _, revision = model.partition("@")
    at = {"revision": revision or "main"}
    return (
        transformers.AutoTokenizer.from_pretrained(name, **at),
        transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32", **at),
    )
