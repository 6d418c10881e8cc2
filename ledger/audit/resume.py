"""Going on from an earlier audit, once every byte that it read is found to be the same.

Only the walk is kept. Seals, trust, anchors and the reviews of unfinished work are checked anew.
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


def resumed(
    source: LedgerSource, catalog: Catalog, until: int | None, cache: Cache
) -> AuditPass | None:
    """Return the kept walk, if the source still begins with its rows and has its attachments."""
    walk = AuditPass(source, catalog, until)
    try:
        with cache.reading(_name(source)) as file:
            size, digest, walk.found, walk.attachments = _Unpickler(file, catalog).load()
            if until is not None and until < size:
                return None
            for page in pages(islice(source.rows(), size), PAGE):
                walk.digest.add(page)
            if walk.digest.value() != digest or not _same(source, walk.attachments, walk.found):
                return None
            walk.replay.restore(_Unpickler(file, catalog).load() for _ in count())
    except (EvalledgerError, OSError, pickle.PickleError):
        return None
    return walk


def keep(walk: AuditPass, cache: Cache) -> None:
    """Keep a walk that reached the end and found no damage, if that can be done."""
    if walk.keys_then or not {*checks.INTEGRITY, checks.BYTES}.isdisjoint(walk.found.counts):
        return
    numbers = {each: number for number, each in enumerate(walk.catalog.aggregates)}
    head = (walk.replay.size, walk.digest.value(), walk.found, walk.attachments)
    errors = (EvalledgerError, OSError, pickle.PickleError, RecursionError, TypeError)
    with suppress(*errors), cache.writing(_name(walk.source)) as file:
        # A pickler holds on to all that it has written, so each piece gets its own.
        for piece in chain([head], walk.replay.pieces()):
            pickler = pickle.Pickler(file, 5)
            pickler.dispatch_table = {Aggregate: lambda each: (_aggregate, (numbers[each],))}
            pickler.dump(piece)


def _name(source: LedgerSource) -> str:
    for leaf, columns in islice(source.rows(), 1):
        return f"{leaf_hash(leaf).hex()}.{'archive' if columns is None else 'database'}.audit"
    raise CacheUnusable("the ledger is empty")


def _same(source: LedgerSource, attachments: Names, found: Findings) -> bool:
    """Hash each attachment again. Those that were absent must be so still."""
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
