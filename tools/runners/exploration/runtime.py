"""The handler's side: the runtime that it is given, and how it is called."""

import inspect
import json
import threading
import traceback
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from typing import Any, cast

from ...usercode.link import Ask, PeerError

_MAX_TOKENS_AT_ONCE = 2**40
_MAX_CONTAINERS = 20_000
_MAX_TEXT = 2**20
_MAX_DEPTH = 100

Handler = Callable[[dict[str, Any], "Runtime"], Any]
"""A function, plain or async, of a request and a runtime."""


class ToolError(Exception):
    """A tool raised, or its input or output is not JSON data within the limits."""


class StoppedError(Exception):
    """The handler broke a limit or was cut off. Catching this does not change its outcome."""


class ToolCall:
    """A tool call under way. Await it, or wait for :meth:`result`."""

    def __init__(self, reply: Future[Any]) -> None:
        self._reply = reply

    def result(self) -> Any:
        """Wait for the tool and return its output, or raise ToolError."""
        reply = _wait(self._reply)
        if "error" in reply:
            raise ToolError(reply["error"])
        return reply["output"]

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio

        loop = asyncio.get_running_loop()
        ready = asyncio.Event()

        def wake(_: Future[Any]) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(ready.set)

        self._reply.add_done_callback(wake)
        yield from ready.wait().__await__()
        return self.result()


class Runtime:
    """All that a handler may do in an exploration besides returning its answer."""

    def __init__(self, ask: Ask, signal: threading.Event) -> None:
        self._ask = ask
        self.signal = signal
        """Set once this call is over. Only a handler that is not isolated lives to see it."""

    def record_tokens(self, count: int) -> None:
        """Charge tokens to the budget. A sum above the limit stops the handler."""
        if type(count) is not int or not 0 <= count <= _MAX_TOKENS_AT_ONCE:
            raise ValueError("record_tokens takes a whole number from 0 to 2**40")
        _wait(self._call("tokens", count=count))

    def invoke_tool(self, tool_id: str, tool_input: Any = None) -> Any:
        """Call a tool through the broker, and return a copy of its output."""
        return self.start_tool(tool_id, tool_input).result()

    def start_tool(self, tool_id: str, tool_input: Any = None) -> ToolCall:
        """Like :meth:`invoke_tool`, without waiting. The call must end before the handler does."""
        try:
            given = {"input": tool_value(tool_input)}
        except ValueError as error:
            given = {"invalid": f"the input {error}"}
        return ToolCall(self._call("tool", tool=json_copy(str(tool_id)), **given))

    def keep(self, value: Any) -> str:
        """Return the digest of JSON data. If the answer names it, the data is stored too."""
        return _wait(self._call("keep", value=json_copy(value)))

    def load(self, digest: str) -> Any:
        """Return a copy of the initial memory, or of data that an earlier answer named."""
        reply = _wait(self._call("load", digest=str(digest)))
        if "value" not in reply:
            raise KeyError(f"nothing is kept under {digest}, or it was erased")
        return reply["value"]

    def snapshot(self) -> dict[str, int]:
        """Return ``tokens``, ``toolCalls`` and ``wallClockMs`` as used so far."""
        return _wait(self._call("snapshot"))

    def _call(self, op: str, **args: Any) -> Future[Any]:
        if self.signal.is_set():
            raise StoppedError("the handler's call is over")
        return self._ask(op, args)


def _wait(reply: Future[Any]) -> Any:
    try:
        return reply.result()
    except PeerError as error:
        raise StoppedError(str(error)) from None


def json_copy(value: Any) -> Any:
    """Return a copy of finite JSON data, or raise ValueError."""
    try:
        copy = json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"is not finite JSON data: {error}") from None
    _measure(copy)
    return copy


def tool_value(value: Any) -> Any:
    """Return a copy of a tool's input or output, or raise ValueError."""
    copy = json_copy(value)
    containers, text = _measure(copy)
    if containers > _MAX_CONTAINERS or text > _MAX_TEXT:
        raise ValueError(f"has more than {_MAX_CONTAINERS} lists and objects, or 1 MiB of text")
    return copy


def _measure(value: object) -> tuple[int, int]:
    """Count the containers, and the bytes of keys, strings and literals."""
    containers = text = 0
    level = [value]
    for _ in range(_MAX_DEPTH):
        below: list[object] = []
        for item in level:
            if isinstance(item, dict | list):
                containers += 1
                below.extend(cast("list[object]", item))
                if isinstance(item, dict):
                    below.extend(cast("dict[str, object]", item).values())
            elif item is None or isinstance(item, str | bool):
                text += len(str(item).encode())
        if not (level := below):
            return containers, text
    raise ValueError(f"is nested deeper than {_MAX_DEPTH} levels")


def finish(returned: Any, signal: threading.Event) -> Any:
    """Return a function's result, awaiting it if need be. ``signal`` cancels an async one."""
    if not inspect.isawaitable(returned):
        return returned
    import asyncio

    async def await_until_signalled(work: Awaitable[Any]) -> Any:
        task = asyncio.ensure_future(work)
        while not task.done() and not signal.is_set():
            await asyncio.wait([task], timeout=0.05)
        task.cancel()
        return await task

    return asyncio.run(await_until_signalled(returned))


def call_handler(
    handler: Handler, request: dict[str, Any], runtime: Runtime, *, answers: bool
) -> dict[str, Any]:
    """Call a handler, and return ``{"value"}``, or ``{"error"}`` with a traceback.

    Without ``answers`` it is a hook, whose value is dropped.
    """
    try:
        value = finish(handler(json_copy(request), runtime), runtime.signal)
    except BaseException as error:
        lines = [*traceback.format_exception_only(error), "\n", *traceback.format_exception(error)]
        return {"error": "".join(lines)}
    if not answers:
        return {"value": None}
    try:
        return {"value": json_copy(value)}
    except ValueError as error:
        return {"error": f"its answer {error}"}
