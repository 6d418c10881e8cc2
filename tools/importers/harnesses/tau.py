"""tau-bench: one JSON list with a record for each trial of each task."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator

from ....domain.run.values import Formula
from ..interface import Options
from ..scores import Draft, run_format
from ..scores.foreign import Foreign, digest_of, items, members
from ..source import Source

MAX_K = 16
"""Further pass^k are computed when a claim names them."""


def _not_infinite(reward: float) -> float:
    if math.isinf(reward):
        raise ValueError("is infinite; give the trial's reward, or null if it has none")
    return reward


Reward = Annotated[float, AfterValidator(_not_infinite)]


class _Trial(Foreign):
    task_id: int | str
    trial: int = 0
    reward: Reward | None
    info: dict[str, Any] | None = None
    traj: Any = None


def _recognises(source: Source) -> bool:
    return any({"task_id", "reward", "traj"} <= members(r).keys() for r in items(source.document))


def _read(source: Source, options: Options) -> Draft:
    draft = Draft("tau-bench", source, options)
    draft.conditions["harness"] = "tau-bench"
    part = draft.part()
    for position, record in enumerate(source.document, 1):
        trial = _Trial.parse(record, f"{source}, record {position}")
        info = trial.info or {}
        draft.add(
            part,
            trial.task_id,
            trial.trial,
            {"reward": trial.reward},
            error=info.get("error") is not None,
            content=digest_of(info["task"]) if info.get("task") else None,
            transcript={"task": info.get("task"), "messages": trial.traj},
        )
    # The harness takes n from the whole file, so a trial that one task lacks is a failure.
    trials = max(1, len(set(draft.parts[part].trials)))
    draft.replan(part, tasks=len(draft.parts[part].tried), trials=trials)
    for k in range(1, min(trials, MAX_K) + 1):
        draft.figure(f"pass^{k}", Formula(score="reward", reducer=f"pass_hat_{k}", zeros="trials"))
    draft.figure("average_reward", Formula(score="reward", reducer="each"))
    return draft


FORMAT = run_format(_recognises, _read)
