"""Record another harness's run as it happens. ``docs/live.md`` is the guide.

Start with ``recorder``, which any Python harness can use. ``inspect_hook`` does the same for
Inspect, and both write through ``stream``.
"""

from .recorder import LiveRun, record

__all__ = ["LiveRun", "record"]
