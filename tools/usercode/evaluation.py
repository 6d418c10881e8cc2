"""The class that a user writes to compare systems on their own tasks.

``docs/compare-systems.md`` is its guide.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .arena import Task

Grade = float | Mapping[str, float]
"""The primary metric's value, or values by metric. True and False count as 1 and 0."""


@dataclass(frozen=True)
class System:
    """One ``[[systems]]`` table of ``campaign.toml``: a model, a prompt or a whole agent."""

    name: str
    parameters: Mapping[str, Any] = field(default_factory=dict[str, Any], hash=False)


@dataclass(frozen=True)
class Answer:
    """A system's output, with what was measured while it was made."""

    output: Any
    """JSON data. It is recorded as erasable text, and then given to ``grade``."""
    usage: Mapping[str, float] = field(default_factory=dict[str, float])
    """Counts and costs, such as ``input_tokens``, ``output_tokens`` and ``cost_usd``."""
    trace: Any = None
    """What happened, as JSON data. It is kept with the output."""
    metrics: Mapping[str, float] = field(default_factory=dict[str, float])
    """Declared metrics that ``grade`` cannot know, such as latency."""


class Evaluation(ABC):
    """Tasks, a way to put one to a system, and a grader.

    ``[evaluation.parameters]`` go to the constructor.
    """

    @abstractmethod
    def tasks(self) -> Iterable[Task]:
        """Return every task, the same each time."""

    @abstractmethod
    def solve(self, task: Task, system: System, trial: int) -> Any:
        """Return the system's output as JSON data, or as an ``Answer``. It may be async.

        ``task.target`` and ``task.world`` are None here. Trials count from 0, and need not give
        the same output.
        """

    @abstractmethod
    def grade(self, task: Task, output: Any) -> Grade | Awaitable[Grade]:
        """Score a recorded output. It may be async.

        If it raises, it is called again with the same output; the task is not solved again.
        """

    def close(self) -> Awaitable[None] | None:  # noqa: B027
        """Let go of any client or file. Called once, when the command ends. It may be async."""
