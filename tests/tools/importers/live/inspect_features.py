"""Synthetic Inspect tasks on its mock model, one for each feature that a ledger must follow.

With names as arguments, only those tasks run after ``retried``.
"""

import sys

import numpy as np
from inspect_ai import Epochs, SampleSource, Task, eval, eval_set
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentImage, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, includes, mean, model_graded_qa, scorer, stderr
from inspect_ai.solver import solver
from inspect_ai.util import EarlyStop

failed = set()


@solver
def answer(flaky=None):
    async def solve(state, generate):
        if state.sample_id == flaky and flaky not in failed:
            failed.add(flaky)
            raise RuntimeError("once")
        state.output = ModelOutput.from_content(
            "mockllm/model", "no" if state.sample_id == 1 else "yes"
        )
        return state

    return solve


@scorer(metrics=[accuracy(), stderr()])
def votes():
    async def score(state, target):
        if state.epoch > 1 and state.sample_id == 1:
            return Score(value=float("nan"), reason="excluded")
        if state.epoch > 1 and state.sample_id == 2:
            return Score(value=float("nan"))
        return Score(value=float(state.sample_id < 4))

    return score


@scorer(metrics=[mean()])
def lists():
    async def score(state, target):
        return Score(value=[1, 1] if state.sample_id == 1 else 1)

    return score


@scorer(metrics=[mean(), stderr()])
def single():
    async def score(state, target):
        return Score(value=np.float32(state.sample_id / 7))

    return score


@scorer(metrics=[mean()])
def own_judge():
    async def score(state, target):
        await get_model(role="judge").generate("Is it right?")
        return Score(value=1)

    return score


class StopAtThree:
    async def start_task(self, task, samples, epochs):
        return "three"

    async def schedule_sample(self, id, epoch):
        return EarlyStop(id=id, epoch=epoch) if id == 3 else None

    async def complete_sample(self, id, epoch, scores):
        pass

    async def complete_task(self):
        return {}


def samples(*ids):
    return [Sample(f"Q{n}?", target="yes", id=n) for n in ids]


def task(name, **changes):
    usual = {"dataset": samples(1, 2, 3, 4), "solver": answer(), "scorer": includes()}
    return Task(name=name, **usual | changes)


def mock(name):
    output = ModelOutput.from_content(name, "GRADE: C")
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    return get_model(f"mockllm/{name}", custom_outputs=[output] * 8)


def run(name, model="model", options=None, **changes):
    if sys.argv[1:] and name not in sys.argv[1:]:
        return
    options = {"display": "none", "log_dir": f"logs/{name}", **(options or {})}
    [log] = eval(task(name, **changes), model=mock(model), **options)
    assert log.status == "success", log.error


async def follow_up(sample):
    return samples(3, 4) if sample.id == 1 else None


eval_set(
    task("retried", solver=answer(flaky=4)),
    model="mockllm/model",
    log_dir="logs/retried",
    display="none",
    max_samples=1,
    retry_wait=0.01,
)
run("grown", dataset=SampleSource.from_samples(samples(1, 2), sample_complete=follow_up))
run("stopped", early_stopping=StopAtThree())
run("voted", scorer=votes(), epochs=Epochs(3, "majority"))
run("values", scorer=[lists(), single()])
image = ContentImage(image="data:image/png;base64," + "AAAA" * 50)
pictured = [Sample([ChatMessageUser(content=[image])], target="yes", id=2)]
run("pictured", dataset=pictured)
run("imageless", dataset=pictured, options={"log_images": False})
for name in ("a", "b"):
    run(f"self-{name}", name, scorer=model_graded_qa())
    run(f"custom-{name}", name, scorer=own_judge())
    run(f"judged-{name}", name, {"model_roles": {"judge": mock("j")}}, scorer=own_judge())
run("rejudged", "a", {"model_roles": {"judge": mock("k")}}, scorer=own_judge())
run("limited", version=2, message_limit=9)
