"""The rules of a run: its plan comes first, each trial has one record, and figures recompute."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, get_args

from ...ledger.findings import Finding, Rulebook, Scope, Weight
from ...ledger.format.attachments import is_erasable
from ...ledger.format.names import EventId, StreamName
from ...ledger.rules.aggregate import Aggregate, Context, Event
from .assessment import abbreviate_list
from .cautions import closing_cautions
from .contents import Contents, Facts
from .events import (
    RUN_ID,
    ResultsCarried,
    ResultsRecorded,
    RunClosed,
    RunExcluded,
    RunExtended,
    RunFact,
    RunListed,
    RunMeasured,
    RunOpened,
    RunPlanned,
    RunRetried,
    RunSkipped,
    RunTagged,
    RunTextAdded,
    RunTranscribed,
)
from .metrics import measure
from .part import Part
from .totals import RunTotals

PREFIX = "run/"

RULES = Rulebook("Runs")
ORDER = RULES.add(
    "run.order", "A run is opened once, then has its plan, its records, its figures and its close."
)
SUPERSEDES = RULES.add(
    "run.supersedes", "A run supersedes only one of its lineage, which it cites."
)
PLAN = RULES.add("run.plan", "A part lists each of its planned tasks once, or lists none.")
PLANNED = RULES.add("run.within_plan", "Each record is of a trial that the plan calls for.")
ONCE = RULES.add("run.once", "A trial has one record, and is not tried again after it.")
TRANSCRIPT = RULES.add("run.transcript", "A transcript is erasable, and belongs to a record.")
TAG = RULES.add("run.tag", "A tag belongs to a recorded task, and is given once.")
LEFT_OUT = RULES.add(
    "run.left_out", "A skipped trial never has a record, and an excluded one has no such score."
)
ADDED_TEXT = RULES.add(
    "run.added_text", "Text that is added to a run comes from the file with which it was closed."
)
FIGURE = RULES.add("run.figure", "A figure, its counts and its status follow from the records.")
COUNT = RULES.add("run.count", "A run closes with the number of its records and of its figures.")
GAP = RULES.add(
    "run.gap",
    "A live run holds every record of its harness's log, or an import of that log supersedes it.",
    Weight.INCONCLUSIVE,
    live_only=True,
    scope=Scope.AUDIT,
)
_SHOWN = Scope.AUDIT | Scope.VERIFY
FINISHED = RULES.add(
    "run.finished", "Each run was closed, or has been superseded.", Weight.WARNS, scope=_SHOWN
)
AGREES = RULES.add(
    "run.agrees", "What is stated of a run agrees with its records.", Weight.WARNS, scope=_SHOWN
)
PLAN_FIRST = RULES.add(
    "run.plan_first", "A run's plan was signed before it ran.", Weight.NOTES, live_only=True
)

_UNOPENED, _OPENED, _PLANNING, _RECORDING, _MEASURING, _CLOSED = range(6)
_STAGES: dict[str, int] = {
    RunOpened.TYPE: _OPENED,
    RunPlanned.TYPE: _PLANNING,
    RunListed.TYPE: _PLANNING,
    ResultsRecorded.TYPE: _RECORDING,
    ResultsCarried.TYPE: _RECORDING,
    RunExtended.TYPE: _RECORDING,
    RunSkipped.TYPE: _RECORDING,
    RunExcluded.TYPE: _RECORDING,
    RunRetried.TYPE: _RECORDING,
    RunTranscribed.TYPE: _RECORDING,
    RunTagged.TYPE: _RECORDING,
    RunMeasured.TYPE: _MEASURING,
    RunClosed.TYPE: _CLOSED,
    RunTextAdded.TYPE: _CLOSED,
}
_NO_FACTS = Facts()


class Run(NamedTuple):
    """The state of one run's stream."""

    stage: int = _UNOPENED
    opened: RunOpened | None = None
    opened_id: EventId | None = None
    opened_at: str | None = None
    """By the signer's clock."""
    closed: RunClosed | None = None
    facts: Facts = _NO_FACTS
    """Dropped at the close, so that an audit holds the records of open runs only."""
    mismatches: int = 0
    cautions: tuple[Finding, ...] = ()
    """What the records showed at the close, before they were dropped."""
    content: str | None = None
    """A digest of all that its tasks asked, if the records say."""
    totals: RunTotals | None = None
    """Set at the close."""
    has_added_text: bool = False


