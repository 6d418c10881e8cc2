"""``evalledger exploration``.

A host waits for each role to start, so what only ``export`` needs is imported there.
"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ...domain.formats.chainlesschain.values import Role
from ...ledger.errors import EvidenceError, InputError
from ...ledger.store.files import write_output
from ...projections.common.document import counted
from ..operations.home import Home
from ..runners.exploration.remote import serve as serve_role
from ..runners.exploration.role import handlers_of
from ..usercode.loading import function_named, importing_from
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish

app = typer.Typer(help="Serve one role of an exploration, or export one as a case file.")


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
    from ...domain.exploration.aggregate import load_exploration
    from ...domain.exploration.state import PREFIX
    from ...projections.exploration.report import KIND, case_for
    from ...projections.report.kinds import find_subject
    from ...projections.report.withholding import withheld
    from ..importers.chainlesschain_case import case_text
    from .reading import audited_ledger, caution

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
