"""The demo's search over the toy agent's settings."""

from ...runners.workload import Ports
from ..search import SettingsSearch, optimise
from .stage import Stage

_ID = "settings-search"


def search_settings(stage: Stage) -> list[str]:
    ranked = optimise(Ports(stage.writer, SettingsSearch(), _ID))
    seed = next(each for each in ranked if each.generation == 0)
    return [
        f"Workload {_ID}: {len(ranked)} settings of the toy agent were scored on synthetic tasks.",
        f"The best solves {ranked[0].scores['success']:.0%} of those tasks, "
        f"and the better seed {seed.scores['success']:.0%}.",
    ]
