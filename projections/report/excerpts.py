"""What ``audit``, ``report`` and ``verify`` say of an excerpt, and of what it cannot show."""

from collections.abc import Mapping

from ...domain.campaign.campaign_rules import ONE_OPEN
from ...domain.exploration.rules import ASKED_AGAIN
from ...domain.run.aggregate import AGREES, FINISHED, GAP
from ...domain.run.cautions import SUPERSEDED as RUN_SUPERSEDED
from ...domain.selector.rules import FRESH_TASKS
from ...domain.workload.rules import SEARCHED_BEFORE
from ...ledger.audit.audited import Audited
from ...ledger.findings import Rule
from ...ledger.rules.excerpts import CANDID
from ..cautions.rules import BYPASSED, RELATED
from ..common.document import Heading, Text, counted
from ..common.subjects import Figures, ReportType, Subject

SUPERSEDED = "superseded"

_READ_OTHER_WORK: dict[str, tuple[Rule, ...]] = {
    "campaign/": (ONE_OPEN, RELATED, BYPASSED),
    "run/": (RELATED, RUN_SUPERSEDED),
    "discovery/": (FRESH_TASKS,),
    "exploration/": (ASKED_AGAIN,),
    "workload/": (SEARCHED_BEFORE,),
}
"""The rules that compare the work under each prefix with other work in the ledger."""


def unchecked_rules(audited: Audited) -> list[str]:
    """Return the ids of the rules that an excerpt cannot settle, as they read withheld streams."""
    if audited.excerpt is None:
        return []
    rules = [CANDID]
    for prefix, comparing in _READ_OTHER_WORK.items():
        if any(audited.replay.streams_under(prefix)):
            rules += comparing
    issued = audited.excerpt.issued
    if any(audited.replay.streams_under("run/")) and (not issued or issued.status == SUPERSEDED):
        # The audit of the whole ledger drops these warnings once a later run supersedes this one.
        rules += (FINISHED, GAP, AGREES)
    return sorted({rule.id for rule in rules})


def excerpt_json(audited: Audited) -> dict[str, object]:
    """Return the ``excerpt`` field of a command's JSON, or no field if this is no excerpt."""
    excerpt = audited.excerpt
    if excerpt is None:
        return {}
    related = excerpt.related
    fields = {
        "subject": excerpt.subject,
        "withheld": excerpt.withheld,
        "withheld_within": excerpt.withheld_within,
        "related": None if related is None else dict(related),
        "status": excerpt.issued.status if excerpt.issued else None,
        "unchecked": unchecked_rules(audited),
    }
    return {"excerpt": fields}


def excerpt_statements(audited: Audited) -> list[str]:
    """Say what an excerpt withholds, what rests on its owner's word, and what is unchecked."""
    excerpt = audited.excerpt
    if excerpt is None:
        return []
    lines = [
        f"This is an excerpt of {excerpt.subject or 'a ledger'}. It withholds "
        f"{excerpt.withheld:,} of {counted(audited.count, 'event')}, of which "
        f"{excerpt.withheld_within:,} stand between that work's first event and its last."
    ]
    if excerpt.issued is None:
        lines.append(
            "Nobody has signed what it withholds, so a retraction, a revocation or another attempt "
            "could be among those."
        )
    else:
        lines.append(
            "On the owner's signed word alone: it withholds no event of that work and no notice "
            f"about it, the work is {excerpt.issued.status}, and the ledger holds "
            f"{other_attempts(excerpt.issued.related)}. An audit of the whole ledger would prove "
            "a lie."
        )
    unchecked = ", ".join(unchecked_rules(audited))
    return [*lines, f"Unchecked, because they need withheld events: {unchecked}."]


def other_attempts(related: Mapping[str, int]) -> str:
    """Put counts of related work by status into a phrase."""
    total = sum(related.values())
    if not total:
        return "no other attempt at its tasks"
    listed = ", ".join(f"{count:,} {status}" for status, count in related.items())
    return f"{counted(total, 'other attempt')} at its tasks ({listed})"


def counted_related(kind: ReportType, subject: Subject, audited: Audited) -> Figures:
    """Return what the report of an excerpt has in place of the list of related work."""
    if kind.tasks is None:
        return Figures({}, [])
    excerpt = audited.excerpt
    if excerpt is None or excerpt.related is None or excerpt.subject != subject.id:
        sentence = "This excerpt does not say whether the ledger holds other attempts at its tasks."
    else:
        sentence = f"On the owner's word, the ledger holds {other_attempts(excerpt.related)}."
        if any(excerpt.related.values()):
            sentence += " If this one was picked for its result, its figures flatter it."
    return Figures({"related": []}, [Heading("Other work on the same tasks"), Text(sentence)])
