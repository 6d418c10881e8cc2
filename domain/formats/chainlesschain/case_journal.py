"""Restore the journal of a case file by replaying its snapshot."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from ...common.validators import No
from . import case_rules as rules
from .case_reading import fail, parse, pick, refuse
from .digests import Json, own_digest, same
from .journal import UNSIGNED, ExplorationJournal, Round, RoundResult
from .plan import ExplorationPlan
from .values import CamelCaseRecord, Digest, Id, Stage


class _Snapshot(CamelCaseRecord):
    schema_: Literal["chainlesschain.pm-exploration-recovery-snapshot/v1"] = Field(alias="schema")
    plan_digest: Digest
    stage: Stage
    checkpoints: list[Any]
    merge: Json | None
    frozen: Json | None
    snapshot_digest: Digest
    authenticated: No
    qualifies_for_promotion: No


class _Merged(CamelCaseRecord):
    merge_id: Id
    output_memory_digest: Digest
    conflict_resolution_receipt_digest: Digest


class _Frozen(CamelCaseRecord):
    final_memory_digest: Digest
    evaluator_receipt_digest: Digest


def restore(plan: ExplorationPlan, given: Json) -> ExplorationJournal:
    """Return the journal whose snapshot is ``given``, or raise ``EvidenceError``."""
    snapshot = parse(_Snapshot, given, "snapshot")
    if snapshot.plan_digest != plan.plan_digest:
        fail(rules.SNAPSHOT_DIGEST, "the snapshot names another plan")
    if own_digest(given, "snapshotDigest", *UNSIGNED) != snapshot.snapshot_digest:
        fail(rules.SNAPSHOT_DIGEST, "the snapshot's fields do not give its snapshotDigest")

    journal = _replay_rounds(ExplorationJournal(plan), plan, snapshot.checkpoints)
    if snapshot.merge is not None:
        merge = pick(_Merged, snapshot.merge, "snapshot.merge")
        refuse(rules.REPLAY, "snapshot.merge", journal.why_not_merge())
        journal = journal.merged(
            merge.merge_id, merge.output_memory_digest, merge.conflict_resolution_receipt_digest
        )
    if snapshot.stage in ("deep", "frozen"):
        refuse(rules.REPLAY, "snapshot.stage", journal.why_not_enter_deep(journal.merge_digest))
        journal = _replay_rounds(journal.deep(), plan, snapshot.checkpoints)
    if snapshot.stage == "frozen":
        frozen = pick(_Frozen, snapshot.frozen, "snapshot.frozen")
        refuse(rules.REPLAY, "snapshot.frozen", journal.why_not_freeze(frozen.final_memory_digest))
        journal = journal.froze(frozen.final_memory_digest, frozen.evaluator_receipt_digest)
    refuse(rules.REPLAY, "snapshot", _differences(journal.snapshot(), given))
    return journal


def _replay_rounds(
    journal: ExplorationJournal, plan: ExplorationPlan, checkpoints: list[Any]
) -> ExplorationJournal:
    """Replay the checkpoints of the journal's stage."""
    for number, stated in enumerate(checkpoints):
        place = f"snapshot.checkpoints[{number}]"
        round_, result = pick(Round, stated, place), pick(RoundResult, stated, place)
        if round_.stage == journal.stage:
            refuse(rules.REPLAY, place, journal.why_not_start(round_, plan.training_task_ids))
            refuse(rules.REPLAY, place, journal.why_not_complete(round_, result))
            journal = journal.completed(round_, result)
            refuse(rules.REPLAY, place, _differences(journal.checkpoints[-1].record, stated))
    return journal


def _differences(replayed: Json, stated: Json) -> Iterator[str]:
    for name, value in replayed.items():
        if name not in stated or not same(value, stated[name]):
            yield f"{name} is not what the replay gives"
    for name in sorted(stated.keys() - replayed.keys()):
        yield f"{name[:80]!r} is not a known key"
