"""What an excerpt discloses, for its owner to read before they send it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...domain.campaign.plan import read_any_plan
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.format.leaf import Leaf
from ...ledger.rules.aggregate import Undecidable
from ...ledger.rules.erasures import NOTICES
from ...ledger.rules.keys import STREAM as KEYS_STREAM
from ..common.subjects import Subject
from ..report.kinds import all_subjects
from .selection import PREFLIGHT, SELECTOR, ExcerptSelection

_SHORTEST_NAME = 4


@dataclass(frozen=True)
class Disclosure:
    """All that an excerpt shows besides its subject."""

    work: Sequence[str]
    """The ids of the other subjects whose events it shows."""
    plans: Sequence[str]
    """The campaigns of which it shows only the plan and its approvals, by a shared preflight."""
    holders: Sequence[str]
    reasons: Sequence[str]
    """What its revocations, retractions and erasures give as their reasons."""
    mentions: Sequence[str]
    """Each key event or notice that has the name of withheld work in its free text."""


def disclosure_of(selection: ExcerptSelection, audited: Audited) -> Disclosure:
    """Work out what a reader of these events learns of the rest of the ledger."""
    streams = {event.stream for event in selection.events.values()}
    selectors = [i for i, event in selection.events.items() if event.stream.kind == SELECTOR]
    revisions = {getattr(event.fact, "name", None) for event in audited.events_at(selectors)}
    shown: list[Subject] = []
    hidden: list[Subject] = []
    for _, subject in all_subjects(audited):
        is_shown = f"{subject.kind}/{subject.id}" in streams or subject.id in revisions
        (shown if is_shown else hidden).append(subject)

    written = [i for i, e in selection.events.items() if e.stream in (KEYS_STREAM, NOTICES)]
    texts = dict(_free_texts(audited, written))
    names = {name for each in hidden for name in _names_of(each)}
    names -= {name for each in shown for name in _names_of(each)}
    return Disclosure(
        work=[each.id for each in shown if each != selection.subject],
        plans=sorted(_other_plans(selection, audited) - {each.id for each in shown}),
        holders=sorted({grant.holder for grant in audited.keys.grants.values() if grant.holder}),
        reasons=list(dict.fromkeys(t for (_, field), t in texts.items() if field == "reason")),
        mentions=[
            f"event {index} names {name} in its {field}"
            for (index, field), text in texts.items()
            for name in sorted(names)
            if name.casefold() in text.casefold()
        ],
    )


def _free_texts(audited: Audited, indexes: Sequence[int]) -> Iterator[tuple[tuple[int, str], str]]:
    for index, raw in audited.leaves(indexes):
        data = Leaf.parse(raw).body.data
        for field in ("holder", "reason"):
            if field in data:
                yield (index, field), str(data[field])


def _names_of(subject: Subject) -> list[str]:
    """Return a subject's id, and that id without the digest that ends it."""
    names = (subject.id, subject.id.rpartition("-")[0])
    return [name for name in names if len(name) >= _SHORTEST_NAME]


def _other_plans(selection: ExcerptSelection, audited: Audited) -> set[str]:
    """Return the campaign id of each plan that a shown preflight event attaches."""
    passes = [i for i, event in selection.events.items() if event.stream.kind == PREFLIGHT]
    found: set[str] = set()
    for event in audited.events_at(passes):
        with suppress(InputError, Undecidable):
            found.add(read_any_plan(audited.context, event.attachments.get("plan")).campaign_id)
    return found
