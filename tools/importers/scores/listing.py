"""Where are the rows, and what is stated: all that a reader of a harness has to say.

A reader yields ``TrialRecord`` and ``Statement`` values. This module makes a run of them, with a
part for each system, the plan that the records imply, and a figure for each score.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ....domain.run.assessment import abbreviate_list
from ....domain.run.metrics import compute
from ....domain.run.stated_plan import SIZE_IN_FILE
from ....domain.run.values import Formula, Stated, Topic
from ....ledger.errors import InputError
from ..interface import Options
from ..source import Source
from .claims import too_few_trials
from .draft import Draft
from .foreign import name_of

NOT_STATED = object()
"""The value of a figure that the file leaves out, as against one that it gives as null."""


@dataclass(frozen=True)
class TrialRecord:
    """One trial of one task. A task that comes again is another trial."""

    task: object
    scores: Mapping[str, float | None]
    part: str = ""
    """The system or split, where a file holds several."""
    error: bool = False
    content: str | None = None
    """A digest of what was asked."""


@dataclass(frozen=True)
class Statement:
    """A figure that the harness reports, with the number that it wrote, if it wrote one."""

    name: str
    score: str
    value: object = NOT_STATED
    part: str = ""
    reducer: str = "mean"
    is_count: bool = False
    records: int | None = None
    """How many records the harness says that there are."""
    unknown: str | None = None


@dataclass
class Listing:
    """What a reader is given: its source, and a place for what it notices there."""

    source: Source
    draft: Draft
    parts: dict[str, int] = field(default_factory=dict[str, int])

    def remark(self, topic: Topic, message: str) -> None:
        """Note something about the source."""
        self.draft.remark(topic, message)

    def note_stated_size(self) -> None:
        """Note that the source says how many records it has, so that missing ones would show."""
        self.draft.requests.append(SIZE_IN_FILE)

    def read_too(self, file: Source) -> Source:
        """Count another file as part of this result, and return it."""
        if file.path != self.source.path:
            self.draft.companions.append(file)
        return file

    def part(self, name: str) -> int:
        """Return the number of the part with this name, which is declared if it is new."""
        if name not in self.parts:
            self.parts[name] = self.draft.part(name)
        return self.parts[name]


Entries = Iterator[TrialRecord | Statement]
Reader = Callable[[Listing], Entries]


class UnknownScoreError(InputError):
    """The user named a score that the harness's reader does not give."""


def draft_of(format: str, read: Reader, source: Source, options: Options) -> Draft:
    """Return the run that ``read`` finds in a source."""
    draft = Draft(format, source, options)
    draft.conditions["harness"] = format
    listing = Listing(source, draft)
    statements: list[Statement] = []
    for entry in read(listing):
        part = listing.part(entry.part)
        if isinstance(entry, Statement):
            statements.append(entry)
            continue
        if not isinstance(entry.task, str | int) or entry.task == "":
            raise InputError(f"{source}: a record names no task; restore it from the harness")
        scores = {name_of(name): score for name, score in entry.scores.items()}
        trial = draft.parts[part].tries(name_of(entry.task))
        draft.add(part, entry.task, trial, scores, error=entry.error, content=entry.content)
    if not draft.parts:
        raise InputError(f"{source}: looks like a result of {format}, but holds no records")
    if {each.part for each in statements if each.records} >= listing.parts.keys():
        listing.note_stated_size()
    for index, part in enumerate(draft.parts):
        tasks = max(len(part.tried), part.plan.tasks or 0) or None
        draft.replan(index, tasks=tasks, trials=max(part.plan.trials, part.most_tries))
    for each in _wanted(_completed(statements, listing), draft):
        labels = {"part": each.part} if len(listing.parts) > 1 and each.part else {}
        formula = Formula(
            score=name_of(each.score),
            pools=[[listing.parts[each.part]]],
            reducer="each" if each.is_count else each.reducer,
            statistic="sum" if each.is_count else "mean",
        )
        stated, unknown = None, each.unknown
        if each.value is not NOT_STATED:
            stated = draft.written(each.name, each.value, each.records)
        if each.reducer.startswith("pass_at_") and not unknown:
            unknown = too_few_trials(formula, draft.parts, int(each.reducer.rpartition("_")[2]))
        draft.figure(each.name, as_stated(draft, formula, stated), labels, stated, unknown)
    return draft


def as_stated(draft: Draft, formula: Formula, stated: Stated | None) -> Formula:
    """Return the formula with the denominator that gives the stated figure, if one does.

    Harnesses, and their versions, differ in whether a trial without a score counts as 0, and in
    whether each task is averaged first.
    """
    if stated is None or formula.statistic != "mean" or formula.method:
        return formula
    variants = {"": formula}
    if formula.reducer == "mean":
        variants["over all trials"] = formula.model_copy(update={"reducer": "each"})
    if formula.reducer != "each":
        variants["with 0 for a trial that has no score"] = formula.model_copy(
            update={"zeros": "trials"}
        )
    for words, variant in variants.items():
        value, _ = compute(variant, draft.parts)
        if value is not None and stated.printed.agrees(value):
            if words:
                draft.remark("note", f"{formula.score} is taken {words}, as the file states it")
            return variant
    return formula


def _completed(statements: list[Statement], listing: Listing) -> Iterator[Statement]:
    """Yield the statements, and the mean of each score that has none."""
    for name, index in listing.parts.items():
        own = [each for each in statements if each.part == name]
        averaged = {name_of(each.score) for each in own if not each.is_count}
        for score in listing.draft.parts[index].score_names:
            if score not in averaged:
                yield Statement(score, score, part=name)
        yield from own


def _wanted(statements: Iterable[Statement], draft: Draft) -> list[Statement]:
    """Keep the figures of the scores that the user named, or all if none is named."""
    every = list(statements)
    wanted = {name.casefold() for name in draft.options.score_columns}
    if unknown := wanted - {each.score.casefold() for each in every}:
        names = abbreviate_list(dict.fromkeys(repr(each.score) for each in every), 12)
        raise UnknownScoreError(
            f"{draft.place}: --score-column {min(unknown)!r} is no score of it. It has {names}"
        )
    draft.requests += sorted(wanted)
    return [each for each in every if not wanted or each.score.casefold() in wanted]
