"""A search over the toy agent's settings, and a small optimiser that uses the four ports."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from random import Random
from typing import Any, Literal

from pydantic import BaseModel

from ..workload import Binding, Candidate, ExhaustedError, Plan, Ports, Session, Variation, Workload
from .agent import CHOICES, Settings
from .tasks import make_tasks
from .tuning import score


class AgentSettings(BaseModel):
    retrieval_depth: Literal[0, 1, 2]
    ask: Literal["never", "unsure", "always"]
    step_limit: Literal[1, 2, 4, 8]
    reading: Literal[1, 3, 9]


class SettingsSearch(Workload[AgentSettings]):
    """More tasks solved for less money. The tasks are synthetic, and the prices made up."""

    candidate = AgentSettings

    def __init__(self, tasks: int = 60) -> None:
        self.objectives = {"success": "max", "cost_usd": "min"}
        self.parameters = {"tasks": tasks, "split": "search"}
        self._tasks = list(make_tasks(tasks, seed=0, split="search"))

    def seeds(self) -> Mapping[str, AgentSettings]:
        return {
            "frugal": AgentSettings(retrieval_depth=0, ask="never", step_limit=2, reading=1),
            "curious": AgentSettings(retrieval_depth=1, ask="unsure", step_limit=2, reading=1),
        }

    def variations(self, parent: AgentSettings) -> Iterator[Variation[AgentSettings]]:
        for name, values in CHOICES.items():
            for value in values:
                if value != getattr(parent, name):
                    child = parent.model_dump() | {name: value}
                    yield Variation(f"{name}.{value}", child, f"Set {name} to {value}.", name)

    def evaluate(self, candidate: AgentSettings) -> Mapping[str, float]:
        result = score(self._tasks, settings=Settings(**candidate.model_dump()))
        return {"success": result.success, "cost_usd": result.cost_usd}

    def context(
        self, parent: Candidate[AgentSettings], binding: Binding, memory: dict[str, Any]
    ) -> dict[str, Any]:
        return {"settings": parent.configuration.model_dump(), "scores": dict(parent.scores)}


PLAN = Plan(
    seeds=2,
    generations=5,
    parents=2,
    width=3,
    reflections=0,
    max_evaluations=24,
    max_model_calls=6,
    policies={"parents": "the most successful so far", "options": "at random, with no model"},
)


def optimise(ports: Ports[AgentSettings], plan: Plan = PLAN) -> list[Candidate[AgentSettings]]:
    """Search, or resume, and return the candidates, most successful first."""
    session = ports.benchmark.open(plan)
    for seed in ports.seeds.load(session):
        ports.benchmark.evaluate_seed(session, seed)
    memory = ports.evidence.initialize_memory(session)
    for generation in range(1, plan.generations + 1):
        rng = Random(f"{plan.outer_seed}/{generation}")
        ranked = _ranked(ports.benchmark.candidates(before=generation))
        if generation % 2 == 0:
            _recombine(ports, session, generation, ranked, rng)
            continue
        for parent in ranked[: plan.parents]:
            try:
                binding = ports.catalog.bind(session, generation, parent)
            except ExhaustedError:
                continue
            # A model would be given this context and the options, and would answer with ids.
            ports.evidence.context(binding, memory)
            for option in rng.sample(binding.options, min(plan.width, len(binding.options))):
                ports.benchmark.evaluate_option(binding, option.option_id)
    ports.benchmark.close()
    return _ranked(ports.benchmark.candidates())


def _recombine(
    ports: Ports[AgentSettings],
    session: Session,
    generation: int,
    ranked: list[Candidate[AgentSettings]],
    rng: Random,
) -> None:
    """Cross the better candidates until the generation is full. A known child costs nothing."""
    born: set[str] = set()
    for parents in combinations(ranked, 2):
        child = {name: getattr(rng.choice(parents).configuration, name) for name in CHOICES}
        candidate = ports.benchmark.evaluate_child(session, generation, parents, child)
        if candidate.generation == generation:
            born.add(candidate.id)
        if len(born) == session.plan.parents * session.plan.recombinations:
            return


def _ranked(candidates: list[Candidate[AgentSettings]]) -> list[Candidate[AgentSettings]]:
    return sorted(candidates, key=lambda each: (-each.scores["success"], each.scores["cost_usd"]))
