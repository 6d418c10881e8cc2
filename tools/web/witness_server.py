"""The witness over HTTP.

POST /add-checkpoint                      cosign a seal
GET  /<hex SHA-256 of origin>/checkpoint  the newest seal cosigned for that origin
"""

import logging
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ...ledger.errors import EvalledgerError
from ...ledger.format.encoding import from_decimal
from ..operations.anchors.transport import HttpAnswer
from ..operations.anchors.witness import WitnessService, refusal
from .serving import WebServer

MAX_REQUEST = 1 << 16
_log = logging.getLogger(__name__)


class WitnessServer(WebServer):
    """Serves a ``WitnessService``."""

    def __init__(self, service: WitnessService, host: str = "127.0.0.1", port: int = 0) -> None:
        self.service = service
        app = Starlette(
            routes=[
                Route("/add-checkpoint", self._add_checkpoint, methods=["POST"]),
                Route("/{origin_hash}/checkpoint", self._newest),
                Route("/{other:path}", _not_found, methods=["GET", "POST"]),
            ],
            exception_handlers={EvalledgerError: _storage_failed},
        )
        super().__init__(app, host, port)

    async def _add_checkpoint(self, request: Request) -> Response:
        try:
            length = from_decimal(request.headers.get("Content-Length", "").encode())
        except ValueError:
            length = None
        # A body in chunks could be longer than the length that is stated beside it.
        if length is None or "Transfer-Encoding" in request.headers:
            return _refuse(HTTPStatus.LENGTH_REQUIRED, "give a Content-Length")
        if length > MAX_REQUEST:
            return _refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"at most {MAX_REQUEST} bytes")
        try:
            body = await request.body()
        except ClientDisconnect:
            return _refuse(HTTPStatus.REQUEST_TIMEOUT, "the request did not arrive whole")
        return _response(await run_in_threadpool(self.service.add_checkpoint, body))

    def _newest(self, request: Request) -> Response:
        seal = self.service.newest(request.path_params["origin_hash"])
        if not seal:
            return _refuse(HTTPStatus.NOT_FOUND, "no such seal")
        return _response(HttpAnswer(HTTPStatus.OK, seal))


def _not_found(_: Request) -> Response:
    return _refuse(HTTPStatus.NOT_FOUND, "post to /add-checkpoint, or get /ORIGIN_HASH/checkpoint")


def _storage_failed(_: Request, error: Exception) -> Response:
    _log.error("%s", error)
    return _refuse(HTTPStatus.SERVICE_UNAVAILABLE, "the witness cannot use its storage")


def _refuse(status: HTTPStatus, reason: str) -> Response:
    return _response(refusal(status, reason))


def _response(answer: HttpAnswer) -> Response:
    content_type = "text/plain; charset=utf-8"
    if answer.status == HTTPStatus.CONFLICT:
        content_type = "text/x.tlog.size"
    return Response(answer.body, answer.status, {"Content-Type": content_type})
