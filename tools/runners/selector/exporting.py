"""From a ledger to a selector store."""

from collections.abc import Sequence

from ....domain.selector.discoveries import every_freeze, freeze_of, policy_of, revision_at
from ....domain.selector.stages import bundle_of, every_stage
from ....ledger.rules.aggregate import Context
from ....projections.selector.history import history
from .library import find_stage
from .store import SelectorStore


def gather(context: Context, names: Sequence[str]) -> SelectorStore:
    """Return the named selectors with all that they rest on; without names, everything."""
    stages = [s for name in names for s in history(find_stage(context, name, "frozen"), context)]
    store = SelectorStore()
    store.add(*(bundle_of(each, context) for each in stages or every_stage(context)))
    revisions = {each.discovery.revision for each in store.bundles if each.discovery}
    if not names:
        revisions |= {each.fact.revision for each in every_freeze(context)}
    for revision in sorted(revisions):
        held = revision_at(context, revision)
        if held.frozen:
            store.add(freeze_of(held.frozen, context))
        if held.policy:
            store.add(policy_of(held.policy, context))
    return store
