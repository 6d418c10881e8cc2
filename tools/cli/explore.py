"""``evalledger explore``."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from ...projections.common.document import Heading, counted
from ...projections.report.kinds import find_subject
from ...projections.report.withholding import figures_of, withheld
from ..runners.exploration.api import hosting
from ..runners.exploration.config import read_exploration
from ..runners.exploration.schedule import follow
from ..usercode.loading import importing_from
from .options import JsonOption, LedgerOption
from .output import finish, progress
from .reading import audited_ledger, caution


def explore(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The exploration.")],
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run or resume an exploration: broad rounds, a merge, deep rounds and an evaluation.

    Example: evalledger explore exploration.toml
    """
    with redirect_stdout(sys.stderr), importing_from(file.parent):
        spec = read_exploration(file)
        planned = spec.broad_rounds * len(spec.branches) + spec.deep_rounds + 2
        taken = 0
        with hosting(spec, ledger) as host, progress("Exploring") as update:
            for taken, _ in enumerate(follow(host, spec), 1):
                update(taken, planned)
            memory = host.frozen_memory()
    with audited_ledger(ledger) as audited:
        kind, subject = find_subject(audited, host.id)
        shown, failed = figures_of(kind, subject, audited), withheld(subject, audited)
        caution(audited)
    data = {
        "id": subject.id,
        "status": subject.status,
        "new_steps": taken,
        **shown.data,
        "memory": None if failed else memory,
    }
    ending = [
        Heading(f"Took {counted(taken, 'step')}; the exploration is {subject.status}."),
        *([_OPEN] if subject.status == "open" else []),
        f"See what stands behind it with: evalledger report {subject.id}",
    ]
    finish(
        data,
        [Heading(f"Exploration {subject.id}"), *shown.blocks, *shown.provenance, *ending],
        as_json=as_json,
        verdict="failed" if failed else "passed",
    )


_OPEN = "Run it again to retry a merge or evaluation that failed, or raise deep_rounds to go on."
