"""The digest by which a manifest pins a role's code."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

from ...domain.formats.chainlesschain.digests import digest, plain_digest


def code_digest(functions: Mapping[str, Callable[..., Any]]) -> str:
    """Cover each function's name and the file that defines it, but not what that file imports."""
    described = {name: _describe(function) for name, function in functions.items()}
    return digest("evalledger.exploration-code/1", described)


def _describe(function: Any) -> list[str | None]:
    while isinstance(function, partial):
        function = cast("partial[Any]", function).func
    function = inspect.unwrap(function)
    named: Any = function if hasattr(function, "__qualname__") else function.__class__
    try:
        source = plain_digest(Path(inspect.getfile(named)).read_bytes().replace(b"\r\n", b"\n"))
    except (TypeError, OSError):
        source = None  # Built in, or typed at a prompt.
    return [named.__qualname__, source]
