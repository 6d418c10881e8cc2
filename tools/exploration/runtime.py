"""The path by which ``example.py``, whose bytes may not change, imports its runtime."""

from ..runners.exploration.runtime import Runtime

__all__ = ["Runtime"]
