"""Choosing streams by name or by prefix."""

from collections.abc import Callable, Iterable


def selects(streams: Iterable[str]) -> Callable[[str], bool]:
    """Return a test for some streams, each given by name or by a prefix ending in ``/``."""
    names = set(streams)
    prefixes = tuple(name for name in names if name.endswith("/"))
    return lambda stream: stream in names or stream.startswith(prefixes)