def evolve(run: Run, event: Event[RunFact]) -> Run:
    """Return the run's state after an event. A closed run's records no longer change."""
    fact = event.fact
    if isinstance(fact, RunTextAdded):
        return run._replace(has_added_text=True)
    if run.closed is not None:
        return run
    if run.stage < _STAGES[fact.TYPE]:
        run = run._replace(stage=_STAGES[fact.TYPE])
    if isinstance(fact, RunOpened):
        if run.opened:
            return run
        return run._replace(opened=fact, opened_id=event.id, opened_at=event.time)
    if isinstance(fact, RunClosed):
        contents = run.facts.contents
        cautions = tuple(closing_cautions(run.opened, fact, contents)) if run.opened else ()
        return run._replace(
            closed=fact,
            facts=_NO_FACTS,
            cautions=cautions,
            content=contents.digest(),
            totals=RunTotals.of(contents),
        )
    if isinstance(fact, RunMeasured):
        mismatches = sum(each.outcome.status == "mismatch" for each in fact.measures)
        run = run._replace(mismatches=run.mismatches + mismatches)
    return run._replace(facts=run.facts.then(fact))


def admit(event: Event[RunFact], run: Run, context: Context) -> Iterator[Finding]:
    """Yield a finding for each rule of a run that the event breaks."""
    fact, stage = event.fact, _STAGES[event.fact.TYPE]
    if isinstance(fact, RunTextAdded):
        if not (run.closed and run.closed.file and run.closed.file.content == fact.content):
            yield ADDED_TEXT.broken("the run was not closed with that file")
        yield from _admit_attachments(event, fact)
        return
    if run.closed is not None:
        yield ORDER.broken("the run is closed")
        return
    if isinstance(fact, RunOpened):
        if run.stage != _UNOPENED:
            yield ORDER.broken("the run has begun already")
        yield from _admit_supersession(event, fact, context)
        return
    if run.opened is None:
        yield ORDER.broken("the run was not opened")
    elif stage < run.stage:
        later = "figures" if run.stage == _MEASURING else "records"
        yield ORDER.broken(f"it comes after {later}")

    contents = run.facts.contents
    if run.stage <= _PLANNING < stage:
        yield from _admit_whole_plan(contents)
    if isinstance(fact, RunMeasured):
        yield from _admit_figures(fact, contents)
    elif isinstance(fact, RunClosed):
        counts = (sum(map(len, contents.parts)), len(contents.measures))
        if counts != (fact.records, fact.figures):
            yield COUNT.broken(
                f"it states {fact.records:,} records and {fact.figures:,} figures, "
                f"and the run has {counts[0]:,} and {counts[1]:,}"
            )
    elif not isinstance(fact, RunPlanned):
        if fact.part < len(contents.parts):
            yield from _admit_to_part(event, contents.parts[fact.part])
        else:
            yield PLANNED.broken(f"the plan has no part {fact.part}")


def _admit_supersession(
    event: Event[RunFact], opened: RunOpened, context: Context
) -> Iterator[Finding]:
    if opened.supersedes is None:
        return
    earlier = context.state(RUN, PREFIX + opened.supersedes)
    if earlier.opened is None or not event.cites("supersedes", earlier.opened_id):
        yield SUPERSEDES.broken(f"it does not cite the opening of {opened.supersedes}")
    elif earlier.opened.lineage != opened.lineage:
        yield SUPERSEDES.broken(f"{opened.supersedes} is of another lineage")


def _admit_whole_plan(contents: Contents) -> Iterator[Finding]:
    for index, part in enumerate(contents.parts):
        if part.listed and len(part.listed) != part.plan.tasks:
            yield PLAN.broken(f"part {index} lists {len(part.listed):,} of {part.plan.tasks} tasks")


def _admit_to_part(event: Event[RunFact], part: Part) -> Iterator[Finding]:
    fact = event.fact
    if isinstance(fact, RunExtended) and not part.listed:
        yield PLAN.broken("only a part that lists its tasks can be extended")
    elif isinstance(fact, RunListed | RunExtended):
        counts = Counter(fact.tasks)
        if twice := [task for task, count in counts.items() if count > 1 or task in part.listed]:
            yield PLAN.broken(f"listed twice: {abbreviate_list(twice)}")
    elif isinstance(fact, ResultsRecorded):
        yield from _admit_trials(fact.tasks, fact.trials, part)
    elif isinstance(fact, RunRetried):
        yield from _admit_trials([fact.task], [fact.trial], part)
    elif isinstance(fact, RunSkipped):
        tasks, trials = ([key[at] for key in fact.trials] for at in (0, 1))
        yield from _admit_trials(tasks, trials, part)
    elif isinstance(fact, RunExcluded):
        unscored = part.unscored(fact.score)
        if wrong := [task for task, trial in fact.trials if (task, trial) not in unscored]:
            yield LEFT_OUT.broken(f"scored, or without a record: {abbreviate_list(wrong)}")
    elif isinstance(fact, RunTagged):
        given = part.tags.get(fact.name, {})
        if wrong := [task for task in fact.tags if task in given or task not in part.tried]:
            yield TAG.broken(f"tagged already, or without a record: {abbreviate_list(wrong)}")
    elif isinstance(fact, RunTranscribed):
        if not all(map(part.holds, fact.tasks, fact.trials)):
            yield TRANSCRIPT.broken("it names a trial that has no record")
        yield from _admit_attachments(event, fact)


