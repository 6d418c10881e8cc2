"""Durable appends, beside unsigned stock ``eventsourcing``, and with several writers."""

import secrets
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

from evalledger.domain.catalog import CATALOG
from evalledger.ledger.audit.audit_pass import pages
from evalledger.ledger.write.writer import EventDraft, Writer
from evalledger.tools.operations.home import Home
from evalledger.tools.operations.ledgers import writing
from evalledger.tools.operations.locations import open_store

from .campaign import Cells, start, text_of
from .lines import Line, Pair, alternate, seconds
from .setting import Ledger, Setting
from .stock import Stock

T = TypeVar("T")

_BATCH = 100
_WRITERS = 4
_PATIENCE = 600


def appends(setting: Setting) -> Iterator[Line]:
    for store in _stores(setting):
        with (
            _place(setting, store, 2 * setting.rounds) as (ledger, settings),
            writing(ledger.location, ledger.home) as writer,
            closing(Stock(settings)) as stock,
        ):
            drafts = chain.from_iterable(Cells.of(writer))
            # A batch has no target: one signature costs as much as a whole stock event.
            for batch, target in ((1, 0.7), (_BATCH, None)):
                rounds: list[Pair] = []
                for _ in range(setting.rounds):
                    ours = list(islice(drafts, setting.appends))
                    theirs = [(each.stream, _data(each)) for each in ours]
                    signed = _rate(partial(_append, writer), ours, batch)
                    rounds.append((signed, _rate(stock.append, theirs, batch)))
                name = f"Appends, {batch} a commit, {store}"
                yield Line(name, "stock eventsourcing", "events/s", rounds, "at least", target)


def writers(setting: Setting) -> Iterator[Line]:
    for store in _stores(setting):
        shares: list[Pair] = []

        def rate(count: int, store: str = store, shares: list[Pair] = shares) -> float:
            with _place(setting, store, count + 1) as (ledger, _):
                rates = _race(ledger, count, setting.appends)
            if count > 1:
                shares.append((min(rates), max(rates)))
            return sum(rates)

        rounds = alternate(setting.rounds, partial(rate, _WRITERS), partial(rate, 1))
        yield Line(f"Four writers, {store}", "one writer", "events/s", rounds, "at least", 1.3)
        yield Line(f"Slowest of four, {store}", "the fastest", "events/s", shares, "at least", 0.8)


def _stores(setting: Setting) -> list[str]:
    return ["SQLite", "PostgreSQL"] if setting.postgres else ["SQLite"]


@contextmanager
def _place(setting: Setting, store: str, turns: int) -> Generator[tuple[Ledger, dict[str, str]]]:
    """Yield a started ledger, and the settings that put stock aggregates beside it."""
    with setting.scratch() as scratch, ExitStack() as stack:
        ledger = Ledger.within(scratch)
        settings = {
            "PERSISTENCE_MODULE": "eventsourcing.sqlite",
            "SQLITE_DBNAME": str(scratch / "stock.db"),
        }
        if store == "PostgreSQL" and setting.postgres:
            url, settings = stack.enter_context(_schemas(setting.postgres))
            ledger = Ledger(url, ledger.home)
        start(ledger.location, ledger.home, turns * setting.appends, setting.tasks)
        yield ledger, settings


@contextmanager
def _schemas(url: str) -> Generator[tuple[str, dict[str, str]]]:
    """Use two new schemas of that database, and drop them afterwards."""
    from evalledger.ledger.store.postgres_session import PostgresSession
    from evalledger.ledger.store.postgres_url import Address

    name = f"bench_{secrets.token_hex(6)}"
    url = f"{url}{'&' if '?' in url else '?'}schema={name}"
    with closing(PostgresSession(Address.parse(url), read_only=False)) as session:
        info = session.connection.info
        settings = {
            "PERSISTENCE_MODULE": "eventsourcing.postgres",
            "POSTGRES_DBNAME": info.dbname,
            "POSTGRES_HOST": info.host,
            "POSTGRES_PORT": str(info.port),
            "POSTGRES_USER": info.user,
            "POSTGRES_PASSWORD": info.password or "",
            "POSTGRES_SCHEMA": f"{name}_stock",
        }
        session.script(f"CREATE SCHEMA {name}_stock")
        try:
            yield url, settings
        finally:
            session.script(f"DROP SCHEMA IF EXISTS {name}, {name}_stock CASCADE")


def _data(draft: EventDraft) -> dict[str, Any]:
    texts = {name: text_of(each).decode() for name, each in draft.attachments.items()}
    return {"data": draft.fact.plain(), "refs": dict(draft.refs), "texts": texts}


def _append(writer: Writer, drafts: Sequence[EventDraft]) -> None:
    writer.decide(lambda _: drafts)


def _rate(commit: Callable[[Sequence[T]], None], items: Sequence[T], size: int) -> float:
    return len(items) / seconds(lambda: [commit(batch) for batch in pages(items, size)])


def _race(ledger: Ledger, count: int, events: int) -> list[float]:
    """Start writers together, stop them once one is done, and return each one's events a second."""
    context = get_context("spawn")
    with context.Manager() as manager, context.Pool(count) as pool:
        shared = (manager.Barrier(count, timeout=_PATIENCE), manager.Event())
        tasks = [
            (ledger.location, ledger.home.folder, slice(number, None, count), events, *shared)
            for number in range(count)
        ]
        results = pool.starmap(_write, tasks, chunksize=1)
    longest = max(taken for _, taken in results)
    return [written / longest for written, _ in results]


def _write(location: str, home: Path, own: slice, events: int, ready: Any, done: Any) -> Pair:
    with closing(open_store(location)) as store:
        writer = Writer(store, CATALOG, Home(home))
        cells = islice(Cells.of(writer), own.start, None, own.step)
        drafts = list(islice(chain.from_iterable(cells), events))
        ready.wait()
        written, began = 0, time.perf_counter()
        for batch in pages(drafts, _BATCH):
            _append(writer, batch)
            written += len(batch)
            if done.is_set():
                break
        done.set()
        return written, time.perf_counter() - began
