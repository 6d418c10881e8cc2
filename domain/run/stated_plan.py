"""Whether anyone said which tasks a run should have, or they were only counted in its records."""

import json
from collections.abc import Sequence
from hashlib import sha256

from .events import RunOpened
from .part import Part

NO_PLAN = (
    "nothing states how many tasks there should be, so missing tasks cannot be detected; "
    "an import can state them with --tasks"
)

# These files hold only records. Their readers count the tasks that they find as the plan.
_RECORDS_ONLY = frozenset(
    {"csv", "tsv", "json", "jsonl", "tau-bench", "swe-bench-map", "lm-eval-samples"}
)


def has_stated_plan(opened: RunOpened, parts: Sequence[Part]) -> bool:
    """Say whether the source or the importer stated the size of every part that has records."""
    filled = [part for part in parts if len(part)]
    if any(part.plan.tasks is None for part in filled):
        return False
    if opened.format not in _RECORDS_ONLY:
        return True
    # An opening has the digest of whatever the importer gave as --tasks: a number, or the ids.
    return all(
        _digest(part.plan.tasks) in opened.requests or _digest([*part.listed]) in opened.requests
        for part in filled[:1]
    )


def _digest(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()
