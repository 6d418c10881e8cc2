"""``evalledger demo``."""

import secrets
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from ...ledger.errors import EvidenceError, InputError
from ...ledger.format.leaf import Leaf
from ...ledger.store.files import write_file
from ...projections.common.document import Block, Heading, Table, finding_lines
from ...projections.render.html import render_html
from ...projections.report.assurance import verdict_line
from ...projections.report.build import build_report
from ...projections.report.kinds import all_subjects
from ..example.demo.campaign import STUDY
from ..example.demo.comparison import COMPARISON
from ..example.demo.outsider import check_as_an_outsider
from ..example.demo.selector import selector_effects
from ..example.demo.stage import Stage
from ..example.demo.steps import STEPS
from ..example.demo.tamper import edit_a_copy
from ..operations.home import Home
from ..operations.ledgers import create_ledger, writing
from ..operations.locations import open_source
from .options import JsonOption
from .output import finish, progress
from .reading import audited_ledger

_ORIGIN = "evalledger-demo/"


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path("evalledger-demo"),
    units: Annotated[int, typer.Option(min=1, max=10**6, help="Tasks of the toy help desk.")] = 120,
    as_json: JsonOption = False,
) -> None:
    """Compare toy systems against a pass mark, run every other protocol, and catch an edit.

    DIR gets evalledger.db, two reports, an excerpt and its review. Tasks and scores are synthetic.

    Example: evalledger demo --units 300
    """
    path, page, home = folder / "evalledger.db", folder / "report.html", Home()
    recorded = _set_aside(path)
    fingerprint = create_ledger(str(path), home, _ORIGIN + secrets.token_hex(8), "demo")
    with TemporaryDirectory() as scratch:
        with writing(str(path), home) as writer, progress("Recording") as update:
            for done, step in enumerate(STEPS):
                update(done, len(STEPS))
                recorded += step(Stage(str(path), home, writer, Path(scratch), units))
        outsider = check_as_an_outsider(str(path), home, Path(scratch), folder)
        with audited_ledger(str(path)) as audited:
            ids = [subject.id for _, subject in all_subjects(audited)]
            by_study = {each.rpartition("-")[0]: each for each in ids}
            lead, paired = (build_report(audited, by_study[each]) for each in (COMPARISON, STUDY))
            effects = selector_effects(audited)
            write_file(page, render_html(lead, audited).encode())
            write_file(folder / f"{STUDY}.html", render_html(paired, audited).encode())
        edited = edit_a_copy(path, Path(scratch) / "edited.db")
        with audited_ledger(str(Path(scratch) / "edited.db")) as copy:
            caught = [each for each in copy.findings if each.fails]
    if not caught:
        raise EvidenceError("the audit missed an edit to a copy; please report this")
    blocks: list[Block | str] = [
        Heading("Do we ship? Three toy systems, and a pass mark that was sealed first"),
        *lead.decision_lines,
        *_result(lead.blocks)[1:2],
        Heading("All that was recorded"),
        *recorded,
        *_result(paired.blocks),
        Heading("Effect of the selector"),
        effects,
        Heading(f"Audit of all {audited.count:,} events"),
        verdict_line(audited.verdict(), audited.findings),
        Heading(f"Audit of a copy, with one score edited in event {edited}"),
        *finding_lines(caught[:1]),
        verdict_line(copy.verdict(), copy.findings),
        *outsider.blocks,
        "",
        f"Wrote {path} and {page}. Try: evalledger list --ledger {path}",
    ]
    data = {
        "verdict": audited.verdict(),
        "id": paired.name,
        "comparison": lead.name,
        "criteria": lead.data["criteria"],
        "fingerprint": fingerprint,
        "ledger": str(path),
        "report": str(page),
        "events": audited.count,
        "edited_copy": {"verdict": copy.verdict(), "findings": [caught[0].as_json()]},
        "outsider": outsider.data,
    }
    finish(data, blocks, as_json=as_json, verdict=audited.verdict())


def _result(blocks: Sequence[Block]) -> Sequence[Block]:
    """Return a report's first table, with its heading and the line that explains it."""
    table = next(place for place, block in enumerate(blocks) if isinstance(block, Table))
    return blocks[table - 1 : table + 2]


def _set_aside(path: Path) -> list[str]:
    """Keep an earlier demo's ledger under another name: someone may have recorded work in it."""
    if not path.exists():
        return []
    with closing(open_source(str(path))) as source:
        first = next(source.rows(), None)
    if first is None or not (leaf := Leaf.parse(first.leaf)).body.origin.startswith(_ORIGIN):
        raise InputError(f"{path} is a ledger of your own; give the demo another folder")
    kept = path.with_name(f"earlier-{leaf.id[:8]}.db")
    for suffix in ("-wal", "-shm", "-lock", ""):
        if (side := Path(f"{path}{suffix}")).exists():
            side.replace(f"{kept}{suffix}")
    return [f"Moved the earlier demo's ledger to {kept}."]
