"""Checking signatures ahead of the audit, in other processes.

Only a pass is taken from a worker. Anything else is checked again where the event is judged.
"""

import signal
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from .errors import InputError
from .leaf import open_envelope, pae
from .signing import PublicKey
from .source import Row

_PAGE = 512
# Starting processes costs more than checking this many signatures.
_WORTH_WORKERS = 4096


def ahead(
    rows: Iterator[Row], keys: Callable[[], Mapping[str, PublicKey]], jobs: int
) -> Iterator[tuple[Row, bool]]:
    """Pair each row with whether it is known to be signed by the key that it names."""
    yield from ((row, False) for row in islice(rows, _WORTH_WORKERS if jobs > 1 else None))
    if not (page := list(islice(rows, _PAGE))):
        return

    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    waiting: deque[tuple[list[Row], Future[list[bool]]]] = deque()
    with ProcessPoolExecutor(jobs - 1, get_context("spawn"), _ignore_interrupts) as pool:
        try:
            while page or waiting:
                while page and len(waiting) < 4 * jobs:
                    waiting.append((page, pool.submit(_check, [row.leaf for row in page], keys())))
                    page = list(islice(rows, _PAGE))
                passed = waiting[0][1].result()
                yield from zip(waiting.popleft()[0], passed, strict=True)
        except BrokenExecutor:
            for left in (*(each for each, _ in waiting), page, rows):
                yield from ((row, False) for row in left)


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _check(leaves: Sequence[bytes], keys: Mapping[str, PublicKey]) -> list[bool]:
    return [_is_signed(leaf, keys) for leaf in leaves]


def _is_signed(leaf: bytes, keys: Mapping[str, PublicKey]) -> bool:
    try:
        payload, key_id, signature = open_envelope(leaf)
    except InputError:
        return False
    return key_id in keys and keys[key_id].signed(pae(payload), signature)
