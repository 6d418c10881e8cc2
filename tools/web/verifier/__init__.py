"""The static page on which a reviewer verifies a receipt.

Its script is a second implementation of ``docs/receipts.md`` and ``docs/format.md``, and shares
no code with ours.
"""

import json
from hashlib import sha256
from importlib.resources import files

from ....ledger.format.encoding import to_base64
from ....ledger.rules.aggregate import Catalog

_SCRIPTS = (
    "bytes.js",
    "ed25519.js",
    "formats.js",
    "cautions.js",
    "checks.js",
    "summary.js",
    "page.js",
)


def type_table(catalog: Catalog) -> list[dict[str, object]]:
    """Return the role and the pattern of streams of each type and schema."""
    return [
        {"type": fact.TYPE, "schema": fact.SCHEMA, "role": fact.ROLE, "streams": aggregate.streams}
        for aggregate in catalog.aggregates
        for fact in aggregate.facts
    ]


def render_page(catalog: Catalog) -> str:
    """Return one HTML file, whose own security policy forbids it any use of the network."""
    from jinja2 import Template

    table = json.dumps(type_table(catalog), indent=1).replace("<", "\\u003c")
    script = "\n".join(['"use strict";', f"const TYPES = {table};", *map(_read, _SCRIPTS)])
    style = _read("page.css")
    return Template(_read("page.html.jinja"), keep_trailing_newline=True).render(
        script=script, style=style, script_hash=_hash(script), style_hash=_hash(style)
    )


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + to_base64(sha256(text.encode()).digest()).decode()
