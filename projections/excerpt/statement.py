"""What an ``excerpt.issued`` must say, and the rule that holds it to that.

An audit of the whole ledger recomputes the statement as of just before the event. It names only
what is understated, because to list or count more hides nothing. Once released, a demand to list
or count more than this needs a new schema, or honest old events would fail.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

from ...domain.run.assessment import abbreviate_list
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.findings import Finding
from ...ledger.format.attachments import is_erasable
from ...ledger.rules.aggregate import Event, Undecidable
from ...ledger.rules.erasures import ERASURES, NOTICES
from ...ledger.rules.excerpts import CANDID, ExcerptContents, ExcerptIssued, read_contents
from ..cautions.gather import count_attempts, count_refusals
from ..common.subjects import ReportType, Subject
from ..report.kinds import all_subjects
from ..report.related import related_to
from .selection import ExcerptSelection


def contents_of(
    selection: ExcerptSelection, audited: Audited, text_kept: Sequence[str] = ()
) -> ExcerptContents:
    """Return the lists that an ``excerpt.issued`` attaches for these events."""
    notices = [str(audited.replay.id_at(index)) for index in selection.notices()]
    return ExcerptContents(heads=selection.heads(), notices=notices, text_kept=list(text_kept))


def issued_for(
    kind: ReportType, subject: Subject, audited: Audited, *, text_withheld: bool
) -> ExcerptIssued:
    """Return what an honest owner signs of a subject's excerpt.

    Raises:
        InputError: The subject's tasks cannot be read, so its related work cannot be counted.
    """
    try:
        related = Counter(row["status"] for row in _related_rows(kind, subject, audited))
    except Undecidable as reason:
        raise InputError(f"the tasks of {subject.id} cannot be read: {reason}") from None
    return ExcerptIssued(
        subject=subject.id,
        kind=subject.kind,
        status=subject.status,
        related=dict(sorted(related.items())),
        attempts=count_attempts(f"{subject.kind}/{subject.id}", audited, with_erased=True),
        refusals=count_refusals(f"{subject.kind}/{subject.id}", audited),
        text_withheld=text_withheld,
    )


def understatements(event: Event[ExcerptIssued], before: Audited) -> Iterator[Finding]:
    """Name all that an ``excerpt.issued`` leaves out, given the ledger just before it."""
    fact = event.fact
    for kind, subject in all_subjects(before):
        if (subject.kind, subject.id) == (fact.kind, fact.subject):
            causes = [*_unlisted(event, subject, before), *_uncounted(fact, kind, subject, before)]
            for cause in causes:
                yield CANDID.broken(f"the excerpt of {subject.id} {cause}")
            return
    yield CANDID.broken(f"the ledger held no {fact.kind} {fact.subject}")


def _unlisted(event: Event[ExcerptIssued], subject: Subject, before: Audited) -> Iterator[str]:
    stated = read_contents(event, before.context)
    selection = ExcerptSelection(before, subject, event.index)
    heads = selection.heads()
    if cut := [name for name, head in heads.items() if stated.heads.get(name) != head]:
        yield f"does not name the newest event of {abbreviate_list(cut)}"
    listed = set(stated.notices)
    if left_out := [i for i in selection.notices() if before.replay.id_at(i) not in listed]:
        yield f"leaves out the notices at events {abbreviate_list(list(map(str, left_out)))}"


def _uncounted(
    fact: ExcerptIssued, kind: ReportType, subject: Subject, before: Audited
) -> Iterator[str]:
    if fact.status != subject.status:
        yield f"calls it {fact.status}, and it was {subject.status}"
    # Tasks are matched by text that may have been erased since. What cannot be matched as the
    # export matched it is left out, so that an erasure never makes an honest count look false.
    if _lost_text(f"{subject.kind}/{subject.id}", before):
        return
    attempts = count_attempts(f"{subject.kind}/{subject.id}", before, with_erased=False)
    if fact.attempts < attempts:
        yield f"counts {fact.attempts:,} attempts at its question, and there were {attempts:,}"
    refusals = count_refusals(f"{subject.kind}/{subject.id}", before)
    if fact.refusals < refusals:
        yield f"counts {fact.refusals:,} refusals that it got round, and there were {refusals:,}"
    certain: Counter[str] = Counter()
    with suppress(Undecidable):
        for row in _related_rows(kind, subject, before):
            stream = f"{row['kind']}/{row['id']}"
            if row["shared_tasks"] is not None and not _lost_text(stream, before):
                certain[row["status"]] += 1
    for status, count in sorted(certain.items()):
        stated = fact.related.get(status, 0)
        if stated < count:
            yield f"counts {stated:,} related attempts that are {status}, and there were {count:,}"


def _lost_text(stream: str, audited: Audited) -> bool:
    """Say whether the event that plans some work has text that was not erased then, and is gone."""
    erased_before = audited.replay.stream(NOTICES).state(ERASURES)
    first = audited.replay.first(stream)
    index = audited.replay.index_of(first) if first else None
    for event in audited.events_at([] if index is None else [index]):
        for name in filter(is_erasable, event.attachments.values()):
            if name not in erased_before and audited.replay.content(name) is None:
                return True
    return False


def _related_rows(kind: ReportType, subject: Subject, audited: Audited) -> list[dict[str, Any]]:
    return cast("list[dict[str, Any]]", related_to(kind, subject, audited).data.get("related", []))
