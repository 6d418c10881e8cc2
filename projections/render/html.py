"""A report as one HTML file that needs no network and runs no script."""

from functools import cache, partial
from importlib.resources import files

from ...ledger.audit.audited import Audited
from ...ledger.findings import Finding
from ..common.document import gravest_first, printable
from ..common.events import short_stream
from ..common.links import Linked, SourceEvents, at, events_of_streams
from ..common.pictures import Grid
from ..report.build import Report
from .grids import tiling_of
from .panels import Panels
from .tables import LONG_CELL, numeric_columns, too_wide

MOST_ROWS = 300


def render_html(report: Report, audited: Audited) -> str:
    """Write the page. ``audited`` must still be open: the page quotes its events."""
    # Only a page needs these, and the other commands should not wait for them.
    from jinja2 import Environment, FunctionLoader, StrictUndefined
    from markupsafe import Markup

    from . import charts, graphs

    def as_text(value: object) -> str:
        return value if isinstance(value, Markup) else printable(str(value))

    def kind_of(block: object) -> str:
        return type(block).__name__

    def address(text: str) -> str | None:
        return panels.href(text.behind) if isinstance(text, Linked) else None

    @cache
    def whole(stream: str) -> SourceEvents:
        return events_of_streams(audited, short_stream(stream), [stream])

    def place_of(finding: Finding) -> str | None:
        """A finding of no single event leads to those of its stream."""
        if finding.index is not None:
            return panels.href(at(finding.index))
        return panels.href(whole(finding.stream)) if finding.stream else None

    panels, figures = Panels(audited), report.figures
    grids = sum(isinstance(block, Grid) for block in (*figures.blocks, *figures.completeness))
    environment = Environment(
        loader=FunctionLoader(_source),
        autoescape=True,
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = {
        "address": address,
        "charts": charts,
        "draw_chart": partial(charts.draw_chart, href=panels.href),
        "draw_graph": partial(graphs.draw_graph, href=panels.href),
        "graphs": graphs,
        "href": panels.href,
        "kind_of": kind_of,
        "long_cell": LONG_CELL,
        "most_rows": MOST_ROWS,
        "numeric_columns": numeric_columns,
        "place_of": place_of,
        "tiling_of": partial(tiling_of, grids=grids),
        "too_wide": too_wide,
    }
    return environment.get_template("report.html.jinja", globals=helpers).render(
        report=report,
        findings=gravest_first(report.findings),
        gather_panels=panels.gather,
        style=Markup(_source("report.css")),
    )


def _source(name: str) -> str:
    return files(__package__ or __name__).joinpath(name).read_text("utf-8")
