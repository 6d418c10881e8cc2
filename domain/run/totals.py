"""The little that is kept of a run's records, so that a list of runs need not read them again."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from heapq import nsmallest
from itertools import filterfalse
from zlib import crc32

from ...ledger.findings import Verdict, Weight, verdict_of
from ..common.task_ids import MERE_NUMBER
from .assessment import plain_findings
from .contents import Contents
from .metrics import means, measure_all
from .part import Part
from .values import Measure

_SAMPLED = 12


@dataclass(frozen=True)
class RunTotals:
    """A run's figures, and how many tasks they are over."""

    measures: Sequence[Measure]
    verdict: Verdict
    """The verdict on these results, which is not that on the ledger."""
    tasks: int
    """How many tasks were listed or tried. Those that several parts share count once."""
    task_ids: str
    """A digest of their ids."""
    warnings: Sequence[str]
    """The ids of the rules that warn of these records."""
    sampled_ids: Sequence[str]
    """A few of the ids that are more than a number. Runs of mostly the same tasks share some."""

    @classmethod
    def of(cls, contents: Contents) -> "RunTotals":
        """Sum up a run. One without figures, as an open one is, gets each score's mean."""
        parts = contents.parts
        measures = tuple(contents.measures or measure_all(means(parts), parts))
        ids = sorted(task_ids_of(parts))
        digest = sha256(json.dumps(ids).encode()).hexdigest()
        found = plain_findings(parts, measures)
        warnings = tuple(each.rule.id for each in found if each.rule.weight is Weight.WARNS)
        return cls(measures, verdict_of(found), len(ids), digest, warnings, sample_of(ids))


def sample_of(ids: Iterable[str]) -> Sequence[str]:
    """Take the ids with the least checksums, a choice that hardly depends on the other ids."""
    named = filterfalse(MERE_NUMBER.fullmatch, map(str.casefold, ids))
    return [each.decode() for each in nsmallest(_SAMPLED, map(str.encode, named), key=crc32)]


def task_ids_of(parts: Sequence[Part]) -> set[str]:
    """Return the id of each task that some part lists, or has a record of."""
    ids: set[str] = set()
    for part in parts:
        ids.update(part.listed, part.tried)
    return ids
