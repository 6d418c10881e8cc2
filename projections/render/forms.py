"""The forms that a report can be written in, chosen by a file's name."""

import json
from pathlib import PurePath
from typing import Literal

from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ..report.build import Report
from .flat_table import FlatTable
from .markdown import render_markdown
from .sheet import render_csv

Form = Literal["html", "markdown", "csv", "json", "junit"]
FileForm = Form | Literal["parquet"]

_FORMS: dict[str, FileForm] = {
    ".html": "html",
    ".htm": "html",
    ".md": "markdown",
    ".csv": "csv",
    ".parquet": "parquet",
    ".json": "json",
    ".xml": "junit",
}


def form_of(path: PurePath) -> FileForm:
    """Return the form that a file's suffix asks for, or raise InputError."""
    if (form := _FORMS.get(path.suffix.lower())) is None:
        suffixes = ".html, .md, .csv, .parquet, .json or .xml"
        raise InputError(f"{path}: a report's name must end in {suffixes}")
    return form


def render_file(
    report: Report, form: FileForm, audited: Audited, table: str | None, *, with_text: bool
) -> bytes:
    """Return the bytes of a report's file, in a form of text or as Parquet."""
    if form == "parquet":
        return FlatTable(report, table).as_parquet()
    return render(report, form, audited, table, with_text=with_text).encode()


def render(
    report: Report,
    form: Form,
    audited: Audited,
    table: str | None = None,
    *,
    with_text: bool = False,
) -> str:
    """Write a report in one form of text.

    ``table`` chooses what a CSV file holds, and ``with_text`` whether a page holds users' text.
    """
    # Pages and XML have imports of their own, which the other forms should not wait for.
    match form:
        case "html":
            from .html import render_html

            return render_html(report, audited, with_text=with_text)
        case "markdown":
            return render_markdown(report)
        case "csv":
            return render_csv(report, table)
        case "json":
            return (
                json.dumps(report.data, indent=2, allow_nan=False).replace("\x7f", "\\u007f") + "\n"
            )
        case "junit":
            from .junit import render_junit

            figures = report.figures
            summary = " ".join([figures.finding, *figures.context])
            return render_junit(
                report.name,
                report.findings,
                figures.decisions,
                strict=report.strict,
                summary=summary,
            )
