"""Freezing a training table on a ledger."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....domain.campaign.aggregates import any_plan_of, plan_of
from ....domain.campaign.campaign_events import campaign_stream
from ....domain.campaign.cell_events import cells_prefix
from ....domain.campaign.import_rules import sources_of
from ....domain.campaign.plan import CampaignPlan
from ....domain.common.canonical import digest
from ....domain.formats.agentinputlab.selector.discovery import Discovery, UtilityWeights
from ....domain.formats.agentinputlab.types import CORE_FAMILIES
from ....domain.selector import rules
from ....domain.selector.discoveries import DISCOVERIES, every_freeze, revision_at
from ....domain.selector.events import DiscoveryFrozen, discovery_stream
from ....domain.selector.harvest import candidate_releases
from ....domain.selector.sources import (
    check_not_retracted,
    registrations,
    source_citations,
    unusable,
)
from ....ledger.audit.audited import Audited
from ....ledger.errors import InputError, RefusedError
from ....ledger.findings import Finding
from ....ledger.format.attachments import Attachment
from ....ledger.format.names import StreamName
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, Writer
from ....projections.common.resolver import resolve
from ....projections.selector.training import build_freeze
from .library import free_revision, require_sound


@dataclass(frozen=True)
class Discovered:
    """A training table that is ready to be recorded, and the campaigns that it was made from."""

    freeze: Discovery
    campaigns: list[str]


def gather_outcomes(
    audited: Audited,
    names: Sequence[str] = (),
    *,
    revision: str | None = None,
    metric: str = "valid_success",
    chosen: Mapping[str, str] | None = None,
) -> Discovered:
    """Make the freeze of the named campaigns; without names, of the only one that can train.

    ``chosen`` gives a family's release, where its campaigns ran several.
    """
    context = audited.context
    require_sound(audited, (), "nothing may be trained on them")
    campaigns = _campaigns(context, names)
    own = [*map(campaign_stream, campaigns), *map(cells_prefix, campaigns)]
    require_sound(audited, own, "nothing may be trained on them")
    utility = UtilityWeights.make(
        utility_metric=metric, algorithm_failure_utility=0.0, aggregate="mean"
    )
    releases = _representatives(context, campaigns, chosen or {})
    taken = [StreamName(stream).subject for stream in context.under(DISCOVERIES, "discovery/")]
    name = revision or free_revision("disc", taken)
    freeze = build_freeze(audited, campaigns, name, releases, utility)
    if revision:
        return Discovered(freeze, campaigns)
    # A table that is frozen already keeps its revision, so that asking again writes nothing.
    content = freeze.plain()
    for earlier in every_freeze(context):
        if digest(content | {"revision": earlier.fact.revision}) == earlier.fact.discovery_hash:
            freeze = Discovery.parse(content | {"revision": earlier.fact.revision}, "the freeze")
    return Discovered(freeze, campaigns)


def record_freeze(writer: Writer, found: Discovered) -> bool:
    """Record the freeze, and return whether it was new."""
    return bool(writer.decide(lambda now: freeze_drafts(now, found.freeze, found.campaigns)))


def freeze_drafts(
    context: Context, freeze: Discovery, campaigns: list[str] | None = None
) -> Iterator[EventDraft]:
    """Yield the event that records ``freeze``, unless the ledger has it.

    Without ``campaigns`` it is an import, and cites its runs if the ledger holds them all.
    """
    held = revision_at(context, freeze.revision).frozen
    if held is None or held.fact.discovery_hash != freeze.identity.sha256:
        sources = campaigns or _find_sources(context, freeze)
        yield EventDraft(
            discovery_stream(freeze.revision),
            DiscoveryFrozen.of(freeze, sources, imported=campaigns is None),
            refs=source_citations(context, sources),
            attachments={"discovery": Attachment.plain(freeze.to_json())},
        )


def _find_sources(context: Context, freeze: Discovery) -> list[str]:
    read = {
        (source.identity_hash, source.result_set_hash): campaign_id
        for campaign_id in registrations(context)
        for source in sources_of(context, campaign_id).values()
    }
    named = {(run.identity_hash, run.result_set_hash) for run in freeze.source_runs}
    if named <= read.keys():
        return sorted(read[each] for each in named)
    return []


def _why_unusable(context: Context, campaign_id: str) -> Finding | None:
    if reason := unusable(context, campaign_id):
        return rules.SOURCES.broken(f"{campaign_id} cannot train a selector: {reason}")
    return next(check_not_retracted(context, [campaign_id]), None)


def _is_discovery(context: Context, campaign_id: str) -> bool:
    plan = any_plan_of(context, campaign_id)
    return isinstance(plan, CampaignPlan) and plan.manifest.stage == "discovery"


def _campaigns(context: Context, names: Sequence[str]) -> list[str]:
    objections = {each: _why_unusable(context, each) for each in registrations(context)}
    usable = [each for each, objection in objections.items() if objection is None]
    # With none that is usable, a discovery campaign is taken so as to say what is wrong with it.
    meant = usable or [c for c in objections if _is_discovery(context, c)]
    if not names and not meant:
        raise InputError(
            'no campaign can train a selector yet; run one with stage = "discovery" on the '
            "splits discovery_train and discovery_calibration"
        )
    if not names and len(usable) > 1:
        raise InputError(f"name the campaigns to train on, from: {', '.join(usable[:8])}")
    campaigns: set[str] = set()
    for name in names or meant[-1:]:
        campaign_id = resolve(name, objections, "campaign", prefer=usable)
        if finding := objections[campaign_id]:
            raise RefusedError(finding.message, [finding])
        campaigns.add(campaign_id)
    return sorted(campaigns)


def _representatives(
    context: Context, campaigns: Sequence[str], chosen: Mapping[str, str]
) -> dict[str, str]:
    arms = [arm for each in campaigns for arm in plan_of(context, each).manifest.arms]
    offered = candidate_releases(arms)
    for family, release in chosen.items():
        if release not in offered.get(family, ()):
            raise InputError(f"--represent {family}={release}: no arm of that family releases that")
    for family, releases in offered.items():
        if len(releases) > 1 and family not in chosen:
            raise InputError(
                f"{family} was run as {', '.join(releases)}; "
                f"choose one with --represent {family}={releases[0]}"
            )
    if not offered:
        raise InputError(
            "no arm has a family that a selector can choose; give the treatments one of "
            + ", ".join(CORE_FAMILIES)
        )
    return {family: chosen.get(family, releases[0]) for family, releases in offered.items()}
