"""The demo's steps, in order. Each records something, and returns a few lines about it."""

from collections.abc import Callable, Sequence

from .campaign import campaign
from .comparison import comparison
from .exploration import tune_memory
from .selector import selector
from .stage import Stage
from .workload import search_settings

STEPS: list[Callable[[Stage], Sequence[str]]] = [
    campaign,
    comparison,
    selector,
    search_settings,
    tune_memory,
]
