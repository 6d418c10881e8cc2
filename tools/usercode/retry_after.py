"""Reading from an exception how long a provider asks its client to wait."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

_MOST_CAUSES = 10


def asked_wait(error: BaseException) -> float | None:
    """Return the seconds that an error, or one that led to it, asks for. None if it does not say.

    Client libraries keep the ``Retry-After`` header in ``error.response.headers`` (OpenAI,
    Anthropic, httpx, requests), in ``error.headers`` (urllib, aiohttp) or in a dictionary
    (botocore). Others, and users' own errors, have the attribute ``retry_after``.
    """
    cause: BaseException | None = error
    for _ in range(_MOST_CAUSES):
        if cause is None:
            break
        # An error is a user's object, so looking at it may raise anything.
        with suppress(Exception):
            for seconds in _stated_waits(cause):
                if seconds is not None and math.isfinite(seconds):
                    return max(0.0, seconds)
        cause = cause.__cause__ or cause.__context__
    return None


def _stated_waits(error: BaseException) -> Iterator[float | None]:
    yield _seconds(getattr(error, "retry_after", None))
    response: Any = getattr(error, "response", None)
    places: list[Any] = [getattr(response, "headers", None), getattr(error, "headers", None)]
    with suppress(TypeError, KeyError):
        places.append(response["ResponseMetadata"]["HTTPHeaders"])
    for place in places:
        if hasattr(place, "items"):
            headers = {str(name).lower(): value for name, value in place.items()}
            if (milliseconds := _seconds(headers.get("retry-after-ms"))) is not None:
                yield milliseconds / 1000
            yield _seconds(headers.get("retry-after"))


def _seconds(value: Any) -> float | None:
    """Read a number of seconds, or a date to wait until (RFC 9110, 10.2.3)."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    with suppress(TypeError, ValueError):
        return float(value)
    with suppress(TypeError, ValueError):
        until = parsedate_to_datetime(str(value))
        return (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return None
