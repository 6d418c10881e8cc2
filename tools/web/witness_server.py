"""The witness over HTTP.

POST /add-checkpoint                      cosign a seal
GET  /<hex SHA-256 of origin>/checkpoint  the newest seal cosigned for that origin
"""

import logging
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import BoundedSemaphore
from typing import Any, cast

from ...ledger.errors import EvalledgerError, InputError
from ...ledger.format.encoding import from_decimal
from ..operations.anchors.transport import Answer
from ..operations.anchors.witness import WitnessService, refusal

MAX_REQUEST = 1 << 16
MAX_CONNECTIONS = 64
_NEWEST = re.compile(r"/([0-9a-f]{64})/checkpoint")
_log = logging.getLogger(__name__)


class WitnessServer(ThreadingTCPServer):
    """Serves a ``WitnessService``, with a thread for each connection."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, service: WitnessService, host: str = "127.0.0.1", port: int = 0) -> None:
        self.service = service
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._slots = BoundedSemaphore(MAX_CONNECTIONS)
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError, TypeError) as error:
            raise InputError(
                f"cannot listen on {host} port {port} ({error}); choose another --host or --port"
            ) from None

    @property
    def url(self) -> str:
        """The address at which the server listens."""
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def process_request(self, request: Any, client_address: Any) -> None:
        """Start a thread for a connection, or drop it if too many are open."""
        if self._slots.acquire(blocking=False):
            super().process_request(request, client_address)
        else:
            self.shutdown_request(request)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        """Answer a connection, and then free its slot."""
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._slots.release()


class _Handler(BaseHTTPRequestHandler):
    timeout = 10
    server_version = "evalledger-witness"
    sys_version = ""

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        self._answer(self._add_checkpoint)

    def do_GET(self) -> None:
        self._answer(self._newest)

    def log_message(self, format: str, *args: Any) -> None:
        _log.info("%s %r", self.client_address[0], format % args)

    def _add_checkpoint(self, service: WitnessService) -> Answer:
        try:
            length = from_decimal(self.headers.get("Content-Length", "").strip().encode())
        except ValueError:
            return refusal(HTTPStatus.LENGTH_REQUIRED, "give a Content-Length")
        if length > MAX_REQUEST:
            return refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"at most {MAX_REQUEST} bytes")
        body = self.rfile.read(length)
        if self.path != "/add-checkpoint":
            return refusal(HTTPStatus.NOT_FOUND, "post to /add-checkpoint")
        return service.add_checkpoint(body)

    def _newest(self, service: WitnessService) -> Answer:
        match = _NEWEST.fullmatch(self.path)
        seal = service.newest(match[1]) if match else None
        if not seal:
            return refusal(HTTPStatus.NOT_FOUND, "no such seal")
        return Answer(HTTPStatus.OK, seal)

    def _answer(self, decide: Callable[[WitnessService], Answer]) -> None:
        try:
            answer = decide(cast("WitnessServer", self.server).service)
        except EvalledgerError as error:
            _log.error("%s", error)
            answer = refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the witness cannot use its storage")
        is_size = answer.status == HTTPStatus.CONFLICT
        self.send_response(answer.status)
        self.send_header(
            "Content-Type", "text/x.tlog.size" if is_size else "text/plain; charset=utf-8"
        )
        self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        self.wfile.write(answer.body)
