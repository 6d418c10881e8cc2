"""The state that a campaign's events add up to."""

from dataclasses import dataclass, replace
from typing import Literal

from ...ledger.rules.aggregate import Event, Fact
from .campaign_events import CampaignClosed, CampaignFact, CampaignRegistered

Status = Literal["unregistered", "open", "closed", "abandoned"]


@dataclass(frozen=True)
class Campaign:
    """How far a campaign has come, and the event that registered it."""

    status: Status = "unregistered"
    registration: Event[Fact] | None = None
    study_id: str = ""
    imported: bool = False
    reason: str = ""
    """Why it was abandoned."""

    @property
    def plan(self) -> str | None:
        """The name of its plan's attachment."""
        if self.registration is None:
            return None
        return self.registration.attachments.get("plan")


def evolve(campaign: Campaign, event: Event[CampaignFact]) -> Campaign:
    """Apply an event. The first registration counts, and so does the first ending."""
    fact = event.fact
    if isinstance(fact, CampaignRegistered):
        if campaign.registration is not None:
            return campaign
        return Campaign("open", event, fact.study_id, fact.imported)
    if campaign.status != "open":
        return campaign
    if isinstance(fact, CampaignClosed):
        return replace(campaign, status="closed")
    return replace(campaign, status="abandoned", reason=fact.reason)
