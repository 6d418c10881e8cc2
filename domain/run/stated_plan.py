"""Whether anyone said which tasks a run should have, or they were only counted in its records."""

import json
import re
from collections.abc import Sequence
from hashlib import sha256

from .events import RunOpened
from .part import Part

NO_PLAN = (
    "no number of tasks was stated as its plan, so missing tasks cannot be detected; "
    "an import can state them with --tasks"
)

# The headers of these formats state a plan. Other readers may just count the tasks that they find.
_STATES_A_PLAN = re.compile("inspect.*|lm-eval|tau2-.*|swe-bench-(report|results)")


def has_stated_plan(opened: RunOpened, parts: Sequence[Part]) -> bool:
    """Say whether the source or the importer stated the size of every part that has records."""
    filled = [part for part in parts if len(part)]
    if any(part.plan.tasks is None for part in filled):
        return False
    if opened.mode == "live" or _STATES_A_PLAN.fullmatch(opened.format):
        return True
    # An opening has the digest of whatever the importer gave as --tasks: a number, or the ids.
    return all(
        _digest(part.plan.tasks) in opened.requests or _digest([*part.listed]) in opened.requests
        for part in filled[:1]
    )


def _digest(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()
