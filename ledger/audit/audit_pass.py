"""One pass over a ledger's events, a page at a time.

Several processes can share the pages (``workers.py``), and a later audit can continue where this
one ended (``resume.py``).
"""

import marshal
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import islice
from typing import NamedTuple, TypeVar

from ..rules.aggregate import Catalog
from ..store.source import LedgerSource, StoredLeaf
from .page_checker import CheckedPage, PageChecker
from .paging import PagedList
from .replay import AuditHistory
from .tally import Findings

T = TypeVar("T")

PAGE = 256


def pages(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield ``items`` in lists of ``size``. The last list may be shorter."""
    remaining = iter(items)
    while page := list(islice(remaining, size)):
        yield page


def row_bytes(page: Sequence[StoredLeaf]) -> bytes:
    """Return rows as they were read, index columns included. Equal rows give equal bytes."""
    rows = [(leaf, *(columns or ())) for leaf, columns in page]
    try:
        # Version 2 has no back references.
        return marshal.dumps(rows, 2)
    except ValueError:  # Someone has given a column another type.
        return marshal.dumps([(row[0], *map(ascii, row[1:])) for row in rows], 2)


class ReadPage(NamedTuple):
    """What was read for a page, so that a later audit can tell whether any of it has changed."""

    rows: int
    digest: bytes
    attachments: list[str]


class AuditPass:
    """The states and findings that an audit has reached so far.

    With ``until``, the events from that index on are authenticated but not replayed.
    """

    def __init__(
        self,
        source: LedgerSource,
        catalog: Catalog,
        until: int | None,
        replay: AuditHistory | None = None,
    ) -> None:
        self.source, self.catalog, self.until = source, catalog, until
        self.replay = replay or AuditHistory(source, catalog)
        self.checker = PageChecker(self.replay, catalog, until)
        self.found = Findings()
        self.read: PagedList[ReadPage] = PagedList(self.replay.store, per_page=1)

    def check(self, page: Sequence[StoredLeaf]) -> CheckedPage:
        """Apply every check to the next rows, and add what they find."""
        checked = self.checker.check(page)
        self.add(checked, row_bytes(page))
        return checked

    def add(self, checked: CheckedPage, rows: bytes) -> None:
        """Add the findings of a page whose events the history has taken."""
        self.found.extend(checked.found)
        self.read.append(ReadPage(len(checked.streams), sha256(rows).digest(), checked.attachments))
        self.replay.streams.free_memory()
