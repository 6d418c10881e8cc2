"""The viewer over HTTP. It only reads, and listens on this machine alone.

GET /PATH        a page of the site, or its style sheet or script
GET /state.json  which audit the pages are of, so that an open page can tell that it is old
"""

import json
from functools import partial
from http import HTTPStatus
from pathlib import PurePosixPath

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ....ledger.errors import EvalledgerError
from ....projections.common.document import printable
from ....projections.site.frame import SERVED_POLICY
from ....projections.site.site import Site
from ..serving import WebServer
from .following import LedgerFollower

LOOPBACK = "127.0.0.1"
_OWN_NAMES = (LOOPBACK, "localhost")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": f"{SERVED_POLICY}; frame-ancestors 'none'",
    # Text may be erased at any time, so a browser must keep no copy.
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class ViewerServer(WebServer):
    """Serves a ledger's pages. It takes its port at once, and is given its ledger afterwards."""

    follower: LedgerFollower

    def __init__(self, port: int) -> None:
        super().__init__(Starlette(routes=[Route("/{path:path}", self._answer)]), LOOPBACK, port)

    def _answer(self, request: Request) -> Response:
        # Another site could point a name of its own at this machine, and then read the pages.
        # Any port is allowed, since a tunnel may forward from another.
        name, _, port = request.headers.get("Host", "").lower().partition(":")
        if name not in _OWN_NAMES or (port and not port.isdecimal()):
            return _response(f"Open this viewer at {self.url}\n", HTTPStatus.BAD_REQUEST)
        path: str = request.path_params["path"]
        if path == "state.json":
            return _response(json.dumps(self.follower.state()), media_type="application/json")
        if not path or path.endswith("/"):
            path += "index.html"
        try:
            return self.follower.read(partial(_page, path, request.query_params.get("q", "")))
        except EvalledgerError as error:
            message = f"The ledger cannot be shown: {printable(str(error))}\nReload to try again.\n"
            return _response(message, HTTPStatus.SERVICE_UNAVAILABLE)


def _page(path: str, search: str, site: Site) -> Response:
    page = site.page(path, search)
    if page is None:
        return _response(site.missing_page(path), HTTPStatus.NOT_FOUND, "text/html")
    return _response(page, media_type=_TYPES[PurePosixPath(path).suffix])


def _response(text: str, status: int = HTTPStatus.OK, media_type: str = "text/plain") -> Response:
    return Response(text, status, _HEADERS, media_type)
