"""Whether a campaign's results were signed after an outside party saw its plan.

An event's ``seen`` root depends on every event that its signer had seen, and so on the
cosignatures and timestamps attached to those. A start that had seen an anchor over the plan was
therefore signed after that anchor was given, and the rest of its cell chains from it. Evidence
that no event attaches shows no such order: it could have been obtained at any later time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ...domain.campaign.aggregates import CAMPAIGNS, id_in
from ...domain.campaign.campaign_events import campaign_stream
from ...domain.campaign.cell_events import cells_prefix
from ...ledger.anchors.check import Attestation
from ...ledger.audit.anchors import recorded_anchors
from ...ledger.audit.audited import Audited
from ..common.document import counted


@dataclass(frozen=True)
class AnchoredPlan:
    """An anchor over a campaign's plan, and how many of its cells began after it."""

    campaign_id: str
    anchor: Attestation
    """The first over the plan, among those that the reader's policy or roots vouch for."""
    started: int
    started_after: int

    def sentence(self) -> str:
        """Say what the anchor shows, and what it does not."""
        seen = (
            f"{', '.join(self.anchor.by)} saw a seal over the plan of {self.campaign_id} "
            f"({self.anchor.time:%Y-%m-%d %H:%M:%S} UTC)"
        )
        cells = counted(self.started, "started cell")
        if not self.started_after:
            return f"No cell is shown to have begun after {seen}."
        share = (
            "every one" if self.started_after == self.started else f"only {self.started_after:,}"
        )
        return (
            f"Of {cells}, {share} began, with all results signed, after {seen}. "
            "That does not exclude private trials before it."
        )

    def as_json(self) -> dict[str, object]:
        """Return it as ``audit`` and ``report`` give it in JSON."""
        counts = {"started": self.started, "started_after": self.started_after}
        return {"id": self.campaign_id, "anchor": self.anchor.as_json(), **counts}


def anchored_plans(audited: Audited) -> list[AnchoredPlan]:
    """Return the campaigns whose plans are covered by an anchor that the reader trusts."""
    streams = audited.replay.streams_under("campaign/")
    return [plan for stream in streams if (plan := anchored_plan(audited, id_in(stream)))]


def anchored_plan(audited: Audited, campaign_id: str) -> AnchoredPlan | None:
    """Return the first trusted anchor over a live campaign's plan, or None if it has none."""
    attested = {each.digest: each for each in audited.anchors.attestations}
    campaign = audited.replay.stream(campaign_stream(campaign_id)).state(CAMPAIGNS)
    registration = campaign.registration
    if not attested or registration is None or campaign.imported or audited.verdict() == "failed":
        return None
    for event in recorded_anchors(audited):
        for anchor in (attested[d] for _, d in sorted(event.attachments.items()) if d in attested):
            if anchor.size > registration.index:
                starts = audited.events_at(_first_indexes(audited, cells_prefix(campaign_id)))
                after = [start.seen > event.index for start in starts]
                return AnchoredPlan(campaign_id, anchor, len(after), sum(after))
    return None


def _first_indexes(audited: Audited, prefix: str) -> Iterator[int]:
    for stream in audited.replay.streams_under(prefix):
        _, indexes = audited.newest(stream)
        yield from indexes[:1]
