"""Record another harness's run as it happens. ``docs/live.md`` is the guide."""

from .recorder import LiveRun, record

__all__ = ["LiveRun", "record"]
