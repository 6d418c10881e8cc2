"""The demo's steps, in order. Each records something, and returns a few lines about it."""

from collections.abc import Callable, Sequence

from .campaign import campaign
from .stage import Stage
from .workload import search_settings

STEPS: list[Callable[[Stage], Sequence[str]]] = [
    campaign,
    search_settings,
]
