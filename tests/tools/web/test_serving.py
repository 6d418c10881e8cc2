import asyncio
import socket
from contextlib import ExitStack, suppress

import pytest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from evalledger.tools.operations.anchors.transport import exchange
from evalledger.tools.web import serving
from evalledger.tools.web.serving import WebServer
from support.anchors import running

WHOLE = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


async def echo(scope, receive, send):
    with suppress(ClientDisconnect):
        body = await Request(scope, receive).body()
        if body == b"slowly":
            await asyncio.sleep(2 * serving.REQUEST_SECONDS)
        await Response(body)(scope, receive, send)


@pytest.mark.parametrize(
    "start",
    [
        b"GET / HTTP/1.1\r\nX: ",
        b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9999\r\n\r\n",
        WHOLE + b"GET / HTTP/1.1\r\nX: ",
    ],
    ids=["headers", "body", "second request"],
)
def test_a_client_that_trickles_is_cut_off(monkeypatch, start):
    monkeypatch.setattr(serving, "REQUEST_SECONDS", 0.1)
    server = WebServer(echo)
    with running(server), socket.create_connection(server.server_address, 0.01) as client:
        client.sendall(start)
        with pytest.raises(ConnectionError):
            for _ in range(2000):
                client.sendall(b"x")
                with suppress(TimeoutError):
                    client.recv(1000)


def test_the_application_may_take_longer_than_a_client_may(monkeypatch):
    monkeypatch.setattr(serving, "REQUEST_SECONDS", 0.4)
    with running(WebServer(echo)) as url:
        assert exchange(url, b"slowly").body == b"slowly"


def test_when_it_is_full_the_longest_waiting_client_makes_room(monkeypatch):
    monkeypatch.setattr(serving, "MAX_CONNECTIONS", 3)
    monkeypatch.setattr(serving, "REQUEST_SECONDS", 600)
    server = WebServer(echo)
    with running(server) as url, ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(server.server_address, 30))
            for _ in range(3)
        ]
        assert exchange(url, b"hello").body == b"hello"
        assert idle[0].recv(1) == b""
        idle[2].sendall(WHOLE)
        assert idle[2].recv(12) == b"HTTP/1.1 200"
