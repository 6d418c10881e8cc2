"""Freezing a training table on a ledger."""

from collections.abc import Iterator

from ...domain.selector.discoveries import revision_at
from ...domain.selector.discovery import Discovery
from ...domain.selector.events import DiscoveryFrozen, discovery_stream
from ...ledger.aggregate import Context
from ...ledger.attachments import Attachment
from ...ledger.writer import Draft


def freeze_drafts(context: Context, freeze: Discovery, *, imported: bool) -> Iterator[Draft]:
    """Yield the event that records ``freeze``, unless the ledger has it."""
    held = revision_at(context, freeze.revision).frozen
    if held is None or held.fact.discovery_hash != freeze.identity.sha256:
        yield Draft(
            discovery_stream(freeze.revision),
            DiscoveryFrozen.of(freeze, [], imported=imported),
            attachments={"discovery": Attachment.plain(freeze.to_json())},
        )
