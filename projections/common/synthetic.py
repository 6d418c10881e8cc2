"""Whether some work's tasks are made up. Only its own record can say so: nothing is inferred."""

import re
from collections.abc import Mapping

_SAYS_SO = re.compile(
    r"\bsynthetic (tasks|questions|problems|data)\b"
    r"|\b(tasks|questions|problems|data)( and (the )?\w+)? (are|is) (all )?synthetic\b",
    re.IGNORECASE,
)
_QUALIFIED = re.compile(r"\b(no|not|non|none|never|without|real|than)\b|n['’]t\b", re.IGNORECASE)

EXAMPLE_CODE = frozenset(
    {
        # SettingsSearch.evaluate, in tools/example/search.py.
        "9a5e9df2b05ce47ed638f3fb0b6fbad4a4fbfd78a572e53d1cb271574f31cc20",
        # The evaluator in tools/exploration/example.py.
        "sha256:a81ab81ee61a8dcd1fe4b2ddbf883b61d7a4d23dc34f93d109a5bbbbeb7e7903",
    }
)
"""The digests under which the bundled examples' code is recorded. It makes its own tasks."""


def described_as_synthetic(description: object) -> bool:
    """Say whether a sentence of a plan's description plainly calls its tasks synthetic."""
    if not isinstance(description, str):
        return False
    parts = re.split(r"[.;\n]", description)
    return any(_SAYS_SO.search(each) and not _QUALIFIED.search(each) for each in parts)


def set_as_synthetic(settings: Mapping[str, object]) -> bool:
    """Say whether a run's settings or a workload's parameters have ``synthetic`` set to true."""
    return str(settings.get("synthetic")).lower() == "true"
