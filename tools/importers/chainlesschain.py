"""ChainlessChain case files: ``{plan, manifest, publicKeys, snapshot, bundle}``."""

from typing import Any, cast

from .interface import Checked, Format, Options
from .source import Source

_PARTS = ("plan", "manifest", "snapshot", "bundle")


def recognises(source: Source) -> bool:
    """Whether the source is a case file, even one that lacks a part."""
    members = source.members
    if all(name in members for name in (*_PARTS, "publicKeys")):
        return True
    # A case that lacks a part is still one, and is told what it lacks.
    parts: list[Any] = [members.get(name) for name in _PARTS]
    schemas = (str(cast("dict[str, Any]", p).get("schema")) for p in parts if isinstance(p, dict))
    return any(schema.startswith("chainlesschain.pm-exploration-") for schema in schemas)


def check(source: Source, _: Options) -> Checked:
    """Check a case file, loading the code for that only now."""
    from .chainlesschain_case import check_case

    return check_case(source)


FORMAT = Format(recognises, check)
