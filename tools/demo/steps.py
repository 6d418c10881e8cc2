"""The demo's steps, in order. Each records something, and returns a few lines about it."""

from collections.abc import Callable, Sequence

from .stage import Stage

STEPS: list[Callable[[Stage], Sequence[str]]] = []
