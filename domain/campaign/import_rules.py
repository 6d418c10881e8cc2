"""What the record of an imported run directory must meet."""

from collections.abc import Iterator, Mapping

from ...ledger.errors import InputError
from ...ledger.findings import Finding, Rulebook, Weight
from ...ledger.rules.aggregate import Aggregate, Context, Event
from ..common.canonical import digest
from .aggregates import CELLS, campaign_of, id_in, plan_of
from .cell_events import cell_stream
from .import_events import SourceRead, import_stream
from .import_state import Sources, evolve

RULES = Rulebook("Imported campaigns")
CAMPAIGN = RULES.add(
    "import.campaign", "A source cites the registration of a campaign that is open and imported."
)
IDENTITY = RULES.add(
    "import.identity", "A source's digests are those of the campaign's plan, or of a shard of it."
)
RESULTS = RULES.add("import.results", "Every result that a source counts is in the ledger.")
DOUBT = RULES.add(
    "import.doubt", "A source's event log, index and result files agreed.", Weight.WARNS
)
PREREQUISITES = RULES.add(
    "import.prerequisites", "Sources had prerequisites of the same content.", Weight.WARNS
)
UNCHECKED = RULES.add(
    "import.unchecked", "What a source states, and the ledger cannot show, is listed.", Weight.NOTES
)


def sources_of(context: Context, campaign_id: str) -> Mapping[str, SourceRead]:
    """Return each run directory at its fullest, by ``identity_hash``; none for live work."""
    read = context.state(IMPORTS, import_stream(campaign_id))
    return {each.identity_hash: each for each in sorted(read, key=lambda each: each.results)}


def _admit(event: Event[SourceRead], _: Sources, context: Context) -> Iterator[Finding]:
    fact, campaign_id = event.fact, event.stream.subject
    campaign = campaign_of(context, campaign_id)
    if campaign.registration is None or not campaign.imported:
        yield CAMPAIGN.broken("no imported campaign has this id")
        return
    if campaign.status != "open":
        yield CAMPAIGN.broken(f"its campaign is {campaign.status}")
    if not event.cites("registration", campaign.registration.id):
        yield CAMPAIGN.broken("it does not cite its campaign's registration")
    plan = plan_of(context, campaign_id)
    try:
        part = fact.part_of(plan.cells)
    except InputError as error:
        yield IDENTITY.broken(str(error))
        return
    identity = {
        "study_id": plan.manifest.study_id,
        "manifest_hash": plan.manifest.hash,
        "plan_hash": part.hash,
        "driver_hash": fact.driver_hash,
    }
    if (fact.plan_hash, fact.identity_hash) != (part.hash, digest(identity)):
        yield IDENTITY.broken("its plan_hash or identity_hash does not recompute")
    cells = (context.state(CELLS, cell_stream(campaign_id, cell)) for cell in part)
    if fact.results > (held := sum(cell.scores is not None for cell in cells)):
        yield RESULTS.broken(f"it counts {fact.results:,} results, and the ledger has {held:,}")


def _review(stream: str, sources: Sources, context: Context) -> Iterator[Finding]:
    # Every reading counts: a log that was tidied later does not take back what it showed.
    for doubt in dict.fromkeys(doubt for source in sources for doubt in source.doubts):
        yield DOUBT.broken(f"in its run directory, {doubt}")
    if len({source.prerequisites for source in sources} - {None}) > 1:
        yield PREREQUISITES.broken("its run directories differ in a prerequisite's content")
    if not campaign_of(context, id_in(stream)).imported:
        return
    locks = plan_of(context, id_in(stream)).locks
    unchecked = ["the digest of each source's result files"]
    if locks.resolved_gate_bindings:
        unchecked.append("who approved its gate receipt")
    yield UNCHECKED.broken(f"unchecked: {'; '.join(unchecked)}")


IMPORTS = Aggregate[Sources](
    "imports",
    "import/[a-z0-9][a-z0-9_.:-]*",
    (SourceRead,),
    (),
    _admit,
    evolve,
    RULES,
    _review,
)
