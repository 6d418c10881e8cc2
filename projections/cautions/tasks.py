"""Cautions that come from knowing tasks by their content: copies, and other attempts."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from ...domain.campaign.systems_plan import SystemsPlan
from ...domain.campaign.task_content import merged_groups
from ...domain.run.assessment import abbreviate_list
from ...ledger.findings import Finding
from ...ledger.format.names import StreamName
from ..common.document import counted
from .campaigns import CampaignView
from .rules import COPIES, RELATED


def copy_cautions(campaign: CampaignView) -> Iterator[Finding]:
    """Warn of tasks that repeat a task of another group."""
    named: list[str] = []
    before = after = 0
    if isinstance(campaign.plan, SystemsPlan):
        yield from _copies_in(campaign.plan)
        return
    for target, tasks in campaign.plan.cells.inventories.items():
        copies, declared = campaign.copies.get(target, {}), campaign.groups.get(target, {})
        if not copies:
            continue
        groups = {task: declared.get(task, task) for task in tasks}
        named += (
            f"{task} = {first}"
            for task, first in copies.items()
            if groups.get(task) != groups.get(first)
        )
        before += len(set(groups.values()))
        after += len(set(merged_groups(groups, copies).values()))
    if named:
        yield COPIES.broken(
            f"the content of {counted(len(named), 'task')} repeats that of another "
            f"({abbreviate_list(named)}), so intervals count {counted(after, 'group')} in place "
            f"of {before:,}, and means count every copy",
            len(named),
        )


def _copies_in(plan: SystemsPlan) -> Iterator[Finding]:
    """A comparison of systems joins the groups of copies as it is planned, and names them."""
    if named := [f"{task.id} = {task.copy_of}" for task in plan.tasks if task.copy_of]:
        groups = len({task.group for task in plan.tasks})
        yield COPIES.broken(
            f"the content of {counted(len(named), 'task')} repeats that of another "
            f"({abbreviate_list(named)}), so intervals count {counted(groups, 'group')}, and "
            "means count every copy",
            len(named),
        )


def related_campaigns(campaigns: Sequence[CampaignView]) -> dict[str, list[str]]:
    """Return, by stream, the other campaigns that share a study, an arena or a task's content."""
    return sharing({each.stream: [*each.marks, *each.contents] for each in campaigns})


def plain_name(name: str) -> str:
    """Return a name without the case, spaces and invisible marks that a reader would overlook."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return "".join(each for each in letters if each.isprintable() and not each.isspace())


def sharing(marks: Mapping[str, Sequence[Hashable]]) -> dict[str, list[str]]:
    """Return, for each name, the other names that have one of its marks."""
    # A set of names is the bits of an integer, which keeps this quick for many tasks.
    holders: defaultdict[Hashable, int] = defaultdict(int)
    for position, own in enumerate(marks.values()):
        for mark in own:
            holders[mark] |= 1 << position
    found: dict[str, list[str]] = {}
    for name, own in marks.items():
        bits = 0
        for mark in own:
            bits |= holders[mark]
        found[name] = [other for n, other in enumerate(marks) if bits >> n & 1 and other != name]
    return found


def related_caution(others: Sequence[str], erased: Sequence[str] = ()) -> Iterator[Finding]:
    """Warn that a result may be the best of several, given the streams of the other attempts.

    ``erased`` names work of the same system whose tasks can no longer be compared.
    """
    unknown = [stream for stream in erased if stream not in others]
    clauses: list[str] = []
    if others:
        attempts = counted(len(others), "other attempt")
        clauses.append(f"{attempts} at this study, or of this system at its tasks ({_ids(others)})")
    if unknown:
        campaigns = counted(len(unknown), "campaign")
        clauses.append(f"{campaigns} of this system whose tasks were erased ({_ids(unknown)})")
    if clauses:
        yield RELATED.broken(
            f"the ledger holds {', and '.join(clauses)}, so this may be the best of several",
            len(others) + len(unknown),
        )


def _ids(streams: Iterable[str]) -> str:
    return abbreviate_list(StreamName(stream).without_kind for stream in streams)
