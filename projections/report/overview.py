"""The report of a whole ledger: every subject, abandoned and unsound ones included."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...ledger.audit.audited import Audited, selects
from ..common.cautions import caution_lines
from ..common.document import Block, Lead, Note, Table, Text, counted
from ..common.links import events_of_streams, linked
from ..common.pictures import Forest, Grid, Picture, Plot
from ..common.retracted import Retracted, retractions
from ..common.subjects import Figures, Subject
from .build import Report, assemble
from .kinds import all_subjects
from .opening import ledger_context, ledger_finding
from .provenance import provenance_of
from .withholding import figures_of, quotable

_MOST_PICTURES = 24


@dataclass(frozen=True)
class LedgerReport(Report):
    """The report of a whole ledger."""

    parts: Mapping[str, Sequence[Block]]
    """Each subject's own result by its id, for a page to lead to."""


def build_overview(audited: Audited, *, strict: bool = False) -> LedgerReport:
    """Report on a whole ledger: one line for each subject, and their pictures."""
    found = [(each, figures_of(kind, each, audited)) for kind, each in all_subjects(audited)]
    rows = [
        {
            "id": subject.id,
            "kind": subject.kind,
            "status": subject.status,
            "result": own.headline,
            "withheld": own.data.get("withheld"),
        }
        for subject, own in found
    ]
    retracted = Retracted(retractions(audited))
    figures = Figures(
        {"subjects": rows, "retractions": retracted.as_json()},
        list(_result(found, audited)),
        list(_completeness(found)),
        sheets={"subjects": lambda: rows},
        cautions=list(retracted.blocks()),
        finding=ledger_finding(found),
        context=list(ledger_context(found, audited)),
        synthetic=any(own.synthetic for _, own in found),
    )
    sound = list(filter(quotable(audited), audited.replay.streams))
    named = ("ledger", audited.replay.origin or "unknown", counted(audited.count, "event"))
    provenance = provenance_of(audited, sound)
    report = assemble(audited, named, figures, provenance, audited.findings, strict=strict)
    return LedgerReport(**vars(report), parts=_parts(found, audited))


def _parts(found: list[tuple[Subject, Figures]], audited: Audited) -> dict[str, list[Block]]:
    """Return each subject's result with its cautions. Only the first subjects keep pictures."""
    parts: dict[str, list[Block]] = {}
    for number, (subject, own) in enumerate(found):
        is_own = selects(subject.streams)
        findings = [each for each in audited.findings if is_own(each.stream or "")]
        parts[subject.id] = [
            Note(f"{subject.kind.capitalize()}, {subject.status}."),
            Text(own.finding),
            *(Lead(each.sentence) for each in own.decisions),
            *Retracted.of(audited, *subject.streams).blocks(),
            *own.cautions,
            *caution_lines(findings, f"{subject.kind}/{subject.id}"),
            *(b for b in own.blocks if number < _MOST_PICTURES or not isinstance(b, Picture)),
        ]
    return parts


def _result(found: list[tuple[Subject, Figures]], audited: Audited) -> Iterator[Block]:
    if not found:
        return
    rows = [
        [
            subject.id,
            f"{subject.status} {subject.kind}",
            linked(own.headline, events_of_streams(audited, subject.id, subject.streams)),
        ]
        for subject, own in found
    ]
    yield Table(("Id", "Status", "Result"), rows)
    yield Note("Nothing is pooled across subjects. For one in full: evalledger report ID")
    yield from _pictures(found, Forest, Plot)


def _completeness(found: list[tuple[Subject, Figures]]) -> Iterator[Block]:
    statuses = Counter(subject.status for subject, _ in found)
    if found:
        yield Text(f"By status: {', '.join(f'{n:,} {name}' for name, n in statuses.items())}.")
    if hidden := sum("withheld" in own.data for _, own in found):
        yield Text(f"The figures of {counted(hidden, 'subject')} are withheld.", "failed")
    if cautions := [[subject.id, each.text] for subject, own in found for each in own.cautions]:
        yield Table(("Id", "Caution"), cautions)
    yield from _pictures(found, Grid)


def _pictures(
    found: list[tuple[Subject, Figures]], *kinds: type[Forest | Plot | Grid]
) -> Iterator[Block]:
    """Yield each subject's pictures of the first of these kinds that it has, under its id."""
    pictures: list[Block] = []
    for subject, own in found:
        drawn = [block for block in (*own.blocks, *own.completeness) if isinstance(block, kinds)]
        pictures += (
            replace(block, title=f"{subject.id} ({subject.status}): {block.title}")
            for block in drawn
            if type(block) is type(drawn[0])
        )
    yield from pictures[:_MOST_PICTURES]
    if len(pictures) > _MOST_PICTURES:
        left = counted(len(pictures) - _MOST_PICTURES, "more picture")
        yield Note(f"The page of each subject has its own; this one leaves out {left}.")
