"""``preflight/<manifest hash>``: a plan was found ready to run, or every reason why it was not."""

from collections.abc import Iterator, Mapping

from ...ledger.findings import Finding, Rulebook
from ...ledger.format.model import Count
from ...ledger.rules.aggregate import Aggregate, Context, Event, Fact
from .gates import cites_approval
from .plan import CampaignPlan, read_plan

RULES = Rulebook("Preflight")
READY = RULES.add(
    "preflight.plan", "A pass is for a plan of that manifest, which fits its locks and arenas."
)
APPROVED = RULES.add(
    "preflight.approval", "A pass cites a live approval for each gated target.", live_only=True
)


class PreflightPassed(Fact):
    """Carries the attachment ``plan``."""

    TYPE = "preflight.passed"
    ROLE = "runner"

    study_id: str

    def summary(self) -> str:
        return f"found {self.study_id} ready to run"


class PreflightBlocked(Fact):
    """Carries the attachment ``blockers``, a JSON list of them all."""

    TYPE = "preflight.blocked"
    ROLE = "runner"

    study_id: str
    count: Count
    blockers: list[str]
    """The first few."""

    def summary(self) -> str:
        return f"found {self.study_id} blocked, for {self.count} reason(s)"


PreflightFact = PreflightPassed | PreflightBlocked
Passes = Mapping[str, str | None]
"""Event id → its plan's attachment, for the passes since the last block."""


def stream_of(manifest_hash: str) -> str:
    return f"preflight/{manifest_hash}"


def cites_pass(event: Event[Fact], context: Context, plan: CampaignPlan) -> bool:
    passes = context.state(PREFLIGHTS, stream_of(plan.manifest.hash))
    return any(passes.get(each) == plan.attachment.name for each in event.refs.get("preflight", ()))


def admit(event: Event[PreflightFact], _: Passes, context: Context) -> Iterator[Finding]:
    if isinstance(event.fact, PreflightBlocked):
        return
    plan = read_plan(context, event.attachments.get("plan"))
    manifest = plan.manifest
    if (event.stream, event.fact.study_id) != (stream_of(manifest.hash), manifest.study_id):
        yield READY.broken("its plan has another manifest")
    if plan.imported:
        yield READY.broken("an import has no preflight")
    yield from map(READY.broken, plan.problems())
    for target in plan.gated:
        if not cites_approval(event, context, plan, target):
            yield APPROVED.broken(f"it cites no live approval for {target}")


def evolve(passes: Passes, event: Event[PreflightFact]) -> Passes:
    if isinstance(event.fact, PreflightBlocked):
        return {}
    return {**passes, event.id: event.attachments.get("plan")}


PREFLIGHTS = Aggregate[Passes](
    "preflights",
    "preflight/[0-9a-f]{64}",
    (PreflightPassed, PreflightBlocked),
    {},
    admit,
    evolve,
    RULES,
)
