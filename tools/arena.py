"""A released path to the classes with which a user writes an arena."""

from .usercode.arena import Arena, Arm, Outcome, Task

__all__ = ["Arena", "Arm", "Outcome", "Task"]
