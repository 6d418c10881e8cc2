"""Calling a user's methods, plain or async, from any thread and within a time limit."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from time import monotonic
from typing import Any

from ....usercode.background import in_background
from ....usercode.process import SECONDS_TO_CLOSE
from ..runtime import ArenaFailure, users_code

MOST_CONCURRENT = 1024


class UserCalls:
    """Runs all coroutines on one event loop, which starts when the first one needs it.

    A coroutine that runs out of time is cancelled. Python cannot stop a plain function, so that is
    left behind in its thread, and whatever it returns is dropped.
    """

    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._interrupted: Future[None] = Future()

    def call(self, what: str, method: Callable[..., Any], *arguments: object) -> Any:
        """Return what a method returns, awaited if need be, or raise ArenaFailure."""

        def begin() -> Any:
            with users_code(what):
                return method(*arguments)

        if self._interrupted.done():
            raise ArenaFailure("the run was interrupted", "interrupted")
        deadline = None
        if self._timeout is not None:
            deadline = monotonic() + self._timeout
        # Ctrl-C reaches only the main thread, so any other must be free to stop waiting.
        on_main_thread = threading.current_thread() is threading.main_thread()
        if inspect.iscoroutinefunction(method) or (on_main_thread and deadline is None):
            result = begin()
        else:
            result = self._wait_for(what, in_background(begin), deadline)
        if not inspect.isawaitable(result):
            return result
        running = self._submit(what, result)
        try:
            return self._wait_for(what, running, deadline)
        finally:
            running.cancel()

    def close(self, last: Callable[[], Any]) -> None:
        """Make the calls in flight fail, call ``last``, and end the loop. Errors are dropped."""
        with self._lock:
            if self._interrupted.done():
                return
            self._interrupted.set_result(None)
        with suppress(ArenaFailure), users_code("close()"):
            if inspect.isawaitable(result := last()):
                self._submit("close()", result).result(SECONDS_TO_CLOSE)
        if loop := self._loop:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(_cancel_others(), loop).result(SECONDS_TO_CLOSE)
            loop.call_soon_threadsafe(loop.stop)

    def _wait_for(self, what: str, running: Future[Any], deadline: float | None) -> Any:
        seconds = None
        if deadline is not None:
            seconds = min(deadline - monotonic(), threading.TIMEOUT_MAX)
        wait([running, self._interrupted], seconds, FIRST_COMPLETED)
        succeeded = running.done() and not running.cancelled() and running.exception() is None
        # An error that the interruption itself caused is no fault of the user's code.
        if self._interrupted.done() and not succeeded:
            raise ArenaFailure("the run was interrupted", "interrupted")
        if running.cancelled():
            raise ArenaFailure(f"{what} was cancelled")
        if running.done():
            return running.result()
        raise ArenaFailure(f"{what} took longer than the timeout of {self._timeout:g} s", "timeout")

    def _submit(self, what: str, awaitable: Awaitable[Any]) -> Future[Any]:
        async def reported() -> Any:
            try:
                with users_code(what):
                    return await awaitable
            except ArenaFailure:
                # Once we have cancelled it nobody reads its error, and asyncio would log that.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError from None
                raise

        with self._lock:
            if self._loop is None:
                self._loop = _started_loop()
        return asyncio.run_coroutine_threadsafe(reported(), self._loop)


def _started_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # The default has a few threads for each core, which would cap users of asyncio.to_thread.
    loop.set_default_executor(ThreadPoolExecutor(MOST_CONCURRENT))

    def serve() -> None:
        while not loop.is_closed():
            # An exit in a task that a user's coroutine began reaches that coroutine, too.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
                loop.close()

    in_background(serve)
    return loop


async def _cancel_others() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
