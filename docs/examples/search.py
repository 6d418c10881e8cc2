"""An optimiser on the ports of a workload. Its scores are synthetic; see ../workloads.md."""

from pydantic import BaseModel, Field

from evalledger import ExhaustedError, Variation, Workload, WorkloadPlan, open_workload


class Settings(BaseModel):
    depth: int = Field(ge=0)
    retries: int = Field(ge=0)


class Tuning(Workload[Settings]):
    candidate = Settings
    objectives = {"loss": "min"}

    def seeds(self):
        return {"start": Settings(depth=0, retries=0)}

    def variations(self, parent):
        for name, value in parent.model_dump().items():
            child = parent.model_copy(update={name: value + 1})
            yield Variation(f"{name}.up", child, f"Raise {name} by one.")

    def evaluate(self, candidate):
        return {"loss": (candidate.depth - 2) ** 2 + (candidate.retries - 1) ** 2}

    def context(self, parent, binding, memory):
        return {"loss": parent.scores["loss"]}


def choose(options, context):
    """Ask your model here. It answers with ids, and never writes a child."""
    return [option.option_id for option in options[:2]]


plan = WorkloadPlan(seeds=1, generations=3, width=2, max_evaluations=6, max_model_calls=3)

with open_workload(Tuning(), "tuning") as ports:
    session = ports.benchmark.open(plan)
    for seed in ports.seeds.load(session):
        ports.benchmark.evaluate_seed(session, seed)
    memory = ports.evidence.initialize_memory(session)

    for generation in range(1, plan.generations + 1):
        ranked = sorted(
            ports.benchmark.candidates(before=generation), key=lambda c: c.scores["loss"]
        )
        if generation % 2 == 0:
            first, second = (each.configuration for each in ranked[:2])
            child = Settings(depth=first.depth, retries=second.retries)
            ports.benchmark.evaluate_child(session, generation, ranked[:2], child)
            continue
        try:
            binding = ports.catalog.bind(session, generation, ranked[0])
        except ExhaustedError:
            continue
        for option_id in choose(binding.options, ports.evidence.context(binding, memory)):
            ports.benchmark.evaluate_option(binding, option_id)
    ports.benchmark.close()
