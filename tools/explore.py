"""A released path to the running of explorations."""

from .runners.exploration.api import (
    Attempt,
    Budget,
    Clock,
    Exploration,
    Explored,
    Host,
    RoleProcess,
    Runtime,
    StoppedError,
    ToolError,
    explore,
    hosting,
)

__all__ = [
    "Attempt",
    "Budget",
    "Clock",
    "Exploration",
    "Explored",
    "Host",
    "RoleProcess",
    "Runtime",
    "StoppedError",
    "ToolError",
    "explore",
    "hosting",
]
