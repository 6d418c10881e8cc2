"""HTTP to an address that the user named, and to no other: redirects are not followed."""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import urlsplit

from ....ledger.errors import EvalledgerError, InputError
from ....ledger.format.encoding import from_decimal

TIMEOUT = 20.0
MAX_ANSWER = 1 << 17
RETRY_PAUSES = (0.5, 1.5, 4.0)
"""The seconds to wait before each further try, unless the server says how long."""


class UnavailableError(EvalledgerError):
    """An outside party gave no usable answer. Nothing is lost; try again."""


@dataclass(frozen=True)
class HttpAnswer:
    """An HTTP response's status and body."""

    status: int
    body: bytes
    retry_after: int | None = None
    """The seconds that the server asked us to wait, if it did."""


def check_address(url: str) -> str:
    """Return ``url`` if it can be used.

    Raises:
        InputError: It is not a plain http or https address.
    """
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        # With an @ in it, it may hold a password.
        named = "an address" if "@" in url else f"the address {url!r}"
        raise InputError(f"{named} cannot be read; write https://HOST[:PORT]/PATH") from None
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
) -> HttpAnswer:
    """POST ``body``, or GET without one. Any status is an answer.

    A server that is busy (429) or failing (5xx) is asked again a few times, unless it asks for a
    longer wait than ``TIMEOUT`` in all.

    Raises:
        UnavailableError: No answer came in time, or it was too long.
    """
    check_address(url)
    deadline = time.monotonic() + TIMEOUT
    answer = _exchange_once(url, body, content_type)
    for pause in RETRY_PAUSES:
        if answer.status != HTTPStatus.TOO_MANY_REQUESTS and answer.status < 500:
            break
        if answer.retry_after is not None:
            pause = answer.retry_after
        if pause > deadline - time.monotonic():
            break
        time.sleep(pause)
        answer = _exchange_once(url, body, content_type)
    return answer


def _exchange_once(url: str, body: bytes | None, content_type: str) -> HttpAnswer:
    import ssl

    import httpx

    # A compressed answer could unpack to any size.
    method, headers = "GET", {"User-Agent": "evalledger", "Accept-Encoding": "identity"}
    if body is not None:
        method, headers["Content-Type"] = "POST", content_type
    address = urlsplit(url)
    try:
        # The system's roots hold a company's own. Loading them is slow, and plain HTTP needs none.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if address.scheme == "https":
            tls = ssl.create_default_context()
        client = httpx.Client(
            verify=tls,
            trust_env=not is_loopback(address.hostname or ""),
            follow_redirects=False,
            timeout=TIMEOUT,
        )
    except (ImportError, ValueError, OSError, httpx.InvalidURL):
        # The cause may quote the proxy's password.
        raise UnavailableError(
            f"{url} was not asked: check https_proxy, http_proxy, all_proxy and no_proxy, "
            "which may name only an HTTP proxy"
        ) from None
    # The client's timeout is for each read, so a server that trickles bytes would never meet it.
    deadline = time.monotonic() + TIMEOUT
    cutoff = threading.Timer(TIMEOUT, client.close)
    try:
        with client:
            cutoff.start()
            with client.stream(method, url, content=body, headers=headers) as response:
                received = _read(response.iter_raw())
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        cause = "timed out" if time.monotonic() >= deadline else str(error)[:200]
        raise UnavailableError(f"no answer from {url} ({cause!r})") from None
    finally:
        cutoff.cancel()
    return HttpAnswer(
        response.status_code, received, _seconds(response.headers.get("Retry-After", ""))
    )


def _read(chunks: Iterable[bytes]) -> bytes:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > MAX_ANSWER:
            raise ValueError(f"it sent more than {MAX_ANSWER} bytes")
    return bytes(body)


def _seconds(header: str) -> int | None:
    try:
        return from_decimal(header.encode())
    except ValueError:
        return None
