"""A run as a reader puts it together."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ....domain.common.redaction import redact
from ....domain.run.assessment import abbreviate_list
from ....domain.run.part import Part
from ....domain.run.values import (
    PASS_MARK,
    Ending,
    Figure,
    Formula,
    PartPlan,
    Remark,
    Stated,
    Topic,
)
from ....ledger.errors import InputError
from ..interface import Options
from ..limits import MAX_PARTS
from ..source import Source
from .foreign import name_of, written

_MAX_REMARKS = 12


class Draft:
    """A run that is being read. Declare a part, add its records, and name its figures."""

    def __init__(self, format: str, place: object, options: Options) -> None:
        self.format = format
        self.place = str(place)
        self.options = options
        self.system = ""
        self.settings: dict[str, str] = {}
        self.conditions: dict[str, str] = {}
        """The settings that two runs must share to be compared, such as the grader."""
        self.identity: str | None = None
        """What stays the same when this run's file is edited; by default, its path."""
        self.ending: Ending = "finished"
        self.parts: list[Part] = []
        self.figures: list[Figure] = []
        self.remarks: list[Remark] = []
        self.companions: list[Source] = []
        self.lines: list[str] = []
        self.fields: dict[str, object] = {}
        self.transcripts: dict[int, list[tuple[int, object]]] = {}
        """By part, each row's transcript, if the user asked to keep them."""
        self.usage: dict[tuple[str, str], dict[str, float]] = {}
        """By task and trial, the tokens and cost that a harness gives. An import ignores them."""
        self.requests: list[str] = []
        """Whatever else sets this reading apart from an earlier import of the same file."""
        self.score_columns: dict[int, str] = {}
        """By part, the column of a table that its scores come from."""
        self.unconfirmed: set[str] = set()
        """The columns that were taken for scores, though neither name nor user says so."""
        self.retried: list[tuple[int, str, str]] = []
        """The part, task and trial of each failed attempt that the harness made again."""
        self.contradicted: list[str] = []
        """The task of each repeated row that was left out, although it has another score."""
        self.groupings: dict[str, dict[str, str]] = {}
        """By column, each task's group. They may explain a claim, and are not recorded."""
        self.completed_at: dict[tuple[str, str], str] = {}
        """By task and trial, when the harness says that it ended. This is not recorded."""
        asked = options.tasks
        self._asked = None if asked is None or isinstance(asked, int) else dict.fromkeys(asked)
        self._outside: dict[str, None] = {}

    def part(self, name: str = "", *, ids: Iterable[object] = (), **plan: Any) -> int:
        """Declare tasks that one system was to try, by the fields of a plan; return its number."""
        if len(self.parts) >= MAX_PARTS:
            raise InputError(f"{self.place}: over {MAX_PARTS:,} systems and columns; split it")
        part = Part()
        part.listed = dict.fromkeys(map(name_of, ids))
        self.parts.append(part)
        if part.listed:
            plan["tasks"] = len(part.listed)
        self.replan(len(self.parts) - 1, name=name_of(name), **plan)
        return len(self.parts) - 1

    def replan(self, part: int, **changes: Any) -> None:
        """Change fields of a part's plan."""
        plan = self.parts[part].plan.plain() | changes
        self.parts[part].plan = PartPlan.parse(plan, f"{self.place}: the plan")

    def add(
        self,
        part: int,
        task: object,
        trial: object,
        scores: Mapping[str, float | None],
        *,
        error: bool = False,
        content: str | None = None,
        grader: str | None = None,
        transcript: object = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Add one trial of one task.

        Raises:
            RepeatedError: The part holds that trial already.
        """
        task, trial, rows = name_of(task), name_of(trial), self.parts[part]
        if self._asked is not None and task not in self._asked:
            self._outside[task] = None
            return
        if rows.holds(task, trial):
            key = f"task {task[:80]!r}" + (f", trial {trial[:80]}," if trial else "")
            key += f" of {rows.plan.name}" if rows.plan.name else ""
            raise RepeatedError(self.place, key)
        if transcript is not None and self.options.keep_text:
            self.transcripts.setdefault(part, []).append((len(rows), transcript))
        if (mark := self.options.pass_mark) is not None:
            scores = {name: _passes(score, mark) for name, score in scores.items()}
        for name, tag in tags.items() if tags else ():
            rows.tags.setdefault(name_of(name), {}).setdefault(task, name_of(tag))
        rows.add(task, trial, scores, error=error, content=content, grader=grader)

    def figure(
        self,
        name: str,
        formula: Formula,
        labels: Mapping[str, str] | None = None,
        stated: Stated | None = None,
        unknown: str | None = None,
    ) -> None:
        """Name a figure to recompute. ``unknown`` says why it cannot be, if so."""
        self.figures.append(
            Figure(
                name=name_of(name),
                labels={key: name_of(label) for key, label in (labels or {}).items()},
                formula=formula,
                stated=stated,
                unknown=unknown and name_of(unknown[:300]),
            )
        )

    def written(self, name: str, value: object, records: int | None = None) -> Stated | None:
        """Return a figure that the file states, and warn if what it states is no number."""
        stated = written(value, records)
        if stated is None:
            shown = "null" if value is None else str(value)[:40]
            self.remark("header", f"the file gives {shown} for {name}, which cannot be checked")
        return stated

    def remark(self, topic: Topic, message: str) -> None:
        """Note something about the source. Only the first few remarks are kept."""
        message = redact(message, 600)
        remark = Remark(topic=topic, message=message)
        if remark not in self.remarks:
            self.remarks.append(remark)
        if len(self.remarks) > _MAX_REMARKS:
            # Many remarks of one kind must not crowd out the only one of another.
            [(commonest, _)] = Counter(each.topic for each in self.remarks).most_common(1)
            self.remarks.remove([each for each in self.remarks if each.topic == commonest][-1])

    def check_version(self, harness: str, version: object, known: int) -> None:
        """Warn if the file says that its format is newer than the last one that we know."""
        if isinstance(version, int | float) and version > known:
            self.remark(
                "header",
                f"the file has version {version} of {harness}'s format, and was read as version "
                f"{known}, the newest that is known; upgrade evalledger",
            )

    def complete_plans(self) -> None:
        """Make each plan cover its records, and the tasks that the user named."""
        if self._outside:
            if not any(self.parts):
                raise InputError(
                    f"{self.place}: none of its tasks ({abbreviate_list(self._outside)}) "
                    "is in the list given by --tasks; name the list of this benchmark"
                )
            self.remark(
                "outside",
                f"{len(self._outside):,} tasks are not in the list given by --tasks, and were "
                f"left out with any figure stated of them: {abbreviate_list(self._outside)}",
            )
            self.figures = [each.model_copy(update={"stated": None}) for each in self.figures]
        if (mark := self.options.pass_mark) is not None:
            self.settings[PASS_MARK] = self.conditions[PASS_MARK] = f"{mark:g}"
            self.remark(
                "note",
                f"a score counts as 1 from {mark:g} on, and as 0 below it. "
                "What the file states of its own scores is not checked",
            )
            self.figures = [each.model_copy(update={"stated": None}) for each in self.figures]
        for index in range(len(self.parts)):
            self._cover_records(index)
            self._cover_asked(index)

    def _cover_records(self, index: int) -> None:
        part = self.parts[index]
        name = f"{part.plan.name}: " if part.plan.name else ""
        if unlisted := [task for task in part.tried if part.listed and task not in part.listed]:
            self.remark(
                "header", f"{name}the header does not list the tasks {abbreviate_list(unlisted)}"
            )
            part.listed.update(dict.fromkeys(unlisted))
            self.replan(index, tasks=len(part.listed))
        if part.plan.tasks is not None and part.plan.tasks < len(part.tried):
            self.remark(
                "header",
                f"{name}the header declares {part.plan.tasks:,} tasks; "
                f"the records are of {len(part.tried):,}",
            )
            self.replan(index, tasks=len(part.tried))
        if (trials := part.most_tries) > part.plan.trials:
            self.remark(
                "header", f"{name}the header declares {part.plan.trials} trials; {trials} are here"
            )
            self.replan(index, trials=trials)

    def _cover_asked(self, index: int) -> None:
        part, asked = self.parts[index], self.options.tasks
        if self._asked is not None:
            part.listed = dict(self._asked)
            self.replan(index, tasks=len(self._asked))
        elif isinstance(asked, int) and asked != part.plan.tasks:
            if asked < len(part.tried):
                raise InputError(
                    f"{self.place}: holds {len(part.tried):,} tasks, more than --tasks {asked}. "
                    "Give the right number, or a file that lists the tasks to keep"
                )
            if asked < (part.plan.tasks or 0):
                self.remark(
                    "header", f"the file declares {part.plan.tasks:,} tasks, and --tasks {asked:,}"
                )
            part.listed = {}
            self.replan(index, tasks=asked)


def _passes(score: float | None, mark: float) -> float | None:
    if score is None or math.isnan(score):
        return None
    return float(score >= mark)


class RepeatedError(InputError):
    """One trial of one task has two records. Neither can be preferred."""

    def __init__(self, place: str, key: str, advice: str = "remove one of them") -> None:
        super().__init__(f"{place}: {key} is repeated; {advice}")
        self.key = key
