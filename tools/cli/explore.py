"""``evalledger explore`` and ``evalledger exploration``."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from ...domain.exploration.aggregate import load_exploration
from ...domain.exploration.state import PREFIX
from ...domain.formats.chainlesschain.values import Role
from ...ledger.errors import EvidenceError, InputError
from ...ledger.store.files import write_output
from ...projections.common.document import Heading, counted
from ...projections.exploration.report import KIND, case_for
from ...projections.report.kinds import find_subject
from ...projections.report.withholding import figures_of, withheld
from ..importers.chainlesschain_case import case_text
from ..operations.home import Home
from ..runners.exploration.api import hosting
from ..runners.exploration.config import read_exploration
from ..runners.exploration.remote import serve as serve_role
from ..runners.exploration.schedule import follow
from ..runners.exploration.wiring import handlers_of
from ..usercode.loading import function_named, importing_from
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish, progress
from .reading import audited_ledger, caution

app = typer.Typer(help="Serve one role of an exploration, or export one as a case file.")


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


@app.command()
def serve(
    role: Annotated[Role, typer.Argument(help="The role to serve.")],
    key: Annotated[
        str,
        typer.Option(
            metavar="FILE", help="Its private key, or the public key of one in ssh-agent."
        ),
    ],
    handler: Annotated[str, typer.Option(metavar="MODULE:FUNCTION", help="Its handler.")],
    prepare: Annotated[
        str | None, typer.Option(metavar="MODULE:FUNCTION", help="A grader's hook.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Serve one role to a host, on standard input and output. It needs no ledger.

    The host starts this itself: give it as a role's `command` in the exploration's file.

    Example: evalledger exploration serve grader --key grader.pem --handler agent:grade
    """
    if prepare and role != "grader":
        raise InputError("only the grader has a --prepare hook")
    if sys.stdin.isatty():
        raise InputError("a host starts this command; give it as a role's `command` in the file")
    signer = Home().named_signer(key)
    with importing_from(Path()):
        serve_role(
            role,
            signer,
            lambda: handlers_of(
                function_named(handler), function_named(prepare) if prepare else None
            ),
        )


@app.command()
def export(
    typed: Annotated[str, typer.Argument(metavar="ID", help="An exploration; see `list`.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The case file to write.")],
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write an exploration as a ChainlessChain case file.

    Example: evalledger exploration export helpdesk-memory -o case.json
    """
    with audited_ledger(ledger, trust) as audited:
        kind, subject = find_subject(audited, typed)
        if kind is not KIND:
            raise InputError(f"{subject.id} is a {kind.name}, not an exploration")
        if withheld(subject, audited):
            raise EvidenceError(f"{subject.id} did not pass the audit", audited.findings)
        case = case_for(subject, audited)
        view = load_exploration(audited.context, PREFIX + subject.id)
        left_out = view.beyond_case() if view else []
        verdict = caution(audited)
    write_output(output, case_text(case))
    lines = [f"Wrote {counted(len(case.receipts), 'receipt')} to {output}."]
    if left_out:
        lines.append(f"Left out, since the format has no place for them: {', '.join(left_out)}.")
    data = {"id": subject.id, "path": str(output), "left_out": left_out}
    finish(data, lines, as_json=as_json, verdict=verdict)
