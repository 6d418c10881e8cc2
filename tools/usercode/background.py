"""Futures for work that may never end, and so must not keep the process alive."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


def settled(value: Any = None, error: BaseException | None = None) -> Future[Any]:
    """Return a future that already holds ``error``, or else ``value``."""
    future: Future[Any] = Future()
    if error is None:
        future.set_result(value)
    else:
        future.set_exception(error)
    return future


def in_background(work: Callable[[], Any]) -> Future[Any]:
    """Run ``work`` in a daemon thread, and return the future of its result."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
