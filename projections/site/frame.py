"""What every page of a site has: its links, its tabs, and what was verified."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..render.panels import Panels
from ..render.templates import fill
from ..render.verified import verified_sentence
from ..report.assurance import verdict_line
from ..tasks.model import TaskPlace
from .contents import SiteContents, subject_folder

POLICY = "default-src 'none'; style-src 'self'; script-src 'self'; base-uri 'none'"
"""No inline script or style runs, and nothing comes from anywhere else."""
SERVED_POLICY = f"{POLICY}; connect-src 'self'; form-action 'self'"
FILES_POLICY = f"{POLICY}; form-action 'none'"


class PageTab(NamedTuple):
    """One of the pages of a subject or a benchmark."""

    label: str
    path: str


class PageFrame:
    """One page that is being written. It is also the ``Destinations`` of the page's links."""

    def __init__(self, contents: SiteContents, path: str) -> None:
        self.contents, self.path = contents, path
        self.panels = Panels(contents.audited, contents.catalog, self, contents.may_quote)

    def to(self, path: str | None) -> str | None:
        """Return the address, from this page, of a path from the site's root."""
        return path and "../" * self.path.count("/") + path

    def event(self, index: int) -> str | None:
        """Return the address of an event."""
        return self.to(self.contents.event_path(index))

    def task(self, subject_id: str, place: TaskPlace) -> str | None:
        """Return the address of one round of a task."""
        folder = self.contents.task_folder(subject_folder(subject_id))
        return self.to(folder and folder.round_path(place))

    def task_list(self, subject_id: str) -> str | None:
        """Return the address of the list of all a subject's tasks."""
        folder = self.contents.task_folder(subject_folder(subject_id))
        return self.to(folder and folder.list_path())

    def subject(self, subject_id: str) -> str | None:
        """Return the address of a subject's report. Any other text has none."""
        if subject_id not in self.contents.catalog.subjects:
            return None
        return self.to(f"{subject_folder(subject_id)}/index.html")

    def filled(self, template: str, title: str, values: Mapping[str, object]) -> str:
        """Return the finished page. ``values`` are what its own template needs."""
        contents, audited = self.contents, self.contents.audited
        shared = {
            "page": self,
            "title": title,
            "options": contents.options,
            "policy": SERVED_POLICY if contents.is_served else FILES_POLICY,
            "audited": audited,
            "origin": audited.context.origin or "unknown",
            "verdict": verdict_line(audited.verdict(), audited.findings),
            "verified": verified_sentence(audited),
        }
        return fill(f"site/{template}", {**self.panels.helpers(), **shared, **values})

    def heading(self, folder: str, tab: str) -> dict[str, object]:
        """Return what the top of a page says of the subject or benchmark in a folder."""
        contents = self.contents
        tabs: list[PageTab] = []
        if tasks := contents.task_folder(folder):
            tabs.append(PageTab("Tasks", tasks.list_path()))
        if (subject := contents.subjects.get(folder)) is None:
            benchmark = contents.benchmarks[folder]
            tabs.insert(0, PageTab("Leaderboard", f"{folder}/index.html"))
            sources = dict.fromkeys(row.source for row in benchmark.ranking)
            cautioned = [name for name in sources if contents.summaries[name].cautions]
            return _heading("benchmark", benchmark.name, tabs, tab, cautioned)
        tabs.insert(0, PageTab("Report", f"{folder}/index.html"))
        tabs.append(PageTab("Lineage", f"{folder}/lineage.html"))
        ranked = contents.benchmarks_of(subject.id)
        for path, benchmark in ranked.items():
            label = "Leaderboard" if len(ranked) == 1 else f"Leaderboard: {benchmark.name}"
            tabs.append(PageTab(label, f"{path}/index.html"))
        cautioned = [subject.id] if contents.summaries[subject.id].cautions else []
        return _heading(f"{subject.kind} · {subject.status}", subject.id, tabs[:5], tab, cautioned)


def _heading(
    kind: str, name: str, tabs: Sequence[PageTab], tab: str, cautioned: Sequence[str]
) -> dict[str, object]:
    return {"kind": kind, "name": name, "tabs": tabs, "tab": tab, "cautioned": cautioned}
