"""The digests of tasks' content that must be erased with the tasks' text."""

from collections.abc import Collection, Mapping

from ...domain.campaign.aggregates import id_in
from ...domain.campaign.task_content import DIGESTS
from ...ledger.audit.audited import Audited
from ...ledger.format.names import StreamName
from ...projections.cautions.campaigns import campaign_views

_Places = Mapping[str, tuple[int, str]]

# While a cell still holds its task, erasing one of these leaves a digest nothing to give away.
_BESIDE_THE_TASK = frozenset({"payloads", "traces", "resources", "detail"})


def digests_behind(audited: Audited, chosen: _Places, names: Collection[str]) -> _Places:
    """Return the lists of content digests that could confirm a guess at the ``chosen`` text.

    Both are by attachment, with the index of an event and its name there. The lists are those of
    the campaigns whose cells lose their text, and of any other that has the same tasks.
    ``names`` are those to which the user narrowed the erasure, if any.
    """
    if names and not {"state", "payloads"} <= set(names):
        return {}  # The cells keep their tasks' text under the other name.
    streams = (
        StreamName(audited.replay.stream_at[index] or "")
        for index, name in chosen.values()
        if name not in _BESIDE_THE_TASK
    )
    touched = {id_in(stream) for stream in streams if stream.kind == "cell"}
    campaigns = campaign_views(audited) if touched else []
    contents = {digest for each in campaigns if each.id in touched for digest in each.contents}
    return {
        each.registration.attachments[DIGESTS]: (each.registration.index, DIGESTS)
        for each in campaigns
        if not contents.isdisjoint(each.contents)
    }
