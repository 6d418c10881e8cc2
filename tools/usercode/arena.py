"""The class that a user writes to put their own tasks and agent in a campaign.

This module is public; ``docs/campaigns.md`` is its guide.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

__all__ = ["Arena", "Arm", "Outcome", "Task"]


@dataclass(frozen=True)
class Task:
    """One task as it stands before the agent acts. Every value must be plain JSON data."""

    id: str
    query: str
    group: str | None = None
    """Tasks that are not independent, such as rewordings of one, share a group."""
    instruction: str = ""
    context: Sequence[str] = ()
    """Passages that the agent is shown."""
    tools: Sequence[str] = ()
    world: Any = None
    """What the agent does not see: the starting state, the right answer. Only its digest is
    recorded, and ``treat`` is not given it."""
    split: str | None = None
    """The campaign split that this task belongs to; None for any."""
    target: Any = None
    """The right answer, for the grader. Neither ``solve`` nor ``treat`` is given it."""
    tags: Mapping[str, Any] = field(default_factory=dict[str, Any], hash=False)
    """Labels by which a report slices its results, such as ``{"topic": "sums"}``."""


def task_data(task: Task) -> dict[str, Any]:
    """Return a task's fields, as digests and the arena protocol have them.

    ``target`` and ``tags`` are left out while unset, so that campaigns keep their ids.
    """
    data = {each.name: getattr(task, each.name) for each in fields(task)}
    if task.target is None:
        del data["target"]
    if not task.tags:
        del data["tags"]
    return data


@dataclass(frozen=True)
class Arm:
    """One arm of ``campaign.toml``. The baseline's family is ``no_op``."""

    id: str
    family: str
    parameters: Mapping[str, Any] = field(default_factory=dict[str, Any])


@dataclass(frozen=True)
class Outcome:
    """What one run of the agent came to. The first three values lie between 0 and 1."""

    success: float
    contract_preserved: float = 1.0
    """0 if the agent broke a rule of the task on its way."""
    privileged_leakage: float = 0.0
    """1 if the agent was shown, or gave away, what it should not have."""
    metrics: Mapping[str, float] = field(default_factory=dict[str, float])
    usage: Mapping[str, float] = field(default_factory=dict[str, float])
    """Counts and costs, such as ``model_calls``, ``tool_calls`` and ``cost_usd``."""
    trace: Any = None
    """What happened, as JSON data. It is stored as an erasable attachment."""


class Arena(ABC):
    """Tasks, treatments and an agent. ``[arena.parameters]`` go to the constructor."""

    @abstractmethod
    def tasks(self) -> Iterable[Task]:
        """Return every task, the same each time."""

    @abstractmethod
    def treat(self, task: Task, arm: Arm) -> Any:
        """Return the agent's input for this arm, as JSON data. Also called for the baseline."""

    @abstractmethod
    def run(self, task: Task, agent_input: Any, model: str, seed: int) -> Outcome | float:
        """Run the agent from the task's starting state, and score it.

        The same arguments must give the same outcome: the baseline is run again beside each
        treatment, and a difference aborts the cell.
        """

    def close(self) -> None:  # noqa: B027
        """Let go of any server or file. Called once, when the command ends."""
