"""Synthetic Inspect tasks on its mock model, run as a script. They know nothing of the ledger."""

import os
import signal
import sys

import anyio
from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ModelOutput
from inspect_ai.scorer import Score, includes, mean, scorer, std, var
from inspect_ai.solver import solver

REDUCERS = [
    "mean",
    "max",
    "min",
    "median",
    "mode",
    "majority",
    "at_least_2",
    "pass_at_2",
    "pass_k_2",
]


@solver
def scripted(trouble):
    failed = set()

    async def solve(state, generate):
        key = (state.sample_id, state.epoch)
        await trouble(*key, first=key not in failed, failed=failed)
        right = (state.sample_id * state.epoch) % 3 > 0
        state.output = ModelOutput.from_content("mockllm/model", "yes" if right else "no")
        return state

    return solve


@scorer(metrics={"length": [mean(), std(), var()]})
def rubric():
    async def score(state, target):
        abstains = (state.sample_id, state.epoch) == (1, 3)
        return Score(
            value={"length": float("nan") if abstains else state.sample_id + state.epoch % 2}
        )

    return score


async def flaky(sample, epoch, first, failed):
    if (sample, epoch) == (2, 1) and first:
        failed.add((sample, epoch))
        raise RuntimeError("once")
    if (sample, epoch) == (4, 2):
        raise RuntimeError("always")


async def unheard(sample, epoch, **_):
    # Inspect skips a hook that is not enabled, as it skips one that raises.
    os.environ["EVALLEDGER_LEDGER"] = "" if sample == 2 else LEDGER


async def interrupted(sample, epoch, **_):
    if sample == 3:
        os.kill(os.getpid(), signal.SIGINT)
        await anyio.sleep(60)


async def killed(sample, epoch, **_):
    if sample == 3:
        os.kill(os.getpid(), signal.SIGKILL)


LEDGER = os.environ["EVALLEDGER_LEDGER"]
for name in sys.argv[1:]:
    task = Task(
        name=name,
        dataset=[
            Sample([ChatMessageUser(content=f"Q{n}?")], target="yes", id=n) for n in range(1, 5)
        ],
        solver=scripted(globals()[name]),
        scorer=[includes(), rubric()] if name == "flaky" else includes(),
        epochs=Epochs(3, REDUCERS) if name == "flaky" else 1,
    )
    options = {"max_samples": 1, "retry_on_error": 1, "fail_on_error": False, "display": "none"}
    eval(task, model="mockllm/model", log_dir=f"logs/{name}", **options)
