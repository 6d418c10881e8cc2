"""Whether work cites an anchor over its plan, from a party that the reviewer named."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...ledger.anchors.check import AnchorReport
from ...ledger.rules.aggregate import Event, Fact
from .models import RequirementOutcome, met, not_met, unknown

Citation = tuple[str, ...]
"""The ids of the anchors that one event cites."""


def citation_of(event: Event[Fact]) -> Citation:
    """Return the anchors that an event cites."""
    return tuple(event.refs.get("anchor", ()))


@dataclass(frozen=True)
class ShownAnchors:
    """The recorded anchors of some evidence, and which of their files the reviewer trusts."""

    report: AnchorReport
    events: Sequence[Event[Fact]]

    def judge(
        self, citations: Collection[Citation], plan_index: int, step: str
    ) -> RequirementOutcome:
        """Say whether each citation has an anchor that counts, and that covers ``plan_index``.

        ``step`` is the word for the citing events, such as "start".
        """
        attestations = self.report.attestations
        if not citations:
            return unknown(f"no {step} is shown")
        if () in citations:
            return not_met(f"a {step} cites no anchor, so the plan is not shown to have come first")
        if not attestations:
            return unknown("no anchor is from an outside party named with --policy or --tsa-root")
        # Only a file that the cited event attaches is sure to be older than the citation.
        by_file = {each.digest: each.by for each in attestations if each.size > plan_index}
        counting = {
            event.id: by_file[name]
            for event in self.events
            for name in event.attachments.values()
            if name in by_file
        }
        if any(counting.keys().isdisjoint(cited) for cited in citations):
            return not_met(f"a {step} cites no anchor that counts under --policy or --tsa-root")
        cited = {each for own in citations for each in own}
        parties = {party for each, own in counting.items() if each in cited for party in own}
        return met(f"every {step} cites an anchor over the plan, by {', '.join(sorted(parties))}")
