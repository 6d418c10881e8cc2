"""A released path to the recording of another harness's run as it happens."""

from .importers.live import LiveRun, record

__all__ = ["LiveRun", "record"]
