"""The columns of a table that group its tasks: tags, and the macro average over one of them."""

from collections.abc import Mapping, Sequence

from ....domain.run.values import Formula, Method
from ....ledger.errors import InputError
from ..scores import Draft
from ..scores.foreign import name_of
from .columns import ColumnRoles, position
from .rows import SAMPLE, Row

_MOST_GROUPS_SHOWN = 100
_MOST_GROUPINGS = 12


class TaskGroups:
    """Reads each row's tags, and its groups under the columns that could explain a claim."""

    def __init__(
        self, draft: Draft, header: Sequence[str], columns: ColumnRoles, sample: Sequence[Row]
    ) -> None:
        self._draft, self._header = draft, header
        options, place = draft.options, draft.place
        self._tags = [position(header, name, "--tag-column", place) for name in options.tag_columns]
        self.group: int | None = None
        if options.group_column is not None:
            self.group = position(header, options.group_column, "--group-column", place)
            self._tags.append(self.group)
        self._first_group: dict[str, str] = {}
        self._candidates: list[int] = []
        used = {columns.task, columns.trial, columns.system, *columns.scores}
        for at in (at for at in range(len(header)) if options.claims and at not in used):
            count = len({cells[at] for _, cells in sample})
            # In a long table that is sorted by group, the sample may show only the first.
            if (count > 1 or len(sample) == SAMPLE) and 3 * count <= 2 * len(sample):
                self._candidates.append(at)
        del self._candidates[_MOST_GROUPINGS:]

    @property
    def columns(self) -> list[int]:
        """The columns that are kept as tags."""
        return self._tags

    def task_of(self, task: str, cells: list[str], place: str) -> str:
        """Return a task's id, led by its group if another group has that id too."""
        if self.group is None:
            return task
        if not (group := cells[self.group].strip()):
            raise InputError(
                f"{place}: has no {self._header[self.group]!r}; give every row a group"
            )
        if self._draft.options.pairs_by_group:
            return f"{group}/{task}"
        return task if self._first_group.setdefault(task, group) == group else f"{group}/{task}"

    def tags_of(self, task: str, cells: list[str]) -> dict[str, str]:
        """Return a row's tags, and remember its other groups."""
        for at in self._candidates:
            self._draft.groupings.setdefault(self._header[at], {})[name_of(task)] = cells[
                at
            ].strip()
        return {self._header[at]: cells[at].strip() for at in self._tags if cells[at].strip()}

    def add_figures(self, part: int, labels: Mapping[str, str]) -> None:
        """Add the macro average as ``mean``, the plain one as ``micro_mean``, and each group's."""
        key = name_of(self._header[self.group or 0])
        plain = Formula(score="score", pools=[[part]])
        macro = plain.with_method(Method(kind="macro", key=key))
        self._draft.figure("mean", macro, labels)
        self._draft.figure("micro_mean", plain, labels)
        self._draft.remark("note", f"mean is the macro average over {key!r}")
        groups = sorted(set(self._draft.parts[part].tags.get(key, {}).values()))
        for group in groups if len(groups) <= _MOST_GROUPS_SHOWN else ():
            own = plain.with_method(Method(kind="group", key=key, group=group))
            self._draft.figure("group_mean", own, {**labels, "group": group})
