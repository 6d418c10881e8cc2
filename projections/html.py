"""A report as one HTML file that needs no network and runs no script."""

from importlib.resources import files

from .document import printable
from .report import Report


def render_html(report: Report) -> str:
    from jinja2 import Environment, StrictUndefined

    def as_text(value: object) -> str:
        return printable(str(value))

    environment = Environment(
        autoescape=True,
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    source = files(__package__ or __name__).joinpath("report.html.jinja").read_text("utf-8")
    blocks = [(type(block).__name__, block) for block in report.blocks]
    return environment.from_string(source).render(title=report.title, blocks=blocks)
