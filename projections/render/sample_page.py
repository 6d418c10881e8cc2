"""A sample as one HTML file that needs no network and runs no script."""

from importlib.resources import files

from ..common.document import printable
from ..recheck.listing import SampleListing


def render_sample_page(listing: SampleListing) -> str:
    """Write the page. Every text in it is escaped."""
    from jinja2 import Environment, StrictUndefined
    from markupsafe import Markup

    def as_text(value: object) -> str:
        return value if isinstance(value, Markup) else printable(str(value))

    environment = Environment(
        autoescape=True,
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    folder = files(__package__ or __name__)
    template = environment.from_string(folder.joinpath("sample.html.jinja").read_text("utf-8"))
    style = Markup(folder.joinpath("report.css").read_text("utf-8"))
    return template.render(listing=listing, style=style)
