"""A report as Markdown, short enough for a pull request."""

import re
from collections.abc import Iterable, Iterator

from ..common.document import Block, Fields, Heading, Lead, Table, Text, finding_lines, printable
from ..report.build import Report
from .tables import numeric_columns

MOST_ROWS = 40

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=](?!\d)|(?<=\d)[.)](?= )")
# A forge makes links, mentions and emoji of these even when they are escaped.
_LIVE = re.compile(r"@|#(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)", re.IGNORECASE)


def render_markdown(report: Report) -> str:
    """Write a report as Markdown."""
    figures, provenance = report.figures, report.provenance
    steps = [[each.place, each.time, each.what, each.signer] for each in provenance.timeline]
    timeline = [Table(("Event", "Signer's clock", "What", "Signed by"), steps)] if steps else []
    findings = finding_lines(report.findings)
    if len(findings) > MOST_ROWS:
        findings[MOST_ROWS:] = [Text(f"And {len(findings) - MOST_ROWS:,} more.")]
    sections = {
        "Result": figures.blocks,
        "Completeness": figures.completeness,
        "Provenance": [*timeline, *figures.provenance, *provenance.roles()],
        "Findings": findings or [Text("The audit found nothing to report.")],
    }
    parts = [
        f"# {escaped(report.title)}",
        *map(_opening_line, report.opening),
    ]
    statements = [*map(Text, report.statements), report.evidence_terms]
    parts += _blocks([*figures.cautions, report.identity, *statements])
    for name, blocks in sections.items():
        if written := list(_blocks(blocks)):
            parts += [f"## {name}", *written]
    return "\n\n".join(parts) + "\n"


def _opening_line(line: Text) -> str:
    """Set the finding, the criteria and the verdict in bold, but not the context."""
    if isinstance(line, Lead) or line.tone != "plain":
        return f"**{escaped(line.text)}**"
    return escaped(line.text)


def escaped(text: str) -> str:
    """Escape text so that Markdown makes no markup or link of it."""
    text = _MARKUP.sub(r"\\\g<0>", printable(text).strip())
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _LIVE.sub(r"\g<0>&NoBreak;", text)


def _blocks(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Heading():
                yield f"### {escaped(block.text)}"
            case Text():
                yield ("" if block.tone == "plain" else "> ") + escaped(block.text)
            case Fields():
                yield "\n".join(f"- {escaped(name)}: {escaped(text)}" for name, text in block.pairs)
            case Table():
                yield from _table(block)
            case _:
                pass


def _table(table: Table) -> Iterator[str]:
    rule = ["--:" if numeric else "---" for numeric in numeric_columns(table)]
    rows = [map(escaped, table.columns), rule, *(map(escaped, r) for r in table.rows[:MOST_ROWS])]
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if len(table.rows) > MOST_ROWS:
        yield f"The first {MOST_ROWS} of {len(table.rows):,} rows. The report's JSON has them all."
