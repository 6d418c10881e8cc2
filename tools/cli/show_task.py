"""``evalledger show ID --task TASK``."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

from ...ledger.errors import EvidenceError, InputError
from ...projections.common.document import Fields, Heading, Table, Text, printable
from ...projections.report.kinds import find_subject
from ...projections.tasks.catalog import KINDS_WITH_TASKS, find_task, tasks_of
from ...projections.tasks.model import TaskColumn, TaskRound, TextSection, ViewRequest
from ...projections.tasks.readable import passages_of, plain_lines
from ...projections.tasks.wording import amounts, outcome_sentence, remarks
from .names import typed_id
from .output import finish, show
from .reading import audited_ledger, caution

_NARROWEST_COLUMN = 36


def show_task(
    typed: str, task: str, trust: Sequence[str] | None, ledger: str | None, *, as_json: bool
) -> NoReturn:
    """Print a task's input, and the output and scores of each system or arm."""
    with audited_ledger(ledger, trust, rehash=False) as audited:
        _, subject = find_subject(audited, typed_id(audited, typed))
        if subject.kind not in KINDS_WITH_TASKS:
            raise InputError(
                f"only campaigns and runs have tasks to show, and {subject.id} is neither; "
                f"see: evalledger report {subject.id}"
            )
        tasks = tasks_of(subject, audited)
        if tasks is None:
            error = EvidenceError if audited.verdict() == "failed" else InputError
            message = f"{subject.id} did not pass the audit, so its tasks are not shown"
            raise error(message, [each for each in audited.findings if each.fails])
        row = find_task(tasks, task, subject.id)
        [view] = tasks.views([ViewRequest(row, range(tasks.round_count(row)))], with_text=True)
        verdict = caution(audited)
    if not as_json:
        show([Heading(f"Task {row.name} of {subject.id}"), *_lines(view.asked)])
        if row.tags:
            show(["Tags:", Fields(list(row.tags.items()))])
        for each in view.rounds:
            _show_round(each)
    data = {"id": subject.id, "verdict": verdict, "metric": tasks.metric, **view.as_json()}
    finish(data, [], as_json=as_json, verdict=verdict)


def _show_round(shown: TaskRound) -> None:
    rows = [
        [each.system, amounts(each.scores), remarks(each), str(each.event or "")]
        for each in shown.columns
    ]
    show(["", *filter(None, (shown.label, outcome_sentence(shown)))])
    show([Table(("System", "Scores", "Remarks", "Event"), rows)])
    for failure in shown.failures:
        sentence = Text(f"Event {failure.event}: {failure.sentence}", "inconclusive")
        show([sentence, *_lines(failure.detail)])
    columns = [each for each in shown.columns if each.text]
    if sys.stdout.isatty():
        _show_side_by_side(columns)
        return
    # A pipe gets whole lines, one system after the other.
    for column in columns:
        show(["", _title(column), *(f"  {line}" for line in _lines([*column.asked, *column.text]))])


def _show_side_by_side(columns: Sequence[TaskColumn]) -> None:
    from rich import box, table, text
    from rich.console import Console

    console = Console(file=sys.stdout)
    across = max(1, console.width // _NARROWEST_COLUMN)
    for start in range(0, len(columns), across):
        beside = columns[start : start + across]
        heads = (table.Column(text.Text(_title(c)), ratio=1, overflow="fold") for c in beside)
        grid = table.Table(*heads, box=box.SQUARE, expand=True)
        texts = ("\n".join(_lines([*each.asked, *each.text], "  ")) for each in beside)
        grid.add_row(*map(text.Text, texts))
        console.print(grid)


def _title(column: TaskColumn) -> str:
    said = remarks(column)
    return printable(f"{column.system} ({said})" if said else column.system)


def _lines(sections: Iterable[TextSection], margin: str = "  | ") -> Iterator[str]:
    """Yield sections as lines. Users' lines stand behind a margin, so none can pose as ours."""
    for section in sections:
        if section.lacking:
            yield f"{section.title}: {section.lacking}"
            continue
        yield f"{section.title}:"
        for passage in passages_of(section.value):
            lines, label = plain_lines(passage.text), printable(passage.label)
            if label and len(lines) == 1:
                lines = [f"{label}: {lines[0]}"]
            elif label:
                lines = [f"{label}:", *(f"  {line}" for line in lines)]
            yield from (margin + line for line in lines)
