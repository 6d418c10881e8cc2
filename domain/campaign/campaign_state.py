"""The state that a campaign's events add up to."""

from dataclasses import dataclass, replace
from typing import Literal

from ...ledger.rules.aggregate import Event, Fact
from .campaign_events import CampaignClosed, CampaignFact, CampaignRegistered

Status = Literal["unregistered", "open", "closed", "abandoned"]


@dataclass(frozen=True)
class Campaign:
    status: Status = "unregistered"
    registration: Event[Fact] | None = None
    study_id: str = ""
    imported: bool = False
    reason: str = ""
    """Why it was abandoned."""

    @property
    def plan(self) -> str | None:
        """The name of its plan's attachment."""
        return self.registration.attachments.get("plan") if self.registration else None


def evolve(campaign: Campaign, event: Event[CampaignFact]) -> Campaign:
    fact = event.fact
    if isinstance(fact, CampaignRegistered):
        fresh = campaign.registration is None
        return Campaign("open", event, fact.study_id, fact.imported) if fresh else campaign
    if campaign.status != "open":
        return campaign
    if isinstance(fact, CampaignClosed):
        return replace(campaign, status="closed")
    return replace(campaign, status="abandoned", reason=fact.reason)
