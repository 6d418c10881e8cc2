"""From an audit and a page's path to that page. Nothing here does any I/O of its own."""

import re
from collections.abc import Iterator

from ...domain.run.aggregate import PREFIX, RUN
from ...ledger.audit.audited import Audited
from ..common.subjects import Subject
from ..render.events import read_cards
from ..render.templates import source
from ..run.outline import totals_of
from . import benchmark_pages, event_pages, task_pages, work_pages
from .contents import SiteContents, SiteOptions
from .frame import PageFrame
from .task_folder import TaskFolder

_ASSETS = {
    "site.css": ("render/report.css", "site/site.css"),
    "site.js": ("render/panels.js", "site/site.js"),
}
_TOP_PAGES = {
    "index.html": work_pages.home_page,
    "audit.html": work_pages.audit_page,
    "benchmarks/index.html": benchmark_pages.benchmarks_page,
}
_NUMBER = "(0|[1-9][0-9]{0,11})"
_EVENTS = re.compile(rf"events/{_NUMBER}\.html")
_LIST = re.compile(rf"lists/([a-z0-9]+)-{_NUMBER}\.html")
_TASK = re.compile(rf"tasks/{_NUMBER}(?:-{_NUMBER})?\.html")
_SLOW_ABOVE = 1500
"""A subject with more events than this may take too long to report on while a reader waits."""
_RECORDS_LIKE_AN_EVENT = 10
_TASKS_AT_ONCE = 250


class Site:
    """The pages of one audit. Like the audit, it may be used by one thread at a time.

    A page that cannot hold erasable text is kept once it is made. A task's page never is.
    """

    def __init__(self, audited: Audited, options: SiteOptions) -> None:
        self._contents = SiteContents(audited, options)
        self._kept: dict[str, str] = {}

    @property
    def audited(self) -> Audited:
        """The audit that the pages are of."""
        return self._contents.audited

    def page(self, path: str, search: str = "") -> str | None:
        """Return the page, style sheet or script at a path, or None if there is none.

        ``search`` narrows a list of tasks.
        """
        if path in self._kept:
            return self._kept[path]
        if (text := self._lasting_page(path)) is not None:
            self._kept[path] = text
            return text
        frame, contents = PageFrame(self._contents, path), self._contents
        if (found := _EVENTS.fullmatch(path)) and int(found[1]) in contents.event_pages:
            indexes = event_pages.indexes_on(contents, int(found[1]))
            cards = read_cards(contents.audited, indexes, contents.may_quote)
            return event_pages.events_page(frame, int(found[1]), list(cards.values()))
        name, rest = _split(path)
        if (folder := contents.task_folder(name)) is None:
            return None
        if found := _LIST.fullmatch(rest):
            return task_pages.list_page(frame, folder, found[1], int(found[2]), search)
        if found := _TASK.fullmatch(rest):
            return dict(self._task_pages(folder, [(int(found[1]), int(found[2] or 0))])).get(path)
        return None

    def missing_page(self, path: str) -> str:
        """Return the page that says that there is none at a path."""
        return PageFrame(self._contents, path).filled("missing", "No such page", {})

    def prepare(self) -> None:
        """Work out beforehand whatever would keep a reader waiting."""
        contents = self._contents
        for path in _TOP_PAGES:
            self.page(path)
        large = [name for name, each in contents.subjects.items() if self._is_large(each)]
        large += (
            name
            for name, each in contents.benchmarks.items()
            if each.tasks * max(row.trials for row in each.ranking) > _SLOW_ABOVE
        )
        # The first report of all waits for imports and templates, however small it is.
        for name in large or list(contents.subjects)[-1:]:
            self._prepare_folder(name)

    def _is_large(self, subject: Subject) -> bool:
        size = len(self._contents.indexes_of(subject))
        summary = self._contents.summaries[subject.id]
        if subject.kind == "run" and summary.scores:
            measures = totals_of(self.audited.context.state(RUN, PREFIX + subject.id)).measures
            records = max(each.outcome.present for each in measures) * len(summary.scores)
            size += records // _RECORDS_LIKE_AN_EVENT
        return max(size, summary.tasks or 0) > _SLOW_ABOVE

    def _prepare_folder(self, name: str) -> None:
        self.page(f"{name}/index.html")
        self.page(f"{name}/lineage.html")
        if folder := self._contents.task_folder(name):
            self.page(folder.list_path())
            self.page(folder.page_path(0, 0) or "")

    def files(self) -> Iterator[tuple[str, str]]:
        """Yield the path and the text of every file of a site that is not served."""
        contents = self._contents
        names = [*contents.subjects, *contents.benchmarks]
        own = (f"{name}/{page}" for name in names for page in ("index.html", "lineage.html"))
        for path in (*_ASSETS, *_TOP_PAGES, *own):
            if (text := self._lasting_page(path)) is not None:
                yield path, text
        for folder in filter(None, map(contents.task_folder, names)):
            yield from self._list_pages(folder)
            # An archive is read from its start each time, so many pages share one reading.
            kept = sorted(folder.kept or ())
            for start in range(0, len(kept), _TASKS_AT_ONCE):
                yield from self._task_pages(folder, kept[start : start + _TASKS_AT_ONCE])
        on_page = {n: event_pages.indexes_on(contents, n) for n in contents.event_pages}
        wanted = (index for indexes in on_page.values() for index in indexes)
        cards = read_cards(contents.audited, wanted, contents.may_quote)
        for number, indexes in on_page.items():
            frame = PageFrame(contents, f"events/{number}.html")
            yield frame.path, event_pages.events_page(frame, number, [cards[i] for i in indexes])

    def _lasting_page(self, path: str) -> str | None:
        """Make a page if it is one of those of which there are few."""
        contents, frame = self._contents, PageFrame(self._contents, path)
        name, rest = _split(path)
        if path in _ASSETS:
            return "".join(map(source, _ASSETS[path]))
        if path in _TOP_PAGES:
            return _TOP_PAGES[path](frame)
        if name in contents.subjects and rest == "index.html":
            return work_pages.report_page(frame, name)
        if name in contents.subjects and rest == "lineage.html":
            return event_pages.lineage_page(frame, name)
        if rest == "index.html" and name in contents.benchmarks:
            return benchmark_pages.benchmark_page(frame, name)
        return None

    def _list_pages(self, folder: TaskFolder) -> Iterator[tuple[str, str]]:
        for key, chosen in folder.filters.items():
            for number in range(task_pages.list_page_count(folder.listed(chosen))):
                frame = PageFrame(self._contents, folder.list_path(key, number))
                if text := task_pages.list_page(frame, folder, key, number):
                    yield frame.path, text

    def _task_pages(
        self, folder: TaskFolder, wanted: list[tuple[int, int]]
    ) -> Iterator[tuple[str, str]]:
        """Yield those of some task pages that exist, each given by its task and its number."""
        requests = {each: request for each in wanted if (request := folder.request(*each))}
        with_text = self._contents.options.with_text
        views = folder.tasks.views(list(requests.values()), with_text=with_text)
        for (task, number), view in zip(requests, views, strict=True):
            frame = PageFrame(self._contents, folder.page_path(task, number) or "")
            yield frame.path, task_pages.task_page(frame, folder, view, number)


def _split(path: str) -> tuple[str, str]:
    """Split a path into the folder of a subject or a benchmark, and the rest."""
    segments = path.split("/")
    return "/".join(segments[:2]), "/".join(segments[2:])
