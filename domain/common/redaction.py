"""Keep credentials out of what is signed, since a signed event can never be edited.

Five shapes are known: a bearer token, an ``sk-`` key, a JSON web token, a secret in a URL's
query, and a secret after its name (``password: …``). A secret of another shape gets through.
Every pattern takes time in proportion to the text.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

MAX_MESSAGE = 2048
REDACTED = "<redacted>"

_RUN = "[A-Za-z0-9_-]"
_BEARER = re.compile(r"\bbearer\s++[A-Za-z0-9._~+/=-]{8,}", re.IGNORECASE)
_KEY = re.compile(rf"\bsk-{_RUN}{{8,}}")
# The tail is optional so that a first run which leads nowhere is consumed whole. Searching again
# from each "eyJ" inside it would fail in the same way, in quadratic time.
_WEB_TOKEN = re.compile(rf"\beyJ{_RUN}{{6,}}+(\.{_RUN}{{6,}}+\.{_RUN}{{6,}}\b)?")
_IN_QUERY = re.compile(
    r"([?&](?:api[_-]?key|access[_-]?token|token|password|client[_-]?secret)=)[^&#\s]+",
    re.IGNORECASE,
)
_NAMED = re.compile(
    r"(\b(?:api[_-]?key|x[_-]?api[_-]?key|authorization|access[_-]?token|refresh[_-]?token"
    r"|password|passwd|client[_-]?secret|secret[_-]?key)\b\s*+[:=]\s*+)"
    r"""['"]?(?:bearer\s++)?[^\s,;'"]{4,}""",
    re.IGNORECASE,
)
# A ledger's own address may be in the environment of the code whose error is recorded.
_DATABASE_PASSWORD = re.compile(r"(\bpostgres(?:ql)?://[^\s:@/]*+:)[^\s@/]++@")
_SECRET_KEYS = frozenset(
    {"api_key", "apikey", "authorization", "access_token", "refresh_token", "token"}
    | {"password", "passwd", "client_secret", "secret", "secret_key"}
)


def redact(text: str, limit: int = MAX_MESSAGE) -> str:
    """Make text fit for an event: escape what UTF-8 cannot hold, blank credentials, and cut it."""
    # Cutting first would leave the start of a key that is too short to be recognised.
    blanked = _blank(_DATABASE_PASSWORD.sub(rf"\1{REDACTED}@", text))
    return blanked.encode(errors="backslashreplace").decode()[:limit]


def screen(value: object) -> list[str]:
    """Return the paths in JSON data, such as ``$.headers.token``, that look like a credential."""
    return list(_suspects(value, "$"))


def scrub(value: object) -> object:
    """Return a copy of JSON data with all that :func:`screen` would find blanked out, uncut."""
    if isinstance(value, Mapping):
        return {
            _blank(str(key)): REDACTED if _names_a_secret(str(key)) else scrub(member)
            for key, member in cast("Mapping[object, object]", value).items()
        }
    if isinstance(value, list | tuple):
        return [scrub(member) for member in cast("Sequence[object]", value)]
    return _blank(value) if isinstance(value, str) else value


def _names_a_secret(key: str) -> bool:
    return key.casefold().replace("-", "_") in _SECRET_KEYS


def _blank(text: str) -> str:
    text = _KEY.sub(REDACTED, _BEARER.sub(REDACTED, text))
    text = _WEB_TOKEN.sub(lambda found: REDACTED if found[1] else found[0], text)
    for pattern in (_IN_QUERY, _NAMED):
        text = pattern.sub(lambda found: found[1] + REDACTED, text)
    return text


def _looks_secret(text: str) -> bool:
    # The cut in ``redact`` may fall inside its own marker, and that stump is no secret.
    head, mark, tail = text.rpartition("<")
    if mark and REDACTED.startswith(mark + tail):
        text = head + REDACTED
    return _blank(text) != text


def _suspects(value: object, path: str) -> Iterator[str]:
    if isinstance(value, str):
        if _looks_secret(value):
            yield path
    elif isinstance(value, Mapping):
        for key, member in cast("Mapping[object, object]", value).items():
            name = str(key)
            shown = _blank(name)
            if shown != name or _names_a_secret(name):
                yield f"{path}.{shown}"
            else:
                yield from _suspects(member, f"{path}.{name}")
    elif isinstance(value, list | tuple):
        for position, member in enumerate(cast("Sequence[object]", value)):
            yield from _suspects(member, f"{path}[{position}]")
