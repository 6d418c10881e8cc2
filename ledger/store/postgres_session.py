"""One connection to a PostgreSQL server, with its errors put in our words.

Behind a pool such as PgBouncer, the server's connection goes to another program after each
transaction. There every statement runs in a transaction that carries our settings, and none is
prepared, so nothing is left behind.

A lost connection is made again only if its owner has set ``after_reconnect``, since the server that
answers next may be a standby that lacks the last commits. A transaction is never repeated here.
"""

import selectors
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, NoReturn, TypeVar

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

T = TypeVar("T")

RECONNECT_SECONDS = 30.0
POOL_WAIT_SECONDS = 15.0

_WHAT_IS_KEPT = (
    "All that was recorded before is kept, and the last step may be too. Once the server is back, "
    "run the same command again"
)
_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}
_SETTINGS = {
    # Tables are named in full, so no function or operator of a ledger's owner is ever found.
    "search_path": "pg_catalog",
    "row_security": "off",
    # A frozen writer loses the lock before those that wait for it give up.
    "idle_in_transaction_session_timeout": "60s",
    "lock_timeout": "90s",
    # A plan that was prepared while the ledger was small must still be good when it is large.
    "enable_seqscan": "off",
    "jit": "off",
}
_SESSION_SETTINGS = {
    "idle_session_timeout": "0",
    # The server frees the locks of a machine that has vanished in about a minute.
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "3",
}
# The size must be read afresh once the write lock is held.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_CONFIGURE = """
SELECT pg_catalog.set_config(name, wanted, false)
FROM ROWS FROM (pg_catalog.unnest(%s::text[]), pg_catalog.unnest(%s::text[])) AS s (name, wanted)
WHERE pg_catalog.current_setting(name, true) IS NOT NULL
"""
# Any other value waits for the local disk at least, and is the administrator's choice.
_DURABLE = """
SELECT set_config('synchronous_commit', 'on', {local})
WHERE current_setting('synchronous_commit') = 'off'
"""
# Not at login, since a pool would pass the name on to the next program that gives none.
_NAME_OURSELVES = """
SELECT set_config('application_name', 'evalledger', false)
WHERE current_setting('application_name') = ''
"""


class ConnectionLostError(StorageError):
    """The connection ended. A transaction that was being committed may or may not have been."""


class PostgresSession:
    """A connection that runs statements, and raises our own errors when they fail.

    In a statement, ``{schema}`` stands for the ledger's schema. One that is run outside a
    transaction must be safe to repeat.
    """

    def __init__(self, address: Address, *, read_only: bool) -> None:
        self.address = address
        self.after_reconnect: Callable[[], None] | None = None
        """Called on a new connection. It raises StorageError if the work cannot go on there."""
        self._read_only = read_only
        self._final_error: StorageError | None = None
        self._open()

    def query(self, sql: str, parameters: Sequence[object] | None = None) -> list[Any]:
        """Run one statement, and return its rows."""
        return self._reconnecting(partial(self._query_with_settings, sql, parameters))

    def value(self, sql: str, parameters: Sequence[object] | None = None) -> Any:
        """Run one statement, and return the first column of its first row, or None."""
        rows = self.query(sql, parameters)
        return rows[0][0] if rows else None

    def begin(self, sql: str = "") -> None:
        """Begin a transaction under our settings, and run ``sql`` in the same round trip."""
        self._reconnecting(lambda: self.script(f"{self._opening()}; {sql}"))

    def script(self, sql: str) -> None:
        """Run several statements in one round trip, just as they are."""
        try:
            self._cursor.execute(self._with_schema(sql), prepare=False)
        except psycopg.Error as error:
            self._fail(error)

    def roll_back(self) -> None:
        """End the open transaction, if there is one. This never fails."""
        if self.in_transaction:
            with suppress(StorageError):
                self.script("ROLLBACK")

    def is_dropped(self) -> bool:
        """Say whether the connection is known to have ended, without waiting for the server."""
        try:
            for _ in range(2):  # The server may give its reason before it hangs up.
                self.connection.pgconn.consume_input()
        except psycopg.Error:
            return True
        return False

    def reconnect(self) -> None:
        """Connect again, trying for ``RECONNECT_SECONDS``. After a failure, never try again.

        Raises:
            StorageError: The server stayed away, or ``after_reconnect`` refused it.
        """
        if self._final_error is not None:
            raise self._final_error
        check, self.after_reconnect = self.after_reconnect, None
        assert check is not None
        try:
            self._reopen(check)
        except BaseException as error:
            # Nothing may use a connection that was not checked.
            self.connection.close()
            if isinstance(error, StorageError):
                self._final_error = error
            raise
        finally:
            self.after_reconnect = check

    def require_a_free_connection(self) -> None:
        """Raise StorageError if a pool keeps this session waiting for a server connection."""
        if self.pooled and not self.in_transaction:
            self._reconnecting(self._server_process)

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
        self.after_reconnect = None
        self.connection.close()

    def _open(self) -> None:
        self.connection = _connect(self.address)
        self._cursor = self.connection.cursor(row_factory=tuple_row)
        try:
            # A pool makes up the process id that it gives at login.
            self.pooled = self._server_process() != self.connection.info.backend_pid
            if self.pooled:
                self.connection.prepare_threshold = None
                return
            settings = _SETTINGS | _SESSION_SETTINGS
            if self._read_only:
                settings["default_transaction_read_only"] = "on"
            self._query(_CONFIGURE, (list(settings), list(settings.values())))
            self.script(f"{_DURABLE.format(local='false')}; {_NAME_OURSELVES}")
        except BaseException:
            self.connection.close()
            raise

    def _server_process(self) -> int:
        """Ask for the id of the server's process. A full pool would keep us waiting for minutes."""
        raw, deadline = self.connection.pgconn, time.monotonic() + POOL_WAIT_SECONDS
        try:
            raw.send_query(b"SELECT pg_catalog.pg_backend_pid()")
            while raw.is_busy():
                if not _is_readable(raw.socket, deadline):
                    self.connection.close()
                    raise StorageError(
                        f"{self.address} gave no answer in {POOL_WAIT_SECONDS:.0f} seconds. If it "
                        "is a pool, its server is away or it has no connection free: each runner "
                        "keeps one, and needs another to write. Enlarge it, or connect directly"
                    )
                raw.consume_input()
            result, *_ = iter(raw.get_result, None)
            if result.status != psycopg.pq.ExecStatus.TUPLES_OK:
                raise errors.error_from_result(result)
        except psycopg.Error as error:
            self._fail(error)
        return int(result.get_value(0, 0) or 0)

    def _reopen(self, check: Callable[[], None]) -> None:
        self.connection.close()
        deadline, pause = time.monotonic() + RECONNECT_SECONDS, 0.05
        while True:
            try:
                self._open()
            except StorageError as error:
                failure = error
            else:
                try:
                    return check()
                except ConnectionLostError as error:
                    failure = error
            if time.monotonic() + pause > deadline:
                raise StorageError(
                    f"{self.address}: the connection was lost, and {RECONNECT_SECONDS:.0f} seconds "
                    f"did not bring it back ({str(failure).partition('. ')[0]}). {_WHAT_IS_KEPT}"
                )
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def _reconnecting(self, step: Callable[[], T]) -> T:
        was_in_transaction = self.in_transaction
        try:
            return step()
        except ConnectionLostError:
            if was_in_transaction or self.after_reconnect is None:
                raise
        self.reconnect()
        return step()

    def _opening(self) -> str:
        if not self.pooled:
            return _BEGIN
        statements = [f"{_BEGIN} READ ONLY" if self._read_only else _BEGIN]
        statements += [f"SET LOCAL {name} = '{value}'" for name, value in _SETTINGS.items()]
        return "; ".join([*statements, _DURABLE.format(local="true")])

    def _query_with_settings(self, sql: str, parameters: Sequence[object] | None) -> list[Any]:
        if not self.pooled or self.in_transaction:
            return self._query(sql, parameters)
        try:
            self.script(self._opening())
            rows = self._query(sql, parameters)
            self.script("COMMIT")
            return rows
        finally:
            self.roll_back()

    def _query(self, sql: str, parameters: Sequence[object] | None) -> list[Any]:
        try:
            cursor = self._cursor.execute(self._with_schema(sql), parameters, binary=True)
            return cursor.fetchall() if cursor.rownumber is not None else []
        except (psycopg.Error, UnicodeError) as error:
            self._fail(error)

    def _with_schema(self, sql: str) -> bytes:
        # `Address` admits no schema that quotes could not hold.
        return sql.replace("{schema}", f'"{self.address.schema}"').encode()

    def _fail(self, error: Exception) -> NoReturn:
        # The lines after the first may quote a row, and so users' text.
        place, cause = self.address, str(error).partition("\n")[0]
        if cause == CLOSED:
            raise closed_copy(place) from None
        if "statement pooling" in cause:
            raise InputError(
                f"{place} is a pool in statement mode, which allows no transaction; use its "
                "transaction or session mode, or connect directly"
            ) from None
        if self.connection.closed:
            raise ConnectionLostError(
                f"{place}: the connection was lost ({cause}). {_WHAT_IS_KEPT}"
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


def _is_readable(descriptor: int, deadline: float) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(deadline - time.monotonic()))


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
