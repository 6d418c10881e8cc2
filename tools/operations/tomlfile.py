"""Reading a TOML file as editors on any system save it."""

import tomllib
from pathlib import Path
from typing import Any

from ...ledger.errors import InputError
from ...ledger.format.text import decode_text
from ...ledger.store.files import read_file

MAX_TOML = 4 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """Return the file's data, or raise InputError."""
    data = read_file(path, MAX_TOML)
    try:
        return tomllib.loads(decode_text(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}; mend that line") from None
