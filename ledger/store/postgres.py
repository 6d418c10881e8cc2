"""Writing a ledger to one PostgreSQL schema, through ``eventsourcing``'s event store.

The tables are those of the SQLite file. Writers queue on an advisory lock, which unlike a table
lock needs no right beyond SELECT and INSERT.
"""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from .appending import EventRow, LeafStore, TreeRecorder
from .postgres_session import ConnectionLostError, PostgresSession

# isort: split
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore

from ..errors import InputError, StorageError
from ..format.attachments import Attachment
from ..format.leaf import Leaf
from ..format.seal import Seal
from .compression import FORMAT, AttachmentRow
from .postgres_reader import PostgresReader, is_in_use, schema_place
from .postgres_url import Address
from .rows import CLOSED
from .source import Conflict, ReadSet, SchemaPlace

_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'evld')}, hashtext('{{schema}}'))"
_REFUSE = "EXECUTE FUNCTION {schema}.refuse('a ledger is append-only')"
# The triggers stop accidents, not the owner. ANALYZE must not copy users' text into its samples.
_SCHEMA = f"""
CREATE TABLE {{schema}}.format AS SELECT {FORMAT} AS version;
CREATE TABLE {{schema}}.events (
    notification_id bigint PRIMARY KEY CHECK (notification_id > 0),
    originator_id text COLLATE "C" NOT NULL,
    originator_version bigint NOT NULL,
    topic text NOT NULL,
    event_id bytea NOT NULL UNIQUE,
    nodes bytea NOT NULL,
    state bytea NOT NULL,
    UNIQUE (originator_id, originator_version)
);
CREATE TABLE {{schema}}.attachments (name text COLLATE "C" PRIMARY KEY, content bytea NOT NULL);
ALTER TABLE {{schema}}.attachments ALTER content SET STATISTICS 0;
CREATE TABLE {{schema}}.seals (size bigint PRIMARY KEY, note bytea NOT NULL);
CREATE FUNCTION {{schema}}.refuse() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE EXCEPTION USING MESSAGE = TG_ARGV[0]; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {{schema}}.events {_REFUSE};
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {{schema}}.seals {_REFUSE};
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON {{schema}}.attachments {_REFUSE};
CREATE TRIGGER erasable_only BEFORE DELETE ON {{schema}}.attachments
FOR EACH ROW WHEN (OLD.name NOT LIKE 'hmac-sha256:%') {_REFUSE};
"""
_INSERT_EVENTS = """
INSERT INTO {schema}.events SELECT * FROM unnest(
    %b::int8[], %b::text[], %b::int8[], %b::text[], %b::bytea[], %b::bytea[], %b::bytea[])
"""
_INSERT_EVENT = "INSERT INTO {schema}.events VALUES (%s, %s, %s, %s, %s, %s, %s)"
_INSERT_ATTACHMENTS = """
INSERT INTO {schema}.attachments SELECT * FROM unnest(%b::text[], %b::bytea[])
ON CONFLICT DO NOTHING
"""
# One message to the server holds at most 1 GB.
_BYTES_AT_ONCE = 64 << 20
_OWNS = """
SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = '{schema}.events'::regclass
"""
_QUOTED = "SELECT quote_ident(current_user), quote_ident(%s)"
# Whoever could still see rows that transaction %s deleted, for whom VACUUM would keep them.
_OLDER = """
SELECT count(*) FROM (
    SELECT backend_xid FROM pg_stat_activity
    UNION ALL SELECT backend_xmin FROM pg_stat_activity
        WHERE datname = current_database() OR datname IS NULL
    UNION ALL SELECT xmin FROM pg_replication_slots
    UNION ALL SELECT transaction FROM pg_prepared_xacts
) AS horizons (oldest) WHERE age(oldest) >= age(%s::text::xid)
"""
ERASURE_WAIT_SECONDS = 10.0
_MOST_LOST_CONNECTIONS = 3


@contextmanager
def created(address: Address) -> Generator["PostgresStore"]:
    """Yield an empty ledger, which others see only once the block has ended well."""
    with closing(PostgresSession(address, read_only=False)) as session:
        session.begin(f"{_LOCK}; SET LOCAL idle_in_transaction_session_timeout = 0")
        if is_in_use(session):
            raise InputError(f"{address} exists already; use it, or name another schema")
        if (encoding := session.value("SHOW server_encoding")) != "UTF8":
            raise InputError(f"{address} is in {encoding}; name a database whose encoding is UTF8")
        # A role may own an empty schema, and yet not be allowed to make one.
        missing = session.value("SELECT to_regnamespace('{schema}') IS NULL")
        if missing:
            allowed = session.value("SELECT has_database_privilege(current_database(), 'CREATE')")
        else:
            allowed = session.value(
                "SELECT bool_and(has_schema_privilege(to_regnamespace('{schema}'), each)) "
                "FROM unnest(ARRAY['USAGE', 'CREATE']) AS each"
            )
        if not allowed:
            role, schema = session.query(_QUOTED, (address.schema,))[0]
            if missing:
                statement = f"CREATE SCHEMA {schema} AUTHORIZATION {role}"
            else:
                statement = f"GRANT USAGE, CREATE ON SCHEMA {schema} TO {role}"
            raise InputError(
                f"this role may not create {address}; have an administrator run: {statement}"
            )
        if missing:
            session.script("CREATE SCHEMA {schema}")
        session.script(_SCHEMA)
        yield PostgresStore(session, nested=True)
        session.script("COMMIT")


