"""A report as one HTML file that needs no network. Its one script only closes panels."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...ledger.audit.audited import Audited
from ..report.build import Report
from ..report.overview import LedgerReport
from ..report.withholding import quotable
from ..tasks.catalog import TaskCatalog
from ..tasks.model import TaskPlace, TaskView, ViewRequest
from .verified import report_values

MOST_EVENTS = 2500
MOST_TASKS = 1500
MOST_TEXT = 4_000_000
"""About how many characters of users' text a file holds, if it is asked to hold any."""
_TASKS_AT_ONCE = 25


@dataclass(frozen=True)
class TaskPanel:
    """The part of a page that shows one round of a task."""

    name: str
    subject_id: str
    view: TaskView


def render_html(report: Report, audited: Audited, *, with_text: bool = False) -> str:
    """Write the page. ``audited`` must still be open: the page quotes its events.

    It holds users' erasable text only ``with_text``.
    """
    # Only a page needs these, and the other commands should not wait for them.
    from markupsafe import Markup

    from .events import read_cards
    from .panels import Panels
    from .templates import fill, policy_hash, source

    parts: Mapping[str, object] = report.parts if isinstance(report, LedgerReport) else {}
    catalog, may_quote = TaskCatalog(audited), quotable(audited)
    within = _WithinFile(catalog, {name: f"subject-{n}" for n, name in enumerate(parts)}, with_text)
    panels, figures = Panels(audited, catalog, within, may_quote), report.figures
    style, script = source("render/report.css"), source("render/panels.js")
    values = {
        **panels.helpers([*figures.blocks, *figures.completeness]),
        **report_values(report, audited),
        "parts": parts,
        "within": within,
        "gather_events": lambda: read_cards(audited, within.events, may_quote),
        "style": Markup(style),
        "script": Markup(script),
        "policy": Markup(
            f"default-src 'none'; style-src {policy_hash(style)}; "
            f"script-src {policy_hash(script)}; base-uri 'none'; form-action 'none'"
        ),
    }
    return fill("render/report", values)


class _WithinFile:
    """The ``Destinations`` of a single file: panels, for as many things as it has room for."""

    def __init__(self, catalog: TaskCatalog, subjects: Mapping[str, str], with_text: bool) -> None:
        self._catalog, self.subjects = catalog, subjects
        self._text_left = MOST_TEXT if with_text else 0
        self.events: set[int] = set()
        self._tasks: dict[tuple[str, TaskPlace], str] = {}

    def event(self, index: int) -> str | None:
        if index not in self.events and len(self.events) >= MOST_EVENTS:
            return None
        self.events.add(index)
        return f"#event-{index}"

    def task(self, subject_id: str, place: TaskPlace) -> str | None:
        if (subject_id, place) not in self._tasks and len(self._tasks) >= MOST_TASKS:
            return None
        return "#" + self._tasks.setdefault((subject_id, place), f"task-{len(self._tasks)}")

    def task_list(self, subject_id: str) -> str | None:
        return None

    def subject(self, subject_id: str) -> str | None:
        name = self.subjects.get(subject_id)
        return name and f"#{name}"

    def task_panels(self) -> Iterator[TaskPanel]:
        """Yield a panel for each task that was linked to. Harms have the first claim on text."""
        wanted: defaultdict[str, list[tuple[str, TaskPlace]]] = defaultdict(list)
        for (subject_id, place), name in self._tasks.items():
            wanted[subject_id].append((name, place))
        for subject_id, places in wanted.items():
            yield from self._panels_of(subject_id, places)

    def _panels_of(
        self, subject_id: str, places: list[tuple[str, TaskPlace]]
    ) -> Iterator[TaskPanel]:
        tasks = self._catalog.tasks(subject_id)
        assert tasks is not None
        places = sorted(places, key=lambda each: not tasks.rows[each[1].task].harmed)
        while places:
            with_text = self._text_left > 0
            size = _TASKS_AT_ONCE if with_text else len(places)
            batch, places = places[:size], places[size:]
            requests = [ViewRequest(tasks.rows[place.task], [place.round]) for _, place in batch]
            views = tasks.views(requests, with_text=with_text)
            for (name, _), view in zip(batch, views, strict=True):
                if with_text:
                    self._text_left -= len(json.dumps(view.as_json()))
                yield TaskPanel(name, subject_id, view)
