"""Recognise credentials in text, and blank them.

The known shapes are a bearer token, an ``sk-`` key, a JSON web token, a secret in a URL's query,
a secret after its name (``password: …``) and the password in a PostgreSQL address. A secret of
another shape gets through. Every pattern takes time in proportion to the text.
"""

import re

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


def blank_all(text: str) -> str:
    """Return ``text`` with ``<redacted>`` in place of each credential of a known shape."""
    text = _DATABASE_PASSWORD.sub(rf"\1{REDACTED}@", text)
    if looks_secret(text):
        return blank(text)
    return text


def blank(text: str) -> str:
    """Blank the shapes that agentinputlab knows, which are all but the database's password."""
    text = _KEY.sub(REDACTED, _BEARER.sub(REDACTED, text))
    text = _WEB_TOKEN.sub(_blank_whole_web_token, text)
    for pattern in (_IN_QUERY, _NAMED):
        text = pattern.sub(lambda found: found[1] + REDACTED, text)
    return text


def _blank_whole_web_token(found: re.Match[str]) -> str:
    if found[1]:
        return REDACTED
    return found[0]


def looks_secret(text: str) -> bool:
    """Say whether ``text`` holds something that :func:`blank` should replace."""
    # A text that was blanked and then cut may end in the start of the marker, which is no secret.
    head, mark, tail = text.rpartition("<")
    if mark and REDACTED.startswith(mark + tail):
        text = head + REDACTED
    return blank(text) != text


def names_a_secret(key: str) -> bool:
    """Say whether a key, such as ``API-Key``, is one under which a credential is usually kept."""
    return key.casefold().replace("-", "_") in _SECRET_KEYS


def escape_surrogates(text: str) -> str:
    """Write what UTF-8 cannot hold as backslash escapes."""
    return text.encode(errors="backslashreplace").decode()
