"""The list of a subject's tasks, and the page of one task."""

from collections.abc import Sequence
from urllib.parse import urlencode

from ..render.events import card_of
from ..tasks.model import TaskRow, TaskView
from .frame import PageFrame
from .task_folder import ROWS_ON_A_PAGE, TaskFilter, TaskFolder


def list_page_count(rows: Sequence[TaskRow]) -> int:
    """Return how many pages a list takes. An empty one has a page too."""
    return max(1, -(-len(rows) // ROWS_ON_A_PAGE))


def list_page(
    page: PageFrame, folder: TaskFolder, key: str, number: int, search: str = ""
) -> str | None:
    """Show one page of a filter's tasks, or of those among them whose name or tags match."""
    if (chosen := folder.filters.get(key)) is None:
        return None
    rows = listed = folder.listed(chosen)
    if words := search.casefold().split():
        rows = [row for row in rows if _matches(row, words)]
    if number >= list_page_count(rows):
        return None

    def address(other: int) -> str | None:
        if not 0 <= other < list_page_count(rows):
            return None
        query = f"?{urlencode({'q': search})}" if words else ""
        return page.to(folder.list_path(key, other) + query)

    groups: dict[str, list[TaskFilter]] = {}
    for each in folder.filters.values():
        groups.setdefault(each.group, []).append(each)
    start = number * ROWS_ON_A_PAGE
    values = {
        **page.heading(folder.path, "Tasks"),
        "folder": folder,
        "chosen": chosen,
        "groups": groups,
        "search": search,
        "rows": rows[start : start + ROWS_ON_A_PAGE],
        "start": start,
        "count": len(rows),
        "left_out": len(chosen.rows) - len(listed),
        "before": address(number - 1),
        "after": address(number + 1),
    }
    return page.filled("tasks", f"Tasks of {values['name']}", values)


def _matches(row: TaskRow, words: Sequence[str]) -> bool:
    text = " ".join((row.name, *row.tags.values())).casefold()
    return all(word in text for word in words)


def task_page(page: PageFrame, folder: TaskFolder, view: TaskView, number: int) -> str:
    """Show some rounds of one task side by side. ``number`` is the page's among the task's."""
    row, rows, audited = view.row, folder.tasks.rows, page.contents.audited

    def neighbour(step: int) -> str | None:
        if not 0 <= row.number + step < len(rows):
            return None
        return page.to(folder.row_path(rows[row.number + step]))

    values = {
        **page.heading(folder.path, "Tasks"),
        "view": view,
        "rounds": folder.tasks.round_count(row),
        "cards": {e.index: card_of(e, audited) for each in view.rounds for e in each.events},
        "previous_task": neighbour(-1),
        "next_task": neighbour(1),
        "next_harm": page.to(folder.next_harm_path(row)),
        "before": page.to(folder.page_path(row.number, number - 1)),
        "after": page.to(folder.page_path(row.number, number + 1)),
    }
    return page.filled("task", f"Task {row.name} of {values['name']}", values)