class PostgresStore(PostgresReader):
    """Implements ``Store`` and ``Served``. One thread at a time may use it."""

    def __init__(self, session: PostgresSession, *, nested: bool = False) -> None:
        """Use ``session``. With ``nested``, the caller holds the lock and commits."""
        super().__init__(session)
        self._nested = nested
        if nested:  # All that was written would be gone with the connection.
            session.after_reconnect = None
        self.before_append: list[Callable[[], None]] = []
        """Each is called before every append, and may raise StorageError to prevent it."""
        self.events = LeafStore(_PostgresRecorder(self, session))

    def append(
        self, leaves: Sequence[Leaf], attachments: Sequence[Attachment], read_set: ReadSet
    ) -> int:
        for _ in range(_MOST_LOST_CONNECTIONS):
            try:
                return self._append_once(leaves, attachments, read_set)
            except ConnectionLostError:
                if self._nested:
                    raise
            # Once we have the lock, the lost transaction has ended one way or the other.
            with self.transaction():
                first = self.index_of(leaves[0].id)
                self.size()  # This notes the newest event as seen.
            if first is not None:
                return first
        return self._append_once(leaves, attachments, read_set)

    def _append_once(
        self, leaves: Sequence[Leaf], attachments: Sequence[Attachment], read_set: ReadSet
    ) -> int:
        for check in tuple(self.before_append):
            check()
        first = self.events.append(leaves, self._content.rows_of(attachments), read_set)
        self._newest_seen = (first + len(leaves), leaves[-1].hash)
        return first

    def require_a_free_connection(self) -> None:
        """Raise StorageError if a pool has no connection left with which to write."""
        self._session.require_a_free_connection()

    def add_seal(self, seal: Seal) -> None:
        self._session.query(
            "INSERT INTO {schema}.seals VALUES (%s, %s) ON CONFLICT DO NOTHING",
            (seal.size, bytes(seal)),
        )

    def erase(self, names: Sequence[str]) -> None:
        session = self._session
        self._require_owner("removing text")
        with self.transaction():
            session.query("DELETE FROM {schema}.attachments WHERE name = ANY(%s)", (list(names),))
            deleter = session.value("SELECT pg_current_xact_id()::xid::text")
        deadline = time.monotonic() + ERASURE_WAIT_SECONDS
        while session.value(_OLDER, (deleter,)):
            if time.monotonic() > deadline:
                raise StorageError(
                    f"{session.address}: an older transaction or a replication slot keeps the "
                    "erased text in the server's files. Let that end"
                )
            time.sleep(0.05)
        # A deleted row stays in its page. This writes the table afresh, and drops the old file.
        session.script("VACUUM FULL {schema}.attachments")

    def close_to_events(self, size: int) -> None:
        self._require_owner("moving the ledger")
        with self.transaction():
            if self.size() != size or not self.takes_events():
                raise Conflict
            self._session.script(
                f"CREATE TRIGGER {CLOSED} BEFORE INSERT ON {{schema}}.events "
                f"EXECUTE FUNCTION {{schema}}.refuse('{CLOSED}')"
            )

    @property
    def place(self) -> SchemaPlace:
        return schema_place(self._session)

    @property
    def address(self) -> Address:
        """Where its server is."""
        return self._session.address

    @contextmanager
    def transaction(self) -> Generator[None]:
        """Hold the write lock. All is committed durably at the end, or nothing is."""
        session = self._session
        if self._nested:
            yield
            return
        try:
            session.begin(_LOCK)
            yield
            session.script("COMMIT")
        finally:
            session.roll_back()

    def insert(self, rows: Sequence[EventRow], attachments: Sequence[AttachmentRow]) -> None:
        if len(rows) == 1:
            self._session.query(_INSERT_EVENT, rows[0])
        else:
            self._session.query(_INSERT_EVENTS, [list(each) for each in zip(*rows, strict=True)])
        for part in _attachment_batches(attachments):
            columns = ([each.name for each in part], [each.content for each in part])
            self._session.query(_INSERT_ATTACHMENTS, columns)

    def _require_owner(self, what: str) -> None:
        if not self._session.value(_OWNS):
            raise StorageError(
                f"{self._session.address}: {what} needs the role that owns its tables; use it"
            )


def _attachment_batches(attachments: Sequence[AttachmentRow]) -> Generator[list[AttachmentRow]]:
    part: list[AttachmentRow] = []
    size = 0
    for each in attachments:
        part.append(each)
        if (size := size + len(each.content)) > _BYTES_AT_ONCE:
            yield part
            part, size = [], 0
    if part:
        yield part


class _Datastore(PostgresDatastore):
    """Lends our connection to the library. Its own pool, which knows no URL, is never opened."""

    def __init__(self, session: PostgresSession) -> None:
        super().__init__(
            "", "", "", "", "", schema=session.address.schema, originator_id_type="text"
        )
        self._session = session

    def register_type_adapters(self) -> None:
        """Only the stock append needs them."""

    @contextmanager
    def get_connection(self) -> Generator[Any]:
        yield self._session.connection


class _PostgresRecorder(TreeRecorder, PostgresApplicationRecorder):
    def __init__(self, store: PostgresStore, session: PostgresSession) -> None:
        TreeRecorder.__init__(self, store)
        PostgresApplicationRecorder.__init__(self, _Datastore(session), events_table_name="events")
