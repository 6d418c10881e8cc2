"""A table as a run: each system, and each column of scores, is a part."""

from dataclasses import replace
from itertools import chain, islice

from ..interface import Options
from ..limits import require_table
from ..scores import Draft, run_format
from ..source import Source
from .beside import add_stated
from .cells import ScoreReader, decimal_mark
from .columns import choose
from .description import describe, warnings_about
from .figures import add_figures, remark_on_totals
from .footer import Footer, is_label
from .groups import TaskGroups
from .opening import is_table, open_table, with_matches, with_row_numbers
from .reading import TableReading
from .rows import SAMPLE, Row


def _read(source: Source, options: Options) -> Draft:
    table = open_table(source, options)
    require_table(str(source), table.size, len(table.header))
    draft = Draft(table.format, source, options)
    if options.match:
        table = with_matches(table, options.match, str(source))
        options = replace(options, score_columns=[*options.score_columns, table.header[-1]])
    sample = list(islice(table.rows, SAMPLE))
    table = replace(table, rows=chain(sample, table.rows))
    cells = ScoreReader(decimal_mark([cell for _, row in sample for cell in row], table.delimiter))
    # The last row may be a total, which is no evidence of what a column holds.
    evidence = sample[:-1] if sample[1:] and _may_be_a_total(sample[-1]) else sample
    columns = choose(table.header, evidence, cells, options, str(source))
    require_table(str(source), table.size, 0, len(columns.scores))
    groups = TaskGroups(draft, table.header, columns, sample)
    task = columns.task
    if task is None:
        task = len(table.header)
        table = with_row_numbers(table, columns.scores, sample)
        table.notes.append("no column names a task, so each row counts as one")
    reading = TableReading(draft, table, columns, task, cells, groups)
    footer = Footer(task, columns.system)
    reading.add_all(reading.chosen(footer.body(table.rows)))
    if footer.held and not reading.parts and not options.where:
        raise reading.no_task(footer.held[0][0])
    reading.plan()
    for warning in (*warnings_about(reading, footer), *table.warnings):
        draft.remark("doubt", warning)
    add_figures(reading, footer)
    remark_on_totals(reading, footer)
    if len(draft.parts) == 1 and not options.where and columns.tries is None:
        add_stated(draft, table.beside, table.header[columns.scores[0]])
    describe(reading, sample)
    return draft


def _may_be_a_total(row: Row) -> bool:
    return not row[1][0].strip() or any(is_label(cell.strip()) for cell in row[1])


FORMAT = run_format(is_table, _read)
