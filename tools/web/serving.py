"""Serving an ASGI application over HTTP with uvicorn, so that slow clients cannot shut it.

Importing this module imports uvicorn, so commands import it only when they serve.
"""

import asyncio
import socket
from typing import Any, Self, cast

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from ...ledger.errors import InputError

REQUEST_SECONDS = 10.0
"""How long a client has to send a whole request, and how long to take the answer."""
MAX_CONNECTIONS = 200
"""Above this many, each new connection ends the one that has kept the server waiting longest."""


class WebServer:
    """Listens from the moment it is made, and answers while :meth:`serve_forever` runs.

    Raises:
        InputError: It cannot listen at that address.
    """

    def __init__(self, app: ASGIApp, host: str = "127.0.0.1", port: int = 0) -> None:
        if not host:  # The socket would take that for every address.
            raise InputError("--host is empty; give an address, or leave it out")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, OverflowError, TypeError) as error:
            raise InputError(
                f"cannot listen on {host} port {port} ({error}); choose another --host or --port"
            ) from None
        self.server_address: tuple[str, int] = self._socket.getsockname()[:2]
        config = uvicorn.Config(
            app,
            http=_DeadlineProtocol,
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        self._server = uvicorn.Server(config)

    @property
    def url(self) -> str:
        """The address at which the server listens."""
        host, port = self.server_address
        if ":" in host:
            return f"http://[{host}]:{port}"
        return f"http://{host}:{port}"

    def serve_forever(self) -> None:
        """Answer requests until :meth:`shutdown` is called, or a signal arrives.

        In the main thread, Ctrl-C lets the requests in hand finish, and then raises
        KeyboardInterrupt.
        """
        self._server.run([self._socket])

    def shutdown(self) -> None:
        """Ask :meth:`serve_forever` to return. Any thread may call this."""
        self._server.should_exit = True

    def server_close(self) -> None:
        """Stop listening."""
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.server_close()


class _DeadlineProtocol(H11Protocol):
    """Ends a connection whose client is too slow, which uvicorn alone would wait for without end.

    The time counts from the connection's start or the previous answer, so trickling bytes gains
    nothing. The application may take as long as it needs.
    """

    _cutoff: asyncio.TimerHandle

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._cutoff = self.loop.call_later(REQUEST_SECONDS, self._end_if_slow)
        if len(self.connections) > MAX_CONNECTIONS:
            self._end_slowest()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cutoff.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._restart_clock()
        super().on_response_complete()

    def shutdown(self) -> None:
        if self._is_receiving():
            self.transport.abort()
        else:
            super().shutdown()

    def _restart_clock(self) -> None:
        self._cutoff.cancel()
        self._cutoff = self.loop.call_later(REQUEST_SECONDS, self._end_if_slow)

    def _is_receiving(self) -> bool:
        return self.conn.their_state is h11.SEND_BODY

    def _waits_for_client(self) -> bool:
        is_answering = self.conn.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY)
        return not is_answering or self._is_receiving() or self.flow.write_paused

    def _end_if_slow(self) -> None:
        if self._waits_for_client():
            self.transport.abort()
        else:
            self._restart_clock()

    def _end_slowest(self) -> None:
        connections = cast("set[_DeadlineProtocol]", self.server_state.connections)
        waiting = [each for each in connections if each._waits_for_client()]
        slowest = min(waiting, key=lambda each: each._cutoff.when())
        connections.discard(slowest)
        slowest.transport.abort()
