"""The URL of a ledger in PostgreSQL, and how to name that ledger without its password.

    postgresql://[USER[:PASSWORD]@][HOST][:PORT][/DATABASE][?schema=NAME&…]

``schema`` is ours; every other parameter is libpq's. No message here quotes the URL, since a
password with an unescaped character in it spills into the parts that follow.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import NoReturn
from urllib.parse import quote, unquote

from ..errors import InputError

DEFAULT_SCHEMA = "evalledger"

_SCHEMES = ("postgresql://", "postgres://")
_HOST = r"(?:\[[^\]@/?]*\]|[^\[\]:,@/?]*)(?::[0-9]*)?"
_URL = re.compile(
    rf"(?P<scheme>[a-z]+://)(?:(?P<user>[^:@/?]*)(?::[^@/?]*)?@)?(?P<hosts>{_HOST}(?:,{_HOST})*)"
    r"(?P<database>/[^@/?]*)?(?:\?(?P<query>[^@]*))?"
)
_WITH_SECRET = re.compile(
    r"postgres[a-z0-9+]*:/(?=.*[:%]|.*password).*"
    r"|[a-z][a-z0-9+]{0,30}:?//[^/:]*:.*@.*"  # Another scheme, or a misspelt one.
    r"|^[^/:=\s]+:[^/\s]*@[^/:\s]*[/:].*"  # No scheme.
    r"|password\s*=.*",
    re.I | re.S,
)
# What a wrong separator, or encoding too much, leaves of a password in a part that is shown.
_SPILLED = re.compile("=|:.*@")
_SHOWN = ("host", "port", "dbname", "user", "service")


def is_url(location: str) -> bool:
    """Say whether a location is a PostgreSQL URL, and not a path."""
    return location.startswith(_SCHEMES)


def is_schema_name(name: str) -> bool:
    """Say whether a ledger's schema may have this name, which goes into statements as it is."""
    return re.fullmatch("(?!pg_)[a-z_][a-z0-9_]{0,62}", name) is not None


def may_hold_password(text: str) -> bool:
    """Say whether this looks like a database's address with a password, however misspelt."""
    return _WITH_SECRET.search(text) is not None


def without_urls(message: str, arguments: Iterable[str]) -> str:
    """Remove from an error message any password that the command's arguments hold."""
    for argument in arguments:
        if found := _WITH_SECRET.search(argument):
            url = found[0]
            safe = "(an address, not shown)"
            with suppress(InputError):
                if is_url(url):
                    safe = Address.parse(url).shown
            # A path folds "//" into one, a usage error folds white space, and some quote it.
            forms = (url, PurePosixPath(url).as_posix(), " ".join(url.split()), repr(url)[1:-1])
            # Either of the URL and its safe form may be the start of the other.
            longest = sorted((*forms, safe), key=len, reverse=True)
            message = re.sub("|".join(map(re.escape, longest)), lambda _, s=safe: s, message)
    return message


def malformed() -> NoReturn:
    """Raise the InputError for a URL that cannot be read, without quoting the URL."""
    raise InputError(
        "the PostgreSQL URL cannot be read, and is not shown in case it holds a password. Write "
        "it as postgresql://USER@HOST:PORT/DATABASE?schema=NAME, percent-encode any @ / ? % & or "
        "space inside a part, check that libpq knows each other parameter, and put the password "
        "in PGPASSWORD or ~/.pgpass"
    ) from None


@dataclass(frozen=True)
class Address:
    """A parsed PostgreSQL URL. ``shown`` has no password, so it is safe to print."""

    conninfo: str = field(repr=False)
    """The URL for libpq. It may hold a password, so never print it."""
    schema: str
    shown: str

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Read a URL, or raise InputError."""
        parts = _URL.fullmatch(url)
        if parts is None or not url.isprintable():
            malformed()
        pairs = [each.partition("=") for each in (parts["query"] or "").split("&") if each]
        schemas = [unquote(value) for name, _, value in pairs if name == "schema"]
        schema, *others = schemas or [DEFAULT_SCHEMA]
        if others or not is_schema_name(schema):
            raise InputError(
                "give the URL one schema, of up to 63 lower-case letters, digits and underscores, "
                "that starts with neither a digit nor pg_; for example ?schema=evals"
            )
        query = "&".join("".join(pair) for pair in pairs if pair[0] != "schema")
        before = url if parts["query"] is None else url[: parts.start("query") - 1]
        harmless = [pair for pair in pairs if pair[0] in _SHOWN]
        named = [*parts.group("user", "hosts", "database"), *(value for *_, value in harmless)]
        if ":" in unquote(parts["user"] or "") or any(
            _SPILLED.search(unquote(each or "")) for each in named
        ):
            malformed()
        user = f"{parts['user']}@" if parts["user"] else ""
        shown = f"{parts['scheme']}{user}{parts['hosts']}{parts['database'] or ''}"
        shown += "?" + "&".join([*map("".join, harmless), f"schema={schema}"])
        return cls(f"{before}?{query}" if query else before, schema, shown)

    def on_the_same_server(self, schema: str, database: str | None = None) -> "Address":
        """Return the address of another schema or database, reached in the same way."""
        conninfo = self.conninfo
        if database is not None:
            # libpq takes the last name that a URL gives.
            separator = "&" if "?" in conninfo else "?"
            conninfo += f"{separator}dbname={quote(database, safe='')}"
        shown = f"the schema {schema} on the server of {self.shown}"
        return replace(self, conninfo=conninfo, schema=schema, shown=shown)

    def __str__(self) -> str:
        return self.shown
