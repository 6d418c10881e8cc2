"""Asking whether a provider answers, before a cell's last attempt is spent on it.

A probe runs a cell and drops the result unseen, as a gate's request does. It is no attempt, so it
is made only where an attempt would cost a cell for good. Its first choice is a cell that has a
result already: if that still works, the failing task is at fault, and not an outage.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

from ....domain.campaign.aggregates import campaign_of, cells_of
from ....domain.campaign.cell_events import AnyCell, CellAborted, cell_stream
from ....domain.campaign.gate_rules import live_approvals
from ....domain.campaign.plan import CampaignPlan
from ....domain.campaign.trial_cells import PlannedTrial
from ....domain.campaign.trial_events import (
    TRANSCRIPT,
    OutputRecorded,
    Transcript,
    parse_transcript,
)
from ....domain.formats.agentinputlab.compact import CheckpointIdentity
from .attempt import RunContext
from .outages import asked_wait_in, sounds_like_a_provider
from .runtime import ArenaFailure, CampaignRuntime, CellRuntime, SystemsRuntime
from .steps import Steps

_MOST_FAILED_PROBES = 3
_FEW = 0.25
"""Up to this share of the cells may fail for reasons of their own, whatever they raise."""

_Provider = tuple[str, str]
"""A target, and a system or model. Each may be down while the others work."""


class ProviderProbes:
    """What one run knows of each provider, from its attempts and its probes."""

    def __init__(self, run_context: RunContext) -> None:
        self._run_context = run_context
        self._one_at_a_time = threading.Lock()
        self._working: set[_Provider] = set()
        self._failed_probes: defaultdict[_Provider, list[str]] = defaultdict(list)
        self._controls: dict[_Provider, AnyCell] = {}

    def note(self, cell: AnyCell, *, succeeded: bool) -> None:
        """Take in how an attempt ended."""
        if succeeded:
            self._working.add(_provider_of(cell))
            self._failed_probes.pop(_provider_of(cell), None)
        else:
            self._working.discard(_provider_of(cell))

    def reason_to_keep(self, cell: AnyCell, runtime: CellRuntime, *, suspected: bool) -> str | None:
        """Return the error that shows this cell's provider to be down, or None to go ahead.

        ``suspected`` says that so many tasks fail that an outage is likely, whatever they raise.
        """
        provider = _provider_of(cell)
        with self._one_at_a_time:
            if provider in self._working or not self._may_run(cell):
                return None
            is_doubtful = self._blames_provider(cell, with_timeouts=suspected)
            if not is_doubtful and not (suspected and self._control_for(cell)):
                return None
            errors = self._failed_probes[provider]
            if errors and (len(errors) >= _MOST_FAILED_PROBES or asked_wait_in(errors[-1])):
                return errors[-1]
            if not errors and self._control_works(cell, runtime):
                return None
            if error := self._probe(cell, runtime, self._has_output(cell)):
                errors.append(error)
            return error

    def tasks_are_at_fault(self, cells: Sequence[AnyCell], runtime: CellRuntime) -> bool:
        """Say whether these cells, which have all failed, do so although their providers work."""
        are_many = len(cells) > _FEW * len(self._run_context.plan.cells)
        if are_many and any(self._blames_provider(each, with_timeouts=True) for each in cells):
            return False  # A provider may be down for a large part of the tasks only.
        one_of_each = {_provider_of(each): each for each in cells}
        return all(self._control_works(each, runtime) for each in one_of_each.values())

    def _blames_provider(self, cell: AnyCell, *, with_timeouts: bool) -> bool:
        """Say whether the last error of a cell's own code sounds like an outage."""
        categories = ("arena_error", "timeout") if with_timeouts else ("arena_error",)
        with self._run_context.writer.view() as history:
            facts = [event.fact for event in history.events(self._stream(cell))]
        aborts = [each for each in facts if isinstance(each, CellAborted)]
        errors = [each.message for each in aborts if each.category in categories]
        return bool(errors) and sounds_like_a_provider(errors[-1])

    def _control_works(self, cell: AnyCell, runtime: CellRuntime) -> bool:
        """Say whether a cell of the same provider has a result, and can still be run."""
        control = self._control_for(cell)
        if control is None or not self._may_run(control):
            return False
        return self._probe(control, runtime, self._has_output(cell)) is None

    def _control_for(self, cell: AnyCell) -> AnyCell | None:
        provider, plan = _provider_of(cell), self._run_context.plan
        if provider not in self._controls:
            with self._run_context.writer.view() as history:
                states = cells_of(history, plan.campaign_id)
            for other in (each for each in plan.cells if _provider_of(each) == provider):
                state = states.get(self._stream(other))
                if state is not None and state.scores is not None:
                    self._controls[provider] = other
                    break
        return self._controls.get(provider)

    def _may_run(self, cell: AnyCell) -> bool:
        """Hold a probe to what a start needs. If it may not run, the attempt's refusal says why."""
        plan = self._run_context.plan
        with self._run_context.writer.view() as history:
            if campaign_of(history, plan.campaign_id).status != "open":
                return False
            is_gated = cell.target_key in plan.gated
            return not is_gated or bool(live_approvals(history, plan, cell.target_key))

    def _probe(self, cell: AnyCell, runtime: CellRuntime, only_grade: bool) -> str | None:
        """Run a cell and record nothing. Return its error, if it has one."""
        self._run_context.watch.require_unchanged()
        try:
            if isinstance(cell, PlannedTrial):
                evaluation = cast("SystemsRuntime", runtime)
                kept = self._transcript(cell) if only_grade else None
                evaluation.grade(cell, kept.output if kept else _solve(evaluation, cell))
            else:
                plan = cast("CampaignPlan", self._run_context.plan)
                _run_pairs(Steps(cast("CampaignRuntime", runtime), plan.terms(cell)))
        except ArenaFailure as failure:
            return failure.message
        return None

    def _has_output(self, cell: AnyCell) -> bool:
        return self._transcript(cell) is not None

    def _transcript(self, cell: AnyCell) -> Transcript | None:
        with self._run_context.writer.view() as history:
            for event in list(history.events(self._stream(cell))):
                if isinstance(event.fact, OutputRecorded):
                    return history.read_if_kept(event.attachments.get(TRANSCRIPT), parse_transcript)
        return None

    def _stream(self, cell: AnyCell) -> str:
        return cell_stream(self._run_context.plan.campaign_id, cell)


def _provider_of(cell: AnyCell) -> _Provider:
    if isinstance(cell, PlannedTrial):
        return cell.target_key, cell.system
    return cell.target_key, cell.model_slot


def _solve(evaluation: SystemsRuntime, cell: PlannedTrial) -> Any:
    return evaluation.solve(cell)["transcript"]["output"]


def _run_pairs(steps: Steps) -> None:
    checkpoint = steps.checkpoint()
    identity = CheckpointIdentity.of(checkpoint)
    for request in steps.requests(identity, steps.payloads(checkpoint, identity)).values():
        steps.pair(checkpoint, identity, request)
