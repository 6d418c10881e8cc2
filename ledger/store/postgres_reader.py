"""Reading a ledger from its PostgreSQL schema. This changes nothing, and runs nothing in it."""

from collections.abc import Iterator, Sequence

from ..errors import InputError, StorageError
from ..format.attachments import MAX_STORED
from ..format.leaf import MAX_LEAF
from .compression import ContentColumn
from .postgres_session import PostgresSession
from .rows import CLOSED, PAGE, node_in, paged
from .source import SMALL_ATTACHMENT, SchemaPlace, StoredLeaf

_COLUMNS = {
    "format": {"version": "int4"},
    "events": {
        "notification_id": "int8",
        "originator_id": "text",
        "originator_version": "int8",
        "topic": "text",
        "event_id": "bytea",
        "nodes": "bytea",
        "state": "bytea",
    },
    "attachments": {"name": "text", "content": "bytea"},
    "seals": {"size": "int8", "note": "bytea"},
}
# A view, a policy, a child table or a type of its own would run the owner's code as the reader.
_PLAIN_COLUMNS = """
SELECT relname::text, attname::text, typname::text
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
WHERE relnamespace = to_regnamespace('{schema}') AND relkind = 'r' AND NOT relrowsecurity
    AND NOT relhassubclass AND typnamespace = 'pg_catalog'::regnamespace
    AND coalesce(attgenerated, '') = ''
"""
_LEAF = f"coalesce(substr(state, 1, {MAX_LEAF + 1}), '')"
# A frame of bytes that do not compress is a little longer than they are.
_LONGEST_VALUE = MAX_STORED + MAX_STORED // 100


def is_in_use(session: PostgresSession) -> bool:
    """Say whether the schema exists and has any table in it."""
    return session.value(
        "SELECT EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('{schema}'))"
    )


def schema_place(session: PostgresSession) -> SchemaPlace:
    """Ask the server where a session's address has led."""
    return SchemaPlace(session.address, session.value("SELECT current_database()::text"))


class PostgresReader:
    """A read-only ``Database`` in PostgreSQL. Closing it closes its session."""

    def __init__(self, session: PostgresSession) -> None:
        self._session = session
        try:
            self._check_format()
        except BaseException:
            session.close()
            raise
        self._newest_seen = (0, b"")
        session.after_reconnect = self._require_what_was_seen

    def _require_what_was_seen(self) -> None:
        """Refuse a server that lacks the newest event that we have read or written."""
        self._check_format()
        size, event_id = self._newest_seen
        if size and self.index_of(event_id.hex()) != size - 1:
            raise StorageError(
                f"{self._session.address}: the connection was lost, and the server that answers "
                f"now lacks event {size - 1}, so going on would fork the ledger. It may be a "
                "standby that lagged. Bring back the server that has every event; if that is "
                "lost, see: evalledger recover --help"
            )

    def _check_format(self) -> None:
        session, place = self._session, self._session.address
        if not is_in_use(session):
            raise InputError(
                f"there is no ledger at {place}. Check the schema, "
                "or start one with: evalledger init"
            )
        found = set(session.query(_PLAIN_COLUMNS))
        if ("format", "version", "int4") not in found:
            raise InputError(f"{place} holds other tables than a ledger's; check the schema")
        version = session.value("SELECT max(version) FROM {schema}.format")
        self._content = ContentColumn.in_format(version, place)
        for table, columns in _COLUMNS.items():
            if any((table, *column) not in found for column in columns.items()):
                raise InputError(f"{place}: its {table} table is gone or altered; restore a backup")

    def size(self) -> int:
        rows = self._session.query(
            "SELECT notification_id, coalesce(event_id, '') FROM {schema}.events "
            "WHERE notification_id IS NOT NULL ORDER BY notification_id DESC LIMIT 1"
        )
        newest: tuple[int, bytes] = rows[0] if rows else (0, b"")
        self._newest_seen = max(self._newest_seen, newest)
        return newest[0]

    def rows(self, start: int = 0) -> Iterator[StoredLeaf]:
        # Rows are committed in order and never change, so pages need no common snapshot.
        stop = self.size()
        query = (
            f"SELECT {_LEAF}, notification_id - 1, originator_id, originator_version, topic, "
            "event_id, nodes FROM {schema}.events WHERE notification_id > %s::int8 "
            f"AND notification_id <= %s::int8 ORDER BY notification_id LIMIT {PAGE}"
        )
        yield from paged(start, lambda after: self._session.query(query, (after, stop)))

    def seals(self) -> list[bytes]:
        query = "SELECT coalesce(note, '') FROM {schema}.seals ORDER BY size"
        return [note for (note,) in self._session.query(query)]

    def newest_seal(self) -> bytes | None:
        return self._session.value("SELECT note FROM {schema}.seals ORDER BY size DESC LIMIT 1")

    def attachment(self, name: str) -> bytes | None:
        query = "SELECT substr(content, 1, %s::int4) FROM {schema}.attachments WHERE name = %s"
        content: bytes | None = self._session.value(query, (_LONGEST_VALUE, name))
        return content and self._content.unpack(content)[: MAX_STORED + 1]

    def small_attachments(self, names: Sequence[str]) -> list[tuple[str, bytes]]:
        rows = self._session.query(
            "SELECT name, content FROM {schema}.attachments "
            "WHERE name = ANY(%b::text[]) AND length(content) <= %s",
            (list(names[:PAGE]), SMALL_ATTACHMENT),
        )
        return self._content.unpack_small(rows)

    def node(self, height: int, end: int) -> bytes:
        query = "SELECT event_id, nodes FROM {schema}.events WHERE notification_id = %s"
        return node_in(self._session.query(query, (end,)), height, end)

    def index_of(self, event_id: str) -> int | None:
        query = "SELECT notification_id - 1 FROM {schema}.events WHERE event_id = %s"
        return self._session.value(query, (bytes.fromhex(event_id),))

    def id_at(self, stream: str, version: int) -> str | None:
        return self._session.value(
            "SELECT encode(event_id, 'hex') FROM {schema}.events "
            "WHERE originator_id = %s AND originator_version = %s",
            (stream, version),
        )

    def stream_rows(self, stream: str, after_version: int, size: int) -> list[tuple[int, bytes]]:
        # "+ 0" keeps the planner on the index of streams.
        return self._session.query(
            f"SELECT notification_id - 1, {_LEAF} "
            "FROM {schema}.events WHERE originator_id = %s AND originator_version > %s "
            "AND notification_id + 0 <= %s ORDER BY originator_version",
            (stream, after_version, size),
        )

    def streams_under(self, prefix: str, size: int) -> list[str]:
        # "0" follows "/" in the column's collation, which is C whatever the database's is.
        rows = self._session.query(
            "SELECT originator_id FROM {schema}.events WHERE originator_id > %s "
            "AND originator_id < %s AND originator_version = 1 AND notification_id + 0 <= %s "
            "ORDER BY notification_id + 0",
            (prefix, prefix[:-1] + "0", size),
        )
        return [name for (name,) in rows]

    def streams_between(self, start: int, stop: int) -> set[str]:
        rows = self._session.query(
            "SELECT DISTINCT originator_id FROM {schema}.events "
            "WHERE notification_id > %s AND notification_id <= %s",
            (start, stop),
        )
        return {name for (name,) in rows}

    def takes_events(self) -> bool:
        query = (
            "SELECT 1 FROM pg_trigger WHERE tgrelid = '{schema}.events'::regclass AND tgname = %s"
        )
        return not self._session.query(query, (CLOSED,))

    def close(self) -> None:
        self._session.close()
