"""A selector's lineage as a graph, with the calibrations that were passed over."""

from collections.abc import Iterator, Sequence

from ...domain.campaign.aggregates import campaign_of
from ...domain.selector.discoveries import every_freeze
from ...domain.selector.stages import StageEvent, stage_of
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Context
from ..common.links import at
from ..common.pictures import Graph, Node


def lineage_graph(
    stages: Sequence[StageEvent], others: Sequence[StageEvent], context: Context, tested: str | None
) -> Graph:
    """Draw the stages of a selector, and the ``others`` that were passed over.

    ``tested`` is the id of the campaign that used the last of ``stages``.
    """
    nodes = list(_sources(stages, context))
    freezes, own = {node.name for node in nodes}, {stage.id for stage in stages}
    for stage in sorted([*stages, *others], key=lambda each: each.index):
        cited = [each for ids in stage.refs.values() for each in ids]
        # Every stage may cite the freeze, but only the first needs an edge from it.
        parents = [each for each in cited if each not in freezes] or cited
        label = f"{stage_of(stage).capitalize()}: {StreamName(stage.fact.name).last}"
        nodes.append(
            Node(stage.id, label, stage.fact.card, parents, at(stage.index), stage.id in own)
        )
    if tested is not None:
        nodes.append(_campaign(tested, "This campaign", [stages[-1].id], context))
    caption = "Each step cites the one above it."
    if others:
        caption += " A dashed one was tried, and is not part of this selector."
    return Graph("Lineage of the selector", nodes, caption)


def _sources(stages: Sequence[StageEvent], context: Context) -> Iterator[Node]:
    cited = {each for stage in stages for ids in stage.refs.values() for each in ids}
    freezes = [each for each in every_freeze(context) if each.id in cited]
    for name in dict.fromkeys(name for each in freezes for name in each.fact.campaigns):
        yield _campaign(name, "Discovery campaign", [], context)
    for each in freezes:
        fact = each.fact
        yield Node(each.id, "Training table", fact.revision, fact.campaigns, at(each.index))


def _campaign(name: str, label: str, parents: list[str], context: Context) -> Node:
    campaign = campaign_of(context, name)
    behind = campaign.registration and at(campaign.registration.index)
    return Node(name, label, campaign.study_id or name, parents, behind)
