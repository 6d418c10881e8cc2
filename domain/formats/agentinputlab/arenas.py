"""The arenas that a config may name: six built in, and those that a user declares."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Self

from pydantic import model_validator

from ....ledger.errors import InputError
from ....ledger.format.model import Frozen
from ...common.validators import Distinct
from .locks import DEPENDENCY_SLOTS, TargetTerms
from .types import EnvName, Ident, Printable, Text

ResetMode = Literal["atomic_restore", "independent_stack_or_verified_reset"]


class ArenaEntry(Frozen):
    """What every config must say of one arena. A value left as None may be anything."""

    id: Ident
    source_revision: Printable | None = None
    success_metric: Text | None = None
    other_metrics: list[Text] = []
    """For information only: a bridge may report any."""
    reset_mode: ResetMode | None = None
    """How the arena returns to a checkpoint. Given only for a gated arena."""
    gate_variable: EnvName | None = None
    """The environment variable that names its gate receipt file, if it needs one."""
    extra_slots: Annotated[list[Ident], Distinct] = []
    """Dependency slots besides the ten."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.gate_variable and not self.reset_mode:
            raise ValueError("an arena with a gate_variable needs a reset_mode")
        if common := [slot for slot in self.extra_slots if slot in DEPENDENCY_SLOTS]:
            raise ValueError(f"every arena has the slot {common[0]}; drop it from extra_slots")
        return self

    @property
    def gated(self) -> bool:
        """Whether a run on this arena needs approval."""
        return self.reset_mode is not None

    @property
    def gate_checksum_variable(self) -> str | None:
        """The environment variable with the gate receipt's digest, if it has one."""
        return f"{self.gate_variable}_SHA256" if self.gate_variable else None

    @property
    def slots(self) -> tuple[str, ...]:
        """All of the arena's dependency slots: the common ten, then its own."""
        return (*DEPENDENCY_SLOTS, *self.extra_slots)


_TAU3 = "cf71a8070269883e38a365ffa85f78f46844c1f4"
_ENTRIES = (
    ArenaEntry(
        id="tau3.banking_knowledge",
        source_revision=_TAU3,
        success_metric="official_reward",
        other_metrics=["cost"],
    ),
    ArenaEntry(
        id="tau3.retail",
        source_revision=_TAU3,
        success_metric="terminal_success",
        other_metrics=["official_reward", "cost"],
        extra_slots=["user_simulator", "nl_assertion_judge"],
    ),
    ArenaEntry(
        id="state_bench.common_support",
        source_revision="4efcbf2d4fe60df04878859b692d9391f3d5b33a",
        success_metric="task_completion_pass",
        other_metrics=[
            "state_requirements_met",
            "task_requirements_met",
            "ux_score",
            "cost_usd",
            "turns",
            "tool_calls",
        ],
    ),
    ArenaEntry(
        id="toolsandbox.common_support",
        source_revision="165848b9a78cead7ca7fe7c89c688b58e6501219",
        success_metric="official_similarity",
        other_metrics=["milestone_similarity", "minefield_similarity", "turn_count", "cost"],
        reset_mode="atomic_restore",
        gate_variable="AILAB_TOOLSANDBOX_GATE_RECEIPT",
    ),
    ArenaEntry(
        id="appworld_ul.common_support",
        source_revision="a072b7a86e7c1d5b1d7175659d750ebb9b79f10a",
        success_metric="task_success",
        other_metrics=["cost"],
        reset_mode="atomic_restore",
        gate_variable="AILAB_APPWORLD_UL_GATE_RECEIPT",
    ),
    ArenaEntry(
        id="webarena.external",
        reset_mode="independent_stack_or_verified_reset",
        gate_variable="AILAB_WEBARENA_STACK_RECEIPT",
    ),
)
BUILT_IN: Mapping[str, ArenaEntry] = {entry.id: entry for entry in _ENTRIES}


def known_arenas(declared: Iterable[ArenaEntry] = ()) -> dict[str, ArenaEntry]:
    """Return the built-in entries and the declared ones, by id.

    Raises:
        InputError: A declaration would replace another entry, which could take away its gate.
    """
    known = dict(BUILT_IN)
    for entry in declared:
        if known.setdefault(entry.id, entry) != entry:
            raise InputError(f"the arena {entry.id} is already defined; give yours another id")
    return known


def arena_problems(
    targets: Iterable[TargetTerms], declared: Iterable[ArenaEntry] = ()
) -> list[str]:
    """Say where the targets of a config depart from their arenas' entries."""
    known = known_arenas(declared)
    return [
        f"target {target.key}: {problem}"
        for target in targets
        for problem in _departures(target, known.get(target.benchmark_id))
    ]


def _departures(target: TargetTerms, entry: ArenaEntry | None) -> Iterable[str]:
    if entry is None:
        yield f"the arena {target.benchmark_id} is neither built in nor declared; declare it"
        return
    if entry.source_revision not in (None, target.source_revision):
        yield f"source_revision should be {entry.source_revision}"
    if entry.success_metric not in (None, target.outcome_contract.official_success_metric):
        yield f"official_success_metric should be {entry.success_metric}"
    for model_slot, hashes in target.bridge_lock.dependency_hashes_by_model_slot.items():
        if missing := [slot for slot in entry.slots if slot not in hashes]:
            yield f"model slot {model_slot} lacks the dependency slots {', '.join(missing)}"
        if extra := sorted(set(hashes) - set(entry.slots)):
            yield f"model slot {model_slot} has the unknown dependency slots {', '.join(extra)}"
