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

SIZE_IN_FILE = "stated size"
"""What a reader adds to an opening's requests when this one file states its own size."""

# The headers of these formats state a plan. Other readers may just count the tasks that they find.
_STATES_A_PLAN = re.compile("inspect.*|lm-eval|tau2-.*|swe-bench-(report|results)")


def has_stated_plan(opened: RunOpened, parts: Sequence[Part]) -> bool:
    """Say whether the source or the importer stated the size of every part that has records."""
    return _is_stated(opened.mode == "live", opened.format, opened.requests, parts)


def would_state_a_plan(format: str, requests: Sequence[object], parts: Sequence[Part]) -> bool:
    """Say the same of a file that is not yet imported, given what its opening would digest."""
    return _is_stated(False, format, [_digest(each) for each in requests], parts)


def _is_stated(is_live: bool, format: str, requests: Sequence[str], parts: Sequence[Part]) -> bool:
    filled = [part for part in parts if len(part)]
    if any(part.plan.tasks is None for part in filled):
        return False
    if is_live or _STATES_A_PLAN.fullmatch(format) or _digest(SIZE_IN_FILE) in requests:
        return True
    # An opening has the digest of whatever the importer gave as --tasks: a number, or the ids.
    return all(
        _digest(part.plan.tasks) in requests or _digest([*part.listed]) in requests
        for part in filled[:1]
    )


def _digest(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()
