"""What the ports hand out. Each is a copy of what the ledger holds, and carries no authority."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from ....domain.formats.agent_evolve.variation import OptionLabel as Option
from ....domain.workload.inputs import WorkloadPlan
from ....ledger.format.model import Frozen, Sha256

__all__ = ["Binding", "C", "Candidate", "Option", "Seed", "Session"]

C = TypeVar("C", bound=BaseModel)


class Session(Frozen):
    """A prepared search. It can travel as JSON, and holds wherever this ledger is open."""

    event: Sha256
    plan: WorkloadPlan
    concurrency_cap: int


class Binding(Frozen):
    """What may be chosen for one parent in one generation. It travels like a session."""

    event: Sha256
    generation: int
    parent: Sha256
    options: list[Option]
    known: list[str]
    """The ids of options whose phenotype had a result already."""
    aliases: list[str]
    """The ids of options that would evaluate like an earlier one of this list."""


@dataclass(frozen=True)
class Seed(Generic[C]):
    """A starting configuration, under the id that the workload gave it."""

    id: str
    configuration: C


@dataclass(frozen=True)
class Candidate(Generic[C]):
    """An evaluated configuration."""

    id: str
    """The digest of its configuration."""
    configuration: C
    scores: Mapping[str, float]
    generation: int
    parents: tuple[str, ...]