def _admit_attachments(event: Event[RunFact], fact: RunTranscribed) -> Iterator[Finding]:
    names = {str(position) for position in range(len(fact.tasks))}
    if len(fact.trials) != len(names):
        yield TRANSCRIPT.broken("it names a trial that has no record")
    if set(event.attachments) != names or not all(map(is_erasable, event.attachments.values())):
        yield TRANSCRIPT.broken("each record that it names needs one erasable attachment")


def _admit_trials(tasks: list[str], trials: list[str], part: Part) -> Iterator[Finding]:
    keys = Counter(zip(tasks, trials, strict=True))
    if again := [key[0] for key, count in keys.items() if count > 1 or part.holds(*key)]:
        yield ONCE.broken(
            f"that trial has a record already, for the tasks {abbreviate_list(again)}"
        )
        return
    if skipped := [key[0] for key in keys if key in part.skipped]:
        yield LEFT_OUT.broken(f"that trial was skipped, for the tasks {abbreviate_list(skipped)}")
    added, plan = Counter(tasks), part.plan
    if part.listed and (unlisted := [task for task in added if task not in part.listed]):
        yield PLANNED.broken(f"the plan does not list the tasks {abbreviate_list(unlisted)}")
    elif plan.tasks is not None:
        count = len(part.tried) + sum(task not in part.tried for task in added)
        if count > plan.tasks:
            yield PLANNED.broken(f"that makes {count:,} tasks, and {plan.tasks:,} were planned")
    if over := [task for task, n in added.items() if part.tries(task) + n > plan.trials]:
        yield PLANNED.broken(
            f"more than the {plan.trials} planned trials of {abbreviate_list(over)}"
        )


def _admit_figures(measured: RunMeasured, contents: Contents) -> Iterator[Finding]:
    for stored in measured.measures:
        figure = stored.figure
        if max(figure.formula.parts) >= len(contents.parts):
            yield FIGURE.broken(f"{figure.title} is of a part that was not planned")
            continue
        given, due = stored.outcome.plain(), measure(figure, contents.parts).plain()
        if wrong := [
            f"{key} is {due[key]}, not {given[key]}" for key in due if due[key] != given[key]
        ]:
            yield FIGURE.broken(f"{figure.title}: by the records, {'; '.join(wrong)}")


def review(stream: str, run: Run, context: Context) -> Iterator[Finding]:
    """Say, at the end of an audit, what is unfinished or unchecked in a run."""
    if run.opened is None:
        return
    if run.opened.mode == "imported":
        yield PLAN_FIRST.broken(
            "this run was imported after it ran, so the ledger cannot show that its plan came first"
        )
    found = list(unfinished(stream, run))
    if run.closed and run.closed.unrecorded:
        found.append(
            GAP.broken(
                f"{run.closed.unrecorded:,} records of the harness's log did not reach the ledger "
                "as they are there; add them with: evalledger import LOG"
            )
        )
    if found and not successor(stream, context):
        yield from found


def unfinished(stream: str, run: Run) -> Iterator[Finding]:
    """Warn of a run that has no close, or whose stated figures are not those of its records."""
    if run.closed is None:
        parts = run.facts.contents.parts
        yield FINISHED.broken(
            f"it is still going, or was killed, with {sum(map(len, parts)):,} of "
            f"{sum(part.planned or 0 for part in parts):,} planned records"
        )
    if run.mismatches:
        yield AGREES.broken(
            f"{run.mismatches:,} of its stated figures differ from those of its records; "
            f"see: evalledger report {StreamName(stream).without_kind}",
            run.mismatches,
        )


def successor(stream: str, context: Context) -> str | None:
    """Return the id of the run that supersedes this one."""
    run_id = StreamName(stream).without_kind
    for name, run in context.under(RUN, PREFIX).items():
        if run.closed and run.opened and run.opened.supersedes == run_id:
            return StreamName(name).without_kind
    return None


RUN = Aggregate("run", PREFIX + RUN_ID, get_args(RunFact), Run(), admit, evolve, RULES, review)
