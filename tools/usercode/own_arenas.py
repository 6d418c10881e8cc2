"""The sources of evalledger's own example arenas, when a campaign file names one by its module.

A plan covers an arena's code, and not the library that runs it. Release 0.1.0 could not tell the
two apart for its own examples, so their plans also list the library modules that they import.
Those entries keep the digests of that release, or each upgrade would change such a campaign's id.
The examples' own files are digested like any others.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

PACKAGE = Path(__file__).parents[2]
EXAMPLES = PACKAGE / "tools" / "example"

_FOR_EVERY_EXAMPLE = {
    "evalledger/tools/__init__.py": (
        "6c59815eab558e4c039d7022b565a56f2188513772885f5a05dac9545d45ab32"
    ),
    "evalledger/tools/arena.py": "d39fe8a09f2b6ce78a890454c13b286a4d44060c24c98a072fb5be2f45e2a70f",
}
_RELEASED_ENTRIES = {
    "evalledger/tools/example/helpdesk.py": _FOR_EVERY_EXAMPLE,
    "evalledger/tools/example/lookup.py": {
        **_FOR_EVERY_EXAMPLE,
        "evalledger/ledger/__init__.py": (
            "5817955c4116f648d87f8fdde3c5668f76df460073a3d2926262a1114bf1601a"
        ),
        "evalledger/ledger/errors.py": (
            "b27278d531d40ce9efd92574e8c1310722fd8978081e812910159677c6017be0"
        ),
        "evalledger/ledger/rules.py": (
            "1f4aa201b7f949357abc0b1bb4ee555e7eed59d281a6ae7a19f11c2feb9ea15b"
        ),
    },
}


def example_files(files: Collection[Path]) -> dict[str, Path]:
    """Return the examples among some files, by the names that they have in the wheel."""
    return {
        f"evalledger/{path.relative_to(PACKAGE).as_posix()}": path
        for path in files
        if path.is_relative_to(EXAMPLES)
    }


def released_entries(files: Mapping[str, Path]) -> dict[str, str]:
    """Return the library's entries for a plan with these sources; none for a user's arena."""
    entries: dict[str, str] = {}
    for name, path in files.items():
        if path.is_relative_to(EXAMPLES):
            entries |= _RELEASED_ENTRIES.get(name, {})
    return entries
