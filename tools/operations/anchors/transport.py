"""HTTP to an address that the user named, and to no other: redirects are not followed."""

import time
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from ipaddress import ip_address
from urllib import request
from urllib.parse import urlsplit

from ....ledger.errors import EvalledgerError, InputError

TIMEOUT = 20.0
MAX_ANSWER = 1 << 17


class UnavailableError(EvalledgerError):
    """An outside party gave no usable answer. Nothing is lost; try again."""


@dataclass(frozen=True)
class Answer:
    """An HTTP response's status and body."""

    status: int
    body: bytes


def check_address(url: str) -> str:
    """Return ``url`` if it can be used.

    Raises:
        InputError: It is not a plain http or https address.
    """
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise InputError("an address cannot be read; write https://HOST[:PORT]/PATH") from None
    if "@" in parts.netloc:
        raise InputError(f"the address of {parts.hostname} holds a user name; leave it out")
    if not usable or not all("!" <= c <= "~" for c in url):
        raise InputError(f"{url!r} is not an address; write https://HOST[:PORT]/PATH")
    return url


def is_loopback(host: str) -> bool:
    """Say whether ``host`` names this machine, so that no proxy should be used."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def exchange(
    url: str, body: bytes | None = None, content_type: str = "text/plain; charset=utf-8"
) -> Answer:
    """POST ``body``, or GET without one. Any status is an answer.

    Raises:
        UnavailableError: No answer came in time, or it was too long.
    """
    # An opener without the default handlers knows no redirect and no file: address.
    opener = request.OpenerDirector()
    opener.add_handler(request.HTTPHandler())
    if urlsplit(check_address(url)).scheme == "https":
        opener.add_handler(request.HTTPSHandler())
    if not is_loopback(urlsplit(url).hostname or ""):
        opener.add_handler(request.ProxyHandler())
    headers = {"User-Agent": "evalledger"}
    if body:
        headers["Content-Type"] = content_type
    deadline = time.monotonic() + TIMEOUT
    try:
        with opener.open(request.Request(url, body, headers), timeout=TIMEOUT) as response:
            return Answer(response.status, _read(response, deadline))
    except (OSError, HTTPException, ValueError) as error:
        cause = str(getattr(error, "reason", error))[:200]
        raise UnavailableError(f"no answer from {url} ({cause!r})") from None


def _read(response: HTTPResponse, deadline: float) -> bytes:
    body = bytearray()
    while chunk := response.read1(MAX_ANSWER):
        body += chunk
        if len(body) > MAX_ANSWER:
            raise ValueError(f"it sent more than {MAX_ANSWER} bytes")
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
    return bytes(body)
