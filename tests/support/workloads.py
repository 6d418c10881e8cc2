"""A small workload with an alias, a step back to the parent, and a prompt."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from evalledger.tools.runners.workload import Plan, Prompt, Variation, Workload

PLAN = Plan(seeds=2, width=2, max_evaluations=7, max_model_calls=3, outer_seed=2**127 - 1)
PROMPT = Prompt(
    id="notes",
    payload={"reference_facts": ["Heat is free.", 1.0]},
    source_kind="public_reference",
    sources=["a" * 64],
)


class Knobs(BaseModel):
    steps: int = Field(ge=0)
    heat: float
    label: str


def knobs(steps, heat=1.0, label=""):
    return {"steps": steps, "heat": heat, "label": label}


class Plain(Workload[Knobs]):
    candidate = Knobs
    concurrency_cap = 2

    def __init__(self, **members):
        self.objectives = {"gain": "max"}
        self.evaluated, self.listed = [], []
        vars(self).update(members)

    def seeds(self):
        return {"low": knobs(1), "high": knobs(2)}

    def variations(self, parent):
        self.listed.append(parent)
        for name, change in {
            "up": {"steps": parent.steps + 1},
            "up.renamed": {"steps": parent.steps + 1, "label": "renamed"},
            "down": {"steps": parent.steps - 1},
            "cool": {"heat": parent.heat / 2},
            "warm": {"heat": parent.heat * 2},
        }.items():
            yield Variation(name, parent.model_copy(update=change), f"Go {name}.")

    def evaluate(self, candidate):
        self.evaluated.append(candidate)
        return {"gain": candidate.steps - candidate.heat}

    def memory(self, seeds):
        return {"gains": [seed.scores["gain"] for seed in seeds]}

    def context(self, parent, binding, memory):
        return {"steps": parent.configuration.steps}

    def cards(self, parent, binding, memory):
        return [{"hint": "Change one thing."}]


class Tuning(Plain):
    prompt = PROMPT

    def phenotype(self, candidate):
        return [candidate.steps, candidate.heat]


@dataclass
class Begun:
    session: object
    seeds: list
    memory: dict
    binding: object


def begin(ports, plan=PLAN):
    """Evaluate the seeds, and bind the second in generation 1."""
    session = ports.benchmark.open(plan)
    seeds = [ports.benchmark.evaluate_seed(session, seed) for seed in ports.seeds.load(session)]
    memory = ports.evidence.initialize_memory(session)
    return Begun(session, seeds, memory, ports.catalog.bind(session, 1, seeds[1]))


def search(ports):
    """Spend the whole budget: seven evaluations, of which the sixth is the best."""
    begun = begin(ports)
    ports.evidence.context(begun.binding, begun.memory)
    ports.evidence.cards(begun.binding, begun.memory)
    pair = [ports.benchmark.evaluate_option(begun.binding, name) for name in ("up", "cool")]
    child = ports.benchmark.evaluate_child(begun.session, 2, pair, knobs(3, 0.5))
    binding = ports.catalog.bind(begun.session, 3, child)
    for name in ("up", "cool"):
        ports.benchmark.evaluate_option(binding, name)
    ports.benchmark.close()
