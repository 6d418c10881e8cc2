"""Find and blank credentials in what the writer does not screen.

The writer screens the free text of every fact. These functions are for the rest: attachments,
plans, and messages that are shown to the user or must be cut before they are put in a fact.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from ...ledger.format.credentials import (
    MAX_MESSAGE,
    REDACTED,
    blank,
    blank_all,
    escape_surrogates,
    looks_secret,
    names_a_secret,
)


def redact(text: str, limit: int = MAX_MESSAGE) -> str:
    """Blank the credentials in ``text``, escape what UTF-8 cannot hold, and cut it to ``limit``."""
    # Cutting first would leave the start of a key that is too short to be recognised.
    return escape_surrogates(blank_all(text))[:limit]


def screen(value: object) -> list[str]:
    """Return the paths in JSON data, such as ``$.headers.token``, that look like a credential."""
    return list(_suspects(value, "$"))


def scrub(value: object) -> object:
    """Return a copy of JSON data with all that :func:`screen` would find blanked out, uncut."""
    if isinstance(value, Mapping):
        members: dict[str, object] = {}
        for key, member in cast("Mapping[object, object]", value).items():
            if names_a_secret(str(key)):
                members[blank(str(key))] = REDACTED
            else:
                members[blank(str(key))] = scrub(member)
        return members
    if isinstance(value, list | tuple):
        return [scrub(member) for member in cast("Sequence[object]", value)]
    if isinstance(value, str):
        return blank(value)
    return value


def _suspects(value: object, path: str) -> Iterator[str]:
    if isinstance(value, str):
        if looks_secret(value):
            yield path
    elif isinstance(value, Mapping):
        for key, member in cast("Mapping[object, object]", value).items():
            name = str(key)
            shown = blank(name)
            if shown != name or names_a_secret(name):
                yield f"{path}.{shown}"
            else:
                yield from _suspects(member, f"{path}.{name}")
    elif isinstance(value, list | tuple):
        for position, member in enumerate(cast("Sequence[object]", value)):
            yield from _suspects(member, f"{path}[{position}]")
