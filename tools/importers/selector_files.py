"""Checking and importing a selector store, or one bundle, discovery freeze or policy manifest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...domain.formats.agentinputlab.selector.bundle import Bundle, require_size
from ...domain.formats.agentinputlab.selector.discovery import Discovery
from ...domain.formats.agentinputlab.selector.policy import PolicyManifest
from ...domain.selector import rules
from ...domain.selector.stages import event_at
from ...ledger.errors import InputError
from ...ledger.findings import Finding
from ...ledger.format import strictjson
from ...ledger.format.attachments import MAX_ATTACHMENT
from ...ledger.rules.aggregate import Context
from ...ledger.write.writer import EventDraft, Writer
from ..runners.selector.discovering import freeze_drafts
from ..runners.selector.library import find_stage
from ..runners.selector.store import SelectorStore, read_store
from ..runners.selector.training import policy_drafts, stage_draft
from . import Checked, Recorded, Source
from .selector_layout import layout_of


@dataclass(frozen=True, kw_only=True)
class CheckedStore(Checked):
    """Selector files that were checked as one history."""

    store: SelectorStore
    after: str | None = None
    """The predecessor of a lone bundle, where the user names it."""

    def record(self, writer: Writer) -> Recorded:
        """Record all that the ledger lacks, or nothing."""
        events = writer.decide(self._drafts)
        store = self.store
        names = [each.discovery.revision for each in store.policies]
        names += [each.revision for each in store.freezes]
        names += [str(each.identity) for each in store.bundles]
        lines = [f"Recorded: {event.fact.summary()}" for event in events]
        return Recorded(names[-1], bool(events), fields={"events": len(events)}, lines=lines)

    def _drafts(self, context: Context) -> Iterator[EventDraft]:
        after = find_stage(context, self.after) if self.after else None
        for freeze in self.store.freezes:
            yield from freeze_drafts(context, freeze)
        for policy in self.store.policies:
            yield from policy_drafts(context, policy, imported=True)
        for bundle in self.store.bundles:
            if event_at(context, bundle.identity) is None:
                yield stage_draft(context, bundle, after, imported=True)


def check(sources: Sequence[Source], after: str | None = None) -> CheckedStore:
    """Check these files and stores as one history.

    Raises:
        InputError: One is not strict JSON, is too large, or is no selector file at all.
    """
    store, findings, layout = SelectorStore(), list[Finding](), None
    for source in sources:
        layout = layout_of(source)
        if layout is None:
            if not source.is_folder:
                strictjson.loads(source.read(MAX_ATTACHMENT), str(source))
            raise InputError(f"{source}: not a selector store, bundle, freeze or policy manifest")
        findings += _read(source, layout, store)
    if after and (len(store.bundles) != 1 and not findings):
        raise InputError("--after names the predecessor of one bundle; give one bundle file")
    fields = {
        "bundles": [
            {
                "id": str(each.identity),
                "stage": each.stage,
                "bundle_hash": each.sha256,
                "model_hash": each.model.sha256,
            }
            for each in store.bundles
        ],
        "discoveries": [
            {
                "id": each.revision,
                "discovery_hash": each.identity.sha256,
                "table_hash": each.training_table.table_hash,
            }
            for each in store.freezes
        ],
        "policies": [{"id": p.discovery.revision, "policy_hash": p.sha256} for p in store.policies],
    }
    lines = [f"discovery {each.revision}  {each.identity.sha256}" for each in store.freezes]
    lines += [f"policy {each.discovery.revision}  {each.sha256}" for each in store.policies]
    lines += [f"{each.stage} {each.identity}  {each.sha256}" for each in store.bundles]
    return CheckedStore(
        format=f"agentinputlab-selector-{layout if len(sources) == 1 else 'store'}",
        findings=findings or list(store.check()),
        fields=fields,
        lines=lines,
        store=store,
        after=after,
    )


def _read(source: Source, layout: str, store: SelectorStore) -> list[Finding]:
    place, value = str(source), None
    if layout != "store":
        if layout != "discovery":
            require_size(source.size, place)
        value = strictjson.loads(source.read(MAX_ATTACHMENT), place)
    try:
        if layout == "store":
            store.add(*read_store(source.path))
        elif layout == "bundle":
            store.add(Bundle.parse(value, place))
        elif layout == "discovery":
            store.add(Discovery.parse(value, place))
        else:
            store.add(PolicyManifest.parse(value, place))
    except InputError as error:
        return [rules.FILE.broken(str(error))]
    return []
