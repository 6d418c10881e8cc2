"""What a report opens with: the finding in plain words, and what to know before relying on it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from ...domain.selector.discoveries import DISCOVERIES
from ...ledger.audit.audited import Audited, selects
from ..common.document import counted
from ..common.plain_words import listed
from ..common.retracted import Retracted, retracted_streams, retractions
from ..common.subjects import Figures, Subject

_STATUSES = {
    "open": "It is still open, so these figures may change.",
    "abandoned": "It was abandoned before its end.",
    "superseded": "A later version has replaced it.",
    "incomplete": "Some of its results never reached the ledger.",
    "cancelled": "It was cancelled before its end.",
    "failed": "It ended in a failure.",
    "killed": "It was stopped before its end.",
    "imported": "It was recorded after it ran, so nothing shows that its plan came first.",
}
# By the setting that records it, each choice with which an importer can shape a table's figure.
_CHOICES = {
    "where": "Its importer kept only the rows where {}.",
    "pass mark": "Its importer counted each score of {} or more as a pass.",
    "group column": "Its importer gave each group in the column {} the same weight.",
}
_NOUNS = {
    "campaign": ("campaign", "an experiment with a sealed plan"),
    "run": ("run", "the scores from another evaluation program"),
    "workload": ("workload", "a search for a system's best settings"),
    "exploration": ("exploration", "rounds of revising an agent's notes"),
    "selector": ("selector version", "a rule that picks a change to an agent"),
    "discovery": ("discovery freeze", "a selector's training data"),
}


def context_of(subject: Subject, figures: Figures, audited: Audited) -> list[str]:
    """Say how a subject stands: its status, its approval and its retractions."""
    lines = [_STATUSES[subject.status]] if subject.status in _STATUSES else []
    if figures.synthetic:
        lines.append("Results on synthetic tasks need not hold for real ones.")
    lines += figures.context
    if subject.kind == "run":
        settings = cast("Mapping[str, str]", figures.data.get("settings", {}))
        lines += (text.format(settings[key]) for key, text in _CHOICES.items() if key in settings)
    if subject.kind != "campaign":
        lines.append("Nobody signed an approval of it, as only a campaign can have one.")
    return [*lines, *_retractions(subject, audited)]


def _retractions(subject: Subject, audited: Audited) -> list[str]:
    if subject.status == "retracted":
        return ["All of it was retracted: its owner says that it should not be relied on."]
    lines: list[str] = []
    if subject.kind in ("campaign", "run") and Retracted.of(audited, *subject.streams).events:
        lines.append(
            "Some results were retracted (withdrawn) by their owner, and the opening figures "
            "leave them out."
        )
    training = list(_training_cells(subject, audited))
    if training and any(map(selects(training), retracted_streams(audited))):
        lines.append("Results in the training data were retracted (withdrawn) by their owner.")
    return lines or [_nothing_retracted(audited)]


def _training_cells(subject: Subject, audited: Audited) -> Iterator[str]:
    """Name the cells behind the selectors' training data that a subject rests on."""
    for stream in filter(DISCOVERIES.owns, subject.streams):
        if frozen := audited.replay.stream(stream).state(DISCOVERIES).frozen:
            yield from frozen.refs.get("cells", ())


def _nothing_retracted(audited: Audited) -> str:
    """Say that nothing was retracted, as far as this evidence can show it."""
    if audited.excerpt is not None:
        if audited.excerpt.issued is None:
            return "This excerpt cannot show whether anything was retracted (withdrawn)."
        return "On its owner's signed word, nothing was retracted (withdrawn)."
    return "Nothing was retracted (withdrawn) in the time that this report covers."


def ledger_finding(found: Sequence[tuple[Subject, Figures]]) -> str:
    """Say what a whole ledger holds, and how many of its pass marks were met."""
    if not found:
        return "No campaign, run or other subject is among the sound events."
    kinds = Counter(subject.kind for subject, _ in found)
    parts = [f"{counted(n, _NOUNS[kind][0])} ({_NOUNS[kind][1]})" for kind, n in kinds.items()]
    held = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
    outcomes = Counter(each.outcome for _, own in found for each in own.decisions)
    marks = ""
    if outcomes:
        tally = [f"{count:,} {name.replace('_', ' ')}" for name, count in outcomes.items()]
        marks = f" Of the pass marks that were sealed beforehand, as recorded: {listed(tally)}."
    return f"This ledger holds {held}. Each has a result of its own, given below.{marks}"


def ledger_context(found: Sequence[tuple[Subject, Figures]], audited: Audited) -> Iterator[str]:
    """Say how much of a whole ledger is synthetic, approved or retracted."""
    if synthetic := sum(own.synthetic for _, own in found):
        which = "all" if synthetic == len(found) else f"{synthetic:,}"
        yield f"The tasks of {which} of these are synthetic (made up)."
    answered = [subject.id for subject, _ in found if _is_answered(subject, audited)]
    if answered:
        yield f"An approver answered {listed(answered)}; each report says who, and how."
    elif found:
        yield "Nobody signed an approval of any of them."
    if made := len(retractions(audited)):
        yield f"It holds {counted(made, 'retraction')}, by which an owner withdraws results."
    else:
        yield _nothing_retracted(audited)


def _is_answered(subject: Subject, audited: Audited) -> bool:
    gates = (name for name in subject.streams if name.startswith("gate/") and name.endswith("/"))
    return any(audited.replay.streams_under(each) for each in gates)
