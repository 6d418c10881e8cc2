"""What a site has pages for, and the path of each from the site's root."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import chain, islice

from ...ledger.audit.audited import Audited
from ..common.subjects import Subject
from ..ranking.benchmarks import benchmarks
from ..ranking.models import Benchmark
from ..report.build import Report, build_report
from ..report.listing import SubjectSummary, summaries
from ..report.withholding import quotable
from ..tasks.catalog import TaskCatalog
from ..tasks.runs import RunTasks
from .task_folder import TaskFolder

EVENTS_ON_A_PAGE = 100
MOST_EVENT_PAGES = 100
MOST_TASK_PAGES = 2000
"""For one subject. Where there are many, they share ``_TASK_PAGES_IN_ALL``."""
_FEWEST_TASK_PAGES = 50
_TASK_PAGES_IN_ALL = 10_000
_MOST_RUNS_SIDE_BY_SIDE = 6


@dataclass(frozen=True)
class SiteOptions:
    """What a site shows, beyond what its ledger decides."""

    with_text: bool = False
    """Whether pages hold users' erasable text."""
    version: str | None = None
    """Set by a server, which has every page and can search. It changes when the ledger does.

    Without it the site is one of files, and has only so many pages of tasks and events.
    """
    excerpt_file: str | None = None
    """The name of the excerpt that lies beside the pages, and that they were made from."""


class SiteContents:
    """Finds the subjects, benchmarks, tasks and events of an audit, each when first asked.

    It keeps what it found, and none of that is erasable text.
    """

    def __init__(self, audited: Audited, options: SiteOptions) -> None:
        self.audited, self.options = audited, options
        self.catalog, self.may_quote = TaskCatalog(audited), quotable(audited)
        self.subjects = {subject_folder(name): s for name, s in self.catalog.subjects.items()}
        """Each subject, by its folder."""
        self._folders: dict[str, TaskFolder | None] = {}
        self._reports: dict[str, Report] = {}
        self._indexes: dict[str, Sequence[int]] = {}

    @property
    def is_served(self) -> bool:
        """Whether a server makes each page when it is asked for."""
        return self.options.version is not None

    @cached_property
    def summaries(self) -> dict[str, SubjectSummary]:
        """Each subject in brief, by its id."""
        return {each.id: each for each in summaries(self.audited)}

    @cached_property
    def benchmarks(self) -> dict[str, Benchmark]:
        """Each benchmark, by its folder."""
        found = benchmarks(self.audited, list(self.summaries.values()))
        return {f"benchmarks/{each.id}": each for each in found}

    def benchmarks_of(self, subject_id: str) -> dict[str, Benchmark]:
        """Return the benchmarks in which a subject has a result, by their folders."""
        return {
            folder: benchmark
            for folder, benchmark in self.benchmarks.items()
            if any(row.source == subject_id for row in benchmark.ranking)
        }

    def report(self, subject: Subject) -> Report:
        """Return a subject's report."""
        if subject.id not in self._reports:
            self._reports[subject.id] = build_report(self.audited, subject.id)
        return self._reports[subject.id]

    def indexes_of(self, subject: Subject) -> Sequence[int]:
        """Return the indexes of a subject's events, in order."""
        if subject.id not in self._indexes:
            self._indexes[subject.id] = self.audited.indexes_in(*subject.streams)
        return self._indexes[subject.id]

    def task_folder(self, folder: str) -> TaskFolder | None:
        """Return the tasks in the folder of a subject or a benchmark, if it has any."""
        if folder in self._folders:
            return self._folders[folder]
        if subject := self.subjects.get(folder):
            tasks = self.catalog.tasks(subject.id)
        elif folder.startswith("benchmarks/") and folder in self.benchmarks:
            tasks = self._runs_side_by_side(self.benchmarks[folder])
        else:
            return None
        limit = None
        if not self.is_served:
            share = _TASK_PAGES_IN_ALL // len(self.subjects)
            limit = min(MOST_TASK_PAGES, max(_FEWEST_TASK_PAGES, share))
        self._folders[folder] = tasks and TaskFolder(folder, tasks, limit)
        return self._folders[folder]

    def _runs_side_by_side(self, benchmark: Benchmark) -> RunTasks | None:
        """Return the tasks of a benchmark's best runs. A campaign has its own side by side."""
        ranked = [row for row in benchmark.ranking if row.kind == "run" and row.rank]
        runs = {row.source: row.name for row in ranked}
        if len(runs) < max(2, len(ranked)):
            return None
        return RunTasks(list(runs.items())[:_MOST_RUNS_SIDE_BY_SIDE], self.audited)

    @cached_property
    def event_pages(self) -> Sequence[int]:
        """The numbers of the pages of events, in order."""
        audited = self.audited
        pages: Sequence[int] = range(-(-audited.count // EVENTS_ON_A_PAGE))
        if audited.excerpt is not None:
            pages = sorted({index // EVENTS_ON_A_PAGE for index in audited.indexes()})
        if self.is_served or len(pages) <= MOST_EVENT_PAGES:
            return pages
        # A task's page has the events of its cells, so the other events have the first claim.
        steps = (i // EVENTS_ON_A_PAGE for i, s in audited.placed() if not s.startswith("cell/"))
        return sorted(islice(dict.fromkeys(chain(steps, pages)), MOST_EVENT_PAGES))

    @property
    def leaves_out_events(self) -> bool:
        """Whether it may lack some pages of events."""
        return not self.is_served and len(self.event_pages) == MOST_EVENT_PAGES

    def event_path(self, index: int) -> str | None:
        """Return the path of the page that has an event, with its place there."""
        page = index // EVENTS_ON_A_PAGE
        if page not in self.event_pages:
            return None
        return f"events/{page}.html#event-{index}"


def subject_folder(subject_id: str) -> str:
    """Return a subject's folder, whose name is safe in a URL and on every file system."""
    if re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,80}-[0-9a-f]{12}", subject_id):
        return f"work/{subject_id}"
    plain = re.sub("[^a-z0-9]+", "-", subject_id.lower())[:60]
    return f"work/{plain}_{sha256(subject_id.encode()).hexdigest()[:12]}"
