"""Reading a TOML file as editors on any system save it."""

import re
import tomllib
from pathlib import Path
from typing import Any

from ...ledger.errors import InputError
from ...ledger.format.text import decode_text
from ...ledger.store.files import read_file

MAX_TOML = 4 << 20
MAX_KEY_DOTS = 32
MAX_DOTS = 200_000

_WORD = r"""(?:[A-Za-z0-9_-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_STEP = re.compile(rf"[ \t]*+{_WORD}[ \t]*+\.")
# A key begins a line, or follows a bracket or a comma. Past the limit, its end does not matter.
_DOTTED_KEY = re.compile(
    rf"(?:^|[\[{{,])((?:{_STEP.pattern}){{{MAX_KEY_DOTS + 1}}}"
    rf"|(?:{_STEP.pattern})++(?=[ \t]*+{_WORD}[ \t]*+[=\]]))",
    re.MULTILINE,
)


def read_toml(path: Path) -> dict[str, Any]:
    """Return the file's data, or raise InputError."""
    data = read_file(path, MAX_TOML)
    try:
        text = decode_text(data)
        _require_shallow_keys(text, path)
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}; mend that line") from None


def _require_shallow_keys(text: str, path: Path) -> None:
    """Refuse keys with many dots. The parser's memory grows with the square of their number."""
    total = 0
    for key in _DOTTED_KEY.finditer(text):
        dots = len(_STEP.findall(key[1]))
        total += dots
        if dots > MAX_KEY_DOTS or total > MAX_DOTS:
            line = text.count("\n", 0, key.end()) + 1
            raise InputError(
                f"{path}, line {line}: nested too deeply. The limit is {MAX_KEY_DOTS} dots in a "
                f"key, and {MAX_DOTS:,} in all keys"
            )
