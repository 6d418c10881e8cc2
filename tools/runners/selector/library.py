"""Finding selectors and discovery freezes in a ledger by the names that users give them."""

from collections.abc import Iterable
from itertools import count

from ....domain.formats.agentinputlab.selector.bundle import Stage
from ....domain.formats.agentinputlab.selector.models import KINDS, Kind, card_of
from ....domain.selector.discoveries import every_freeze, revision_at
from ....domain.selector.events import DiscoveryFrozen
from ....domain.selector.stages import StageEvent, every_stage, stage_of
from ....ledger.audit.audited import Audited, selects
from ....ledger.errors import EvidenceError, InputError
from ....ledger.format.names import StreamName
from ....ledger.rules.aggregate import Context, Event
from ....projections.common.resolver import ambiguous, matching, not_found

_SHORTEST_HASH = 8


def kind_named(name: str) -> Kind:
    """Return the kind that has this name or card."""
    for kind in KINDS:
        if name.replace("-", "_") in (kind, card_of(kind)):
            return kind
    raise InputError(f"{name} is no kind of selector; choose one of {', '.join(KINDS)}")


def find_stage(context: Context, name: str, stage: Stage | None = None) -> StageEvent:
    """Find a bundle by ``KIND/REVISION`` or by the start of its hash.

    A kind alone will do while it has exactly one bundle of the wanted ``stage``. It never means
    the newest, so a command cannot come to mean another bundle.
    """
    events = every_stage(context)
    # The name may be typed with or without the prefix of its stream.
    typed = StreamName(name.removeprefix("selector/"))
    kind, revision = typed.kind, typed.without_kind
    of_kind = [e for e in events if e.fact.card in (kind, card_of(kind.replace("-", "_")))]
    if revision:
        found = [e for e in of_kind if e.fact.revision == revision]
    elif of_kind or len(name) < _SHORTEST_HASH:
        found = [e for e in of_kind if stage in (None, stage_of(e))]
    else:
        found = matching(name, events, lambda event: [event.fact.bundle_hash])
    if len(found) == 1:
        return found[0]
    if found:
        raise ambiguous(name, _names(found))
    wanted = f"{stage} selector" if stage else "selector"
    others = [e for e in events if stage in (None, stage_of(e))]
    raise not_found(name, _names(others), wanted)


def find_freeze(context: Context, revision: str | None) -> Event[DiscoveryFrozen]:
    """Find a discovery freeze by its revision, which may be left out while there is only one."""
    freezes = every_freeze(context)
    if revision is None and len(freezes) == 1:
        return freezes[0]
    if revision and (found := revision_at(context, revision.removeprefix("discovery/")).frozen):
        return found
    if not freezes:
        raise InputError(
            "the ledger has no discovery freeze; make one with: evalledger selector discover"
        )
    revisions = [each.fact.revision for each in freezes]
    if revision:
        raise not_found(revision, revisions, "discovery")
    raise ambiguous("the discovery", revisions)


def require_sound(audited: Audited, streams: Iterable[str], consequence: str) -> None:
    """Raise EvidenceError if the ledger is damaged, or one of these streams breaks a rule."""
    if not audited.intact or any(map(selects(streams), audited.failed_streams)):
        errors = [each for each in audited.findings if each.fails]
        raise EvidenceError(f"the events fail their audit, so {consequence}", errors)


def free_revision(prefix: str, taken: Iterable[str]) -> str:
    """Return the first of ``prefix-1``, ``prefix-2`` and so on that is not taken."""
    used = set(taken)
    return next(name for number in count(1) if (name := f"{prefix}-{number}") not in used)


def _names(events: list[StageEvent]) -> list[str]:
    return [event.fact.name for event in events]
