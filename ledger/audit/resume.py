"""Continue a cached audit, after checking that every byte it read is still the same.

Only the ``AuditPass`` is cached. Seals, trust, anchors and unfinished work are checked again.
"""

import pickle
from contextlib import suppress
from itertools import chain, count, islice
from typing import IO, Any

from ..errors import EvalledgerError
from ..format.attachments import Names
from ..format.merkle import leaf_hash
from ..rules import checks
from ..rules.aggregate import Aggregate, Catalog
from ..store.cache import Cache, CacheUnusable
from ..store.source import LedgerSource
from .audit_pass import PAGE, AuditPass, Findings, pages
from .replay import AuditHistory


def load_pass(
    source: LedgerSource, catalog: Catalog, until: int | None, cache: Cache
) -> AuditPass | None:
    """Return the cached pass, if the source still has the rows and attachments that it read."""
    audit_pass = AuditPass(source, catalog, until)
    try:
        with cache.reading(_cache_file_name(source)) as file:
            size, digest, audit_pass.found, audit_pass.attachments = _Unpickler(
                file, catalog
            ).load()
            if until is not None and until < size:
                return None
            for page in pages(islice(source.rows(), size), PAGE):
                audit_pass.digest.add(page)
            if audit_pass.digest.value() != digest or not _attachments_unchanged(
                source, audit_pass.attachments, audit_pass.found
            ):
                return None
            audit_pass.replay.restore(_Unpickler(file, catalog).load() for _ in count())
    except (EvalledgerError, OSError, pickle.PickleError):
        return None
    return audit_pass


def save_pass(audit_pass: AuditPass, cache: Cache) -> None:
    """Cache a pass that reached the end and found no damage. A failure to write is ignored."""
    if audit_pass.keys_at_until or not {*checks.INTEGRITY, checks.BYTES}.isdisjoint(
        audit_pass.found.counts
    ):
        return
    numbers = {each: number for number, each in enumerate(audit_pass.catalog.aggregates)}
    head = (
        audit_pass.replay.size,
        audit_pass.digest.value(),
        audit_pass.found,
        audit_pass.attachments,
    )
    errors = (EvalledgerError, OSError, pickle.PickleError, RecursionError, TypeError)
    with suppress(*errors), cache.writing(_cache_file_name(audit_pass.source)) as file:
        # A pickler holds on to all that it has written, so each piece gets its own.
        for piece in chain([head], audit_pass.replay.pieces()):
            pickler = pickle.Pickler(file, 5)
            pickler.dispatch_table = {Aggregate: lambda each: (_aggregate, (numbers[each],))}
            pickler.dump(piece)


def _cache_file_name(source: LedgerSource) -> str:
    for leaf, columns in islice(source.rows(), 1):
        kind = "archive" if columns is None else "database"
        return f"{leaf_hash(leaf).hex()}.{kind}.audit"
    raise CacheUnusable("the ledger is empty")


def _attachments_unchanged(source: LedgerSource, attachments: Names, found: Findings) -> bool:
    """Hash each attachment again, and check that the absent ones are still absent."""
    replay = AuditHistory(source)
    for page in pages(attachments, PAGE):
        with replay.fetching(page):
            for name in page:
                if name in found.absent:
                    if replay.stored(name) is not None:
                        return False
                elif replay.content(name) is None:
                    return False
    return True


def _aggregate(number: int) -> Aggregate[Any]:
    """Stands in a pickle for the catalog's aggregate; see ``_Unpickler``."""
    raise CacheUnusable(f"aggregate {number} needs a catalog")


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], catalog: Catalog) -> None:
        super().__init__(file)
        self._catalog = catalog

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _aggregate.__name__):
            return self._catalog.aggregates.__getitem__
        return super().find_class(module, name)
