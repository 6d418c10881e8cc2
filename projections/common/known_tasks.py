"""All by which a campaign's or a run's tasks can be recognised in other work."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import cached_property

from ...domain.common.task_ids import MERE_NUMBER, are_mere_numbers


@dataclass(frozen=True)
class KnownTasks:
    """A subject's tasks: their ids, their content, and the names of what they belong to."""

    ids: Set[str]
    contents: Mapping[str, Set[str]]
    """By the program that computed them, as digests of two programs cannot be compared."""
    marks: Set[tuple[str, ...]]
    """Its study, arena or benchmark. A table of scores has none."""
    unchecked: str = ""
    """What cannot be told, for lack of content."""

    @cached_property
    def _folded_ids(self) -> set[str]:
        return {each.casefold() for each in self.ids}

    def shared_with(self, other: "KnownTasks") -> int | None:
        """Count the tasks that both have, or return None if the work is unrelated."""
        comparable = self.contents.keys() & other.contents.keys()
        if alike := sum(len(self.contents[each] & other.contents[each]) for each in comparable):
            return alike
        ids = self._folded_ids.intersection(map(str.casefold, other.ids))
        if not self.marks.isdisjoint(other.marks):
            return len(ids)
        if comparable or not ids:
            return None
        # Nothing but ids is left. They count unless they are mere numbers under different names.
        names, other_names = ({mark[1] for mark in each.marks} for each in (self, other))
        if not are_mere_numbers(ids):
            return len(ids)
        if names and other_names:
            return None if names.isdisjoint(other_names) else len(ids)
        # A table has no name to go by. Two counts that end at different numbers are two benchmarks,
        # while gaps suggest that rows were taken out of one.
        if len(self.ids) != len(other.ids) and _is_a_count(self.ids) and _is_a_count(other.ids):
            return None
        return len(ids)


def _is_a_count(ids: Set[str]) -> bool:
    """Say whether these ids count up from 0 or 1 without a gap."""
    matches = [MERE_NUMBER.fullmatch(each.casefold()) for each in ids]
    numbers = {int(each[1]) for each in matches if each}
    return len(numbers) == len(ids) and min(numbers) <= 1 and max(numbers) - min(numbers) < len(ids)
