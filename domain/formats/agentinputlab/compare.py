"""Where two JSON values differ, as a digest would see it."""

import marshal
from collections.abc import Iterator
from typing import Any, cast


def differences(stated: object, expected: object, *, allow_extra: bool = False) -> list[str]:
    """Return the paths, such as ``arms[1].seed``, at which ``stated`` is not ``expected``.

    ``1``, ``1.0`` and ``true`` all differ. With ``allow_extra``, keys that only ``stated`` has are
    passed over.
    """
    # The usual case.
    if stated == expected and _spelling(stated) == _spelling(expected):
        return []
    return [path.removeprefix(".") for path in _differing_paths(stated, expected, "", allow_extra)]


def _spelling(value: object) -> bytes | str:
    """Return something that tells apart the numbers that ``==`` does not."""
    try:
        # Version 2 has no back references, and is much quicker than ``repr``.
        return marshal.dumps(cast("Any", value), 2)
    except ValueError:  # It holds a type that is not built in.
        return repr(value)


def _differing_paths(
    stated: object, expected: object, path: str, allow_extra: bool
) -> Iterator[str]:
    if type(stated) is not type(expected):
        yield path
    elif isinstance(expected, dict):
        ours, theirs = cast("dict[str, object]", expected), cast("dict[str, object]", stated)
        for key in ours if allow_extra else ours | theirs:
            if key in ours and key in theirs:
                yield from _differing_paths(theirs[key], ours[key], f"{path}.{key}", allow_extra)
            else:
                yield f"{path}.{key}"
    elif isinstance(expected, list):
        wanted, given = cast("list[object]", expected), cast("list[object]", stated)
        if len(given) != len(wanted):
            yield path
            return
        for number, pair in enumerate(zip(given, wanted, strict=True)):
            yield from _differing_paths(*pair, f"{path}[{number}]", allow_extra)
    # Comparing the text keeps 0.0 apart from -0.0.
    elif stated != expected or (isinstance(stated, float) and repr(stated) != repr(expected)):
        yield path
