"""What an output and a grade must meet. Starts and aborts are judged in ``cell_rules.py``."""

from collections.abc import Iterator

from ...ledger.findings import Finding, Rulebook
from ...ledger.format.attachments import is_erasable
from ...ledger.rules.aggregate import Event, Fact
from .cell_state import Cell, PendingOutput
from .systems_plan import SystemsPlan
from .trial_events import TRANSCRIPT, OutputGraded, OutputRecorded

RULES = Rulebook("Cells that compare systems")
OUTPUT_ONCE = RULES.add("trial.output_once", "A cell has one output, over all its attempts.")
GRADE_ONCE = RULES.add("trial.grade_once", "An output is graded once, and only after its record.")
TEXT = RULES.add("trial.text", "The output of an Evaluation class carries an erasable transcript.")
METRICS = RULES.add(
    "trial.metrics", "A cell has one value for each declared metric, in its range, and no other."
)


def repeated_step(fact: Fact, cell: Cell) -> Finding | None:
    """Return the finding for a second output or a second grade, if this is one."""
    has_result = cell.scores is not None
    if isinstance(fact, OutputRecorded) and (cell.output is not None or has_result):
        return OUTPUT_ONCE.broken("the cell already has its output")
    if isinstance(fact, OutputGraded) and has_result:
        return GRADE_ONCE.broken("the cell's output already has its grade")
    return None


def admit_work(event: Event[Fact], cell: Cell, plan: SystemsPlan) -> Iterator[Finding]:
    """Name the rules that an output or a grade breaks, in an attempt that is running."""
    fact = event.fact
    if isinstance(fact, OutputRecorded):
        yield from map(METRICS.broken, plan.value_problems(fact.metrics))
        if plan.evaluation.class_name and not is_erasable(event.attachments.get(TRANSCRIPT, "")):
            yield TEXT.broken("it carries no erasable transcript")
    elif isinstance(fact, OutputGraded):
        if cell.output is None:
            yield GRADE_ONCE.broken("the cell has no output to grade")
        else:
            yield from map(METRICS.broken, _grade_problems(fact, cell.output, plan))


def _grade_problems(fact: OutputGraded, output: PendingOutput, plan: SystemsPlan) -> Iterator[str]:
    yield from plan.value_problems(fact.scores)
    fixed = output.fixed
    for name in plan.metrics_by_name:
        if name in fixed and name in fact.scores:
            yield f"{name} was measured with the output, so the grade may not give it again"
        elif name not in output.metrics and name not in fact.scores:
            yield (
                f"the declared metric {name} has no value; return it from grade(), "
                "or from solve() in an Answer's metrics"
            )
