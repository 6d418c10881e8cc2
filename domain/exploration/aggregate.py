"""The two aggregates: the host's stream, and the stream of each step."""

from collections.abc import Iterator
from typing import Any

from ...ledger.errors import EvidenceError
from ...ledger.findings import Finding
from ...ledger.format import strictjson
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Aggregate, Context, Event
from ...ledger.rules.keys import KEYS, STREAM
from ..formats.chainlesschain.case import Case
from ..formats.chainlesschain.case_check import verify_case
from ..formats.chainlesschain.plan import (
    ExplorationPlan,
    RoleManifest,
    manifest_faults,
    plan_faults,
)
from ..formats.chainlesschain.values import Role
from . import rules
from .admit_host import admit_host, check_tool_texts
from .admit_role import admit_role, check_contents
from .events import (
    HOST_FACTS,
    ROLE_FACTS,
    ExplorationImported,
    ExplorationOpened,
    RoleFact,
)
from .review import review
from .state import (
    PREFIX,
    Exploration,
    ImportedExploration,
    LiveExploration,
    RoleEvents,
    evolve,
    evolve_step,
)
from .view import ExplorationView, exploration_id, public_keys


def load_exploration(context: Context, stream: str) -> ExplorationView | None:
    """Return a view of a live exploration, or None if ``stream`` holds none.

    The view reads each step's events from ``context`` only when it is asked for them.
    """
    live = context.state(EXPLORATION, stream)
    if not isinstance(live, LiveExploration):
        return None
    plan, manifest = _read_plan_and_manifest(live.opened, context)
    return ExplorationView(
        stream, live, plan, manifest, lambda step: context.state(STEP, StreamName.of(stream, step))
    )


def case_of(event: Event[ExplorationImported], context: Context) -> Case | Finding:
    """Return the case that an import holds, or the first rule that it breaks."""
    return context.read(event.attachments.get("case"), _read_case)


def _read_plan_and_manifest(
    opened: Event[ExplorationOpened], context: Context
) -> tuple[ExplorationPlan, RoleManifest]:
    return (
        context.read(opened.attachments.get("plan"), _read_plan),
        context.read(opened.attachments.get("manifest"), _read_manifest),
    )


def _read_plan(content: bytes) -> ExplorationPlan:
    return ExplorationPlan.from_json(content, "the plan")


def _read_manifest(content: bytes) -> RoleManifest:
    return RoleManifest.from_json(content, "the manifest")


def _read_case(content: bytes) -> Case | Finding:
    try:
        return verify_case(strictjson.loads(content, "the case file"))
    except EvidenceError as error:
        return error.findings[0]


def _admit(event: Event[Any], state: Exploration, context: Context) -> Iterator[Finding]:
    if isinstance(event.fact, ExplorationOpened | ExplorationImported):
        if state is not None:
            yield rules.OPENED.broken("the exploration is already in the ledger")
        elif isinstance(event.fact, ExplorationOpened):
            yield from _admit_opening(event, context)
        else:
            yield from _admit_import(event, context)
    elif view := load_exploration(context, event.stream):
        yield from admit_host(event, view)
        yield from check_tool_texts(event, context)
    else:
        yield rules.OPENED.broken("no live exploration was opened under this id")


def _admit_opening(event: Event[ExplorationOpened], context: Context) -> Iterator[Finding]:
    plan, manifest = _read_plan_and_manifest(event, context)
    keys = public_keys(event.fact.keys)
    yield from _check_id(event, plan.plan_id, manifest.manifest_digest)
    if plan.terms != event.fact.terms:
        yield rules.TERMS.broken("its terms are not those of the attached plan")
    raw: dict[Role, bytes] = {role: key.raw for role, key in keys.items()}
    for code, message in [*plan_faults(plan), *manifest_faults(manifest, plan, raw)]:
        rule = rules.INDEPENDENT if code == "roles_not_independent" else rules.TERMS
        yield rule.broken(message)
    granted = context.state(KEYS, STREAM)
    for role, key in keys.items():
        if key not in [grant.key for grant in granted.valid(role, event.index)]:
            yield rules.GRANTED.broken(f"key {key.id[:8]} is not a valid {role} key of the ledger")
    yield from check_contents(event.attachments, {"memory": plan.initial_memory_digest}, context)


def _admit_import(event: Event[ExplorationImported], context: Context) -> Iterator[Finding]:
    case = case_of(event, context)
    if isinstance(case, Finding):
        yield case
        return
    evidence = case.bundle()["evidenceDigest"]
    yield from _check_id(event, case.plan.plan_id, evidence)
    if (event.fact.evidence_digest, event.fact.stage) != (evidence, case.journal.stage):
        yield rules.CONTENT.broken("the attached case has another digest or stage than it states")
    yield from case.warnings()


def _check_id(event: Event[Any], plan_id: str, digest: str) -> Iterator[Finding]:
    if event.stream != (expected := PREFIX + exploration_id(plan_id, digest)):
        yield rules.OPENED.broken(f"it belongs on the stream {expected}")


def _admit_step(event: Event[RoleFact], _: RoleEvents, context: Context) -> Iterator[Finding]:
    stream, step = event.stream.parent, event.stream.last
    if view := load_exploration(context, stream):
        yield from admit_role(event, step, view, context)
    else:
        yield rules.OPENED.broken("no live exploration was opened under this id")


def _review(stream: str, state: Exploration, context: Context) -> Iterator[Finding]:
    if isinstance(state, ImportedExploration):
        every = [*rules.RULES.rules, *rules.STEP_RULES.rules]
        unchecked = ", ".join(rule.id for rule in every if rule.live_only)
        yield rules.IMPORTED.broken(
            "imported: its receipts match its own keys, which this ledger never granted, and "
            f"cut or reordered rounds would not show. Unchecked: {unchecked}"
        )
    elif state is not None:
        every_stream = context.under(EXPLORATION, PREFIX).items()
        others = {n: s for n, s in every_stream if n != stream and isinstance(s, LiveExploration)}
        yield from review(state, others)


EXPLORATION: Aggregate[Exploration] = Aggregate(
    "exploration", PREFIX + "[^/]+", HOST_FACTS, None, _admit, evolve, rules.RULES, _review
)
STEP: Aggregate[RoleEvents] = Aggregate(
    "exploration step",
    PREFIX + "[^/]+/[^/]+",
    tuple(ROLE_FACTS.values()),
    dict[Role, Event[RoleFact]](),
    _admit_step,
    evolve_step,
    rules.STEP_RULES,
)
