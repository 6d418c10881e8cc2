"""One connection to a PostgreSQL server, with its errors put in our words.

A lost connection is never made again behind the caller's back: the commit in flight may or may not
have happened, and the server that answers next may be a standby that lacks it.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from ..errors import InputError, StorageError
from .postgres_url import Address, malformed
from .rows import CLOSED
from .source import closed_copy

try:
    import psycopg
    from psycopg import errors
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.rows import DictRow, dict_row, tuple_row

    import_module("psycopg_pool")  # `eventsourcing` needs it, and psycopg alone does not bring it.
except ImportError:
    raise InputError(
        "a postgresql:// ledger needs psycopg and its pool: pip install 'evalledger[postgres]'"
    ) from None

_DEFAULTS = {
    "connect_timeout": "10",
    "fallback_application_name": "evalledger",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}
_SETTINGS = {
    # Tables are named in full, so no function or operator of a ledger's owner is ever found.
    "search_path": "pg_catalog",
    "row_security": "off",
    # The size must be read afresh once the write lock is held.
    "default_transaction_isolation": "read committed",
    # A frozen writer loses the lock before those that wait for it give up.
    "idle_in_transaction_session_timeout": "60s",
    "lock_timeout": "90s",
    "idle_session_timeout": "0",
    # The server frees the locks of a machine that has vanished in about a minute.
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "3",
    # A plan that was prepared while the ledger was small must still be good when it is large.
    "enable_seqscan": "off",
    "jit": "off",
}
_CONFIGURE = """
SELECT pg_catalog.set_config(name, wanted, false)
FROM ROWS FROM (pg_catalog.unnest(%s::text[]), pg_catalog.unnest(%s::text[])) AS s (name, wanted)
WHERE pg_catalog.current_setting(name, true) IS NOT NULL
"""
# Any other value waits for the local disk at least, and is the administrator's choice.
_DURABLE = """
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""


class PostgresSession:
    """A connection that runs statements, and raises our own errors when they fail.

    In a statement, ``{schema}`` stands for the ledger's schema.
    """

    def __init__(self, address: Address, *, read_only: bool) -> None:
        self.address = address
        self.connection = _connect(address)
        self._cursor = self.connection.cursor(row_factory=tuple_row)
        settings = dict(_SETTINGS)
        if read_only:
            settings["default_transaction_read_only"] = "on"
        try:
            self.query(_CONFIGURE, (list(settings), list(settings.values())))
            self.query(_DURABLE)
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, parameters: Sequence[object] | None = None) -> list[Any]:
        """Run one statement, and return its rows."""
        try:
            cursor = self._cursor.execute(self._with_schema(sql), parameters, binary=True)
            return cursor.fetchall() if cursor.rownumber is not None else []
        except (psycopg.Error, UnicodeError) as error:
            self._fail(error)

    def value(self, sql: str, parameters: Sequence[object] | None = None) -> Any:
        """Run one statement, and return the first column of its first row, or None."""
        rows = self.query(sql, parameters)
        return rows[0][0] if rows else None

    def script(self, sql: str) -> None:
        """Run several statements in one round trip."""
        try:
            self._cursor.execute(self._with_schema(sql), prepare=False)
        except psycopg.Error as error:
            self._fail(error)

    @property
    def in_transaction(self) -> bool:
        """Whether a transaction is open, even one that has failed."""
        status = self.connection.pgconn.transaction_status
        return status in (
            psycopg.pq.TransactionStatus.INTRANS,
            psycopg.pq.TransactionStatus.INERROR,
        )

    def close(self) -> None:
        """Close the connection. The server rolls back any open transaction."""
        self.connection.close()

    def _with_schema(self, sql: str) -> bytes:
        # `Address` admits no schema that quotes could not hold.
        return sql.replace("{schema}", f'"{self.address.schema}"').encode()

    def _fail(self, error: Exception) -> NoReturn:
        # The lines after the first may quote a row, and so users' text.
        place, cause = self.address, str(error).partition("\n")[0]
        if cause == CLOSED:
            raise closed_copy(place) from None
        if self.connection.closed:
            raise StorageError(
                f"{place}: the connection was lost ({cause}). All that was recorded before is "
                "kept, and the last step may be too. Once the server is back, run the same "
                "command again"
            ) from None
        if isinstance(error, errors.InsufficientPrivilege):
            raise StorageError(
                f"{place}: {cause}. Reading needs USAGE on the schema and SELECT on its tables, "
                "and writing needs INSERT too; ask its owner, or connect as another role"
            ) from None
        if isinstance(error, errors.ReadOnlySqlTransaction):
            raise StorageError(
                f"{place}: {cause}. This server is a standby, or the role is set to read only; "
                "name the primary, or connect as another role"
            ) from None
        if isinstance(error, psycopg.DataError | errors.ProgramLimitExceeded | UnicodeError):
            raise InputError(
                f"{place} cannot hold that ({cause}). In PostgreSQL a stream's name has no NUL "
                "and at most about 2,600 bytes; choose another, or keep this ledger in a file"
            ) from None
        raise StorageError(
            f"{place}: {cause}. All that was recorded before is kept. "
            "Check the server's log and its free space, then run the same command again"
        ) from None


def _connect(address: Address) -> psycopg.Connection[DictRow]:
    try:
        given = conninfo_to_dict(address.conninfo)
    except (psycopg.Error, UnicodeError):
        malformed()
    settings: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
    try:
        # The rows that `eventsourcing`'s readers expect.
        return psycopg.Connection[DictRow].connect(
            autocommit=True, row_factory=dict_row, **settings
        )
    except (psycopg.Error, UnicodeError) as error:
        cause = str(error).partition("\n")[0].removeprefix("connection failed: ")
        raise StorageError(
            f"cannot connect to {address}: {cause}. Check the URL, the password, and that the "
            "server is running"
        ) from None
