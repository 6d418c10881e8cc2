"""Filling the templates of pages, in which every value is escaped."""

from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from ..common.document import counted, printable
from ..tasks import wording
from . import charts, graphs, transcripts
from .tables import LONG_CELL, numeric_columns, too_wide

MOST_ROWS = 300


def fill(template: str, values: Mapping[str, object]) -> str:
    """Fill a template, which is named by its folder and file, such as ``render/report``."""
    return _environment().get_template(f"{template}.html.jinja").render(values)


@cache
def source(name: str) -> str:
    """Return a template, style sheet or script, such as ``render/report.css``."""
    projections = __name__.rsplit(".", 2)[0]
    return files(projections).joinpath(*name.split("/")).read_text("utf-8")


def policy_hash(text: str) -> str:
    """Return the term by which a content security policy allows exactly this script or style."""
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _as_text(value: object) -> str:
    return value if isinstance(value, Markup) else printable(str(value))


def _kind_of(block: object) -> str:
    return type(block).__name__


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(source),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = {
        "charts": charts,
        "counted": counted,
        "graphs": graphs,
        "kind_of": _kind_of,
        "long_cell": LONG_CELL,
        "most_rows": MOST_ROWS,
        "numeric_columns": numeric_columns,
        "too_wide": too_wide,
        "transcripts": transcripts,
        "wording": wording,
    }
    environment.globals.update(helpers)  # pyright: ignore
    return environment
