"""``evalledger gate``."""

import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from shlex import quote
from typing import Annotated, NoReturn

import typer

from ...domain.campaign.gate_events import GateAnswer, GateApproved, GateRejected, GateRevoked
from ...ledger.errors import InputError
from ...ledger.findings import Verdict
from ...ledger.rules.history import History
from ...ledger.store.files import write_output
from ...projections.campaign.gates import Gate, choose, describe, gates_in
from ...projections.common.document import Block, Table, counted
from ..operations.gates.answers import answer_file, approver_key, draft_answer, submit_answers
from ..operations.gates.remote import RequestFile
from ..operations.home import Home
from ..operations.ledgers import writing
from ..operations.locations import locate
from ..operations.receipts import make_receipt
from ..runners.campaign.gate_request import request_gates
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish, show
from .reading import audited_ledger, caution
from .studies import StudyOptions, loaded_study, with_study_options

app = typer.Typer(
    help="Ask for, give and withdraw approval to run.\n\nExample: evalledger gate request",
    rich_markup_mode=None,
)

_Which = Annotated[
    str | None,
    typer.Argument(metavar="GATE", help="A request file, or a scope, study or target."),
]
_RequestOutput = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write a request file for an approver.")
]


@app.command()
@with_study_options
def request(
    named: StudyOptions,
    output: _RequestOutput = None,
    probes: Annotated[int, typer.Option(min=1, max=10, help="Tasks to check for each model.")] = 1,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that the arena resets and the baseline repeats, and ask for approval on that evidence.

    Example: evalledger gate request -o request.json
    """
    with writing(locate(ledger), Home()) as writer:
        with loaded_study(named, writer) as study:
            streams = request_gates(writer, study, probes)
        with writer.view() as view:
            gates = [gate for gate in gates_in(view) if gate.stream in streams]
    failed = any(gate.request.shortcomings(gate.plan) for gate in gates)
    if failed:
        last = "Recorded the request, which cannot be approved. Mend the arena, and ask again."
        if any(gate.status == "approved" for gate in gates):
            last += " An earlier approval still stands; its approver can revoke it."
    elif output is None:
        last = "Recorded the request. An approver answers it with: evalledger gate approve"
    else:
        last = _write_request(gates, output, ledger)
    _finish(gates, last, as_json, "failed" if failed else "passed")


@app.command()
def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The request file to write.")],
    which: _Which = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a request file again, with the keys and answers recorded since.

    Example: evalledger gate export -o request.json
    """
    with audited_ledger(ledger) as audited:
        gates = choose(gates_in(audited.sound()), which)
    _finish(gates, _write_request(gates, output, ledger), as_json)


@app.command("list")
def list_gates(
    trust: TrustOption = None, ledger: LedgerOption = None, as_json: JsonOption = False
) -> None:
    """List every gate, and how it stands.

    Example: evalledger gate list
    """
    with audited_ledger(ledger, trust) as audited:
        gates, verdict = gates_in(audited.sound()), caution(audited)
    rows = [(g.scope[:12], g.plan.campaign_id, g.request.target, g.status) for g in gates]
    shown = Table(("Scope", "Campaign", "Target", "Status"), rows) if rows else "There is no gate."
    finish([gate.as_json() for gate in gates], [shown], as_json=as_json, verdict=verdict)


@app.command("show")
def show_gate(
    which: _Which = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify a request and show what it asks, without answering.

    Example: evalledger gate show request.json --trust FINGERPRINT
    """
    if which is not None and Path(which).is_file():
        gates = choose(gates_in(RequestFile(Path(which), Home(), trust or ())), None)
        _finish(gates, "This is how it stood when the file was written.", as_json)
    with audited_ledger(ledger, trust) as audited:
        gates, verdict = choose(gates_in(audited.sound()), which), caution(audited)
    _finish(gates, "Nothing was signed.", as_json, verdict)


def _answering(kind: type[GateAnswer], verb: str, summary: str) -> Callable[..., None]:
    def answer(
        which: _Which = None,
        reason: Annotated[str, typer.Option(help="Why; it stays on the record.")] = "",
        output: Annotated[
            Path | None, typer.Option("--output", "-o", help="For a request file: your answer.")
        ] = None,
        key: Annotated[
            str,
            typer.Option(help="Your approver key: its id's start, its file, or its public key."),
        ] = "",
        yes: Annotated[
            bool, typer.Option("--yes", "-y", help="Do not ask, on a terminal.")
        ] = False,
        trust: TrustOption = None,
        ledger: LedgerOption = None,
        as_json: JsonOption = False,
    ) -> None:
        fact, home = kind(reason=reason), Home()
        if not re.fullmatch("[0-9a-fA-F]*", key):
            key = home.named_signer(key).id
        if which is not None and Path(which).is_file():
            if output is None:
                raise InputError("say where your answer goes: -o answer.json")
            file = RequestFile(Path(which), home, trust or ())
            gates = _confirmed(choose(gates_in(file), None), verb, yes)
            signers = [approver_key(home, file, file.size, gate, key) for gate in gates]
            answers = [file.answer(g, fact, s) for g, s in zip(gates, signers, strict=True)]
            write_output(output, answer_file([leaf for leaves in answers for leaf in leaves]))
            submit = f"evalledger gate submit {quote(output.name)}"
            last = f"Wrote {output}. It counts once the operator runs: {submit}"
            _finish(_now(file, gates), last, as_json)
        if output is not None:
            raise InputError(f"-o goes with a request file, and {which or 'none'} is not one")
        with writing(locate(ledger), home) as writer:
            with writer.view() as view:
                gates = choose(_open_to(kind, gates_in(view)), which)
                signers = [approver_key(home, view, view.size, gate, key) for gate in gates]
            _confirmed(gates, verb, yes)
            writer.decide(lambda _: map(draft_answer, gates, [fact] * len(gates), signers))
            with writer.view() as view:
                gates = _now(view, gates)
        _finish(gates, f"Recorded {kind.TYPE}, signed by key {signers[0].id[:8]}.", as_json)

    answer.__doc__ = (
        f"{summary} It shows the request, and asks first on a terminal.\n\n"
        f"Example: evalledger gate {verb} request.json --trust FINGERPRINT -o answer.json"
    )
    return answer


for _kind, _verb, _summary in (
    (GateApproved, "approve", "Approve a request, for its exact plan alone."),
    (GateRejected, "reject", "Reject a request, which outweighs any approval."),
    (GateRevoked, "revoke", "Withdraw your approval, so that no further cell starts."),
):
    app.command(_verb)(_answering(_kind, _verb, _summary))


@app.command()
def submit(
    file: Annotated[Path, typer.Argument(help="What an approver wrote with -o.")],
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Record an answer that was signed on another machine.

    Example: evalledger gate submit answer.json
    """
    with writing(locate(ledger), Home()) as writer:
        events = submit_answers(writer, file)
        streams = {event.stream.parent for event in events}
        with writer.view() as view:
            gates = [gate for gate in gates_in(view) if gate.stream in streams]
    last = f"Recorded {counted(len(events), 'answer')}." if events else "It is recorded already."
    _finish(gates, last, as_json)


def _open_to(kind: type[GateAnswer], gates: Sequence[Gate]) -> Sequence[Gate]:
    """Return the gates that can take this kind of answer.

    A revocation is meant for an approved gate, even if a later one awaits its answer.
    """
    if kind is GateRevoked:
        return [gate for gate in gates if gate.status == "approved"] or gates
    return gates


def _confirmed(gates: list[Gate], verb: str, yes: bool) -> list[Gate]:
    if not yes and sys.stdin.isatty():
        show(_described(gates), sys.stderr)
        if not typer.confirm(f"{verb.capitalize()} this?", err=True):
            raise InputError("nothing was signed")
    return gates


def _now(history: History, gates: Sequence[Gate]) -> list[Gate]:
    streams = {gate.stream for gate in gates}
    return [gate for gate in gates_in(history) if gate.stream in streams]


def _write_request(gates: Sequence[Gate], output: Path, ledger: str | None) -> str:
    streams = [each for g in gates for each in (g.stream, *(a.stream for a in g.answers))]
    made = make_receipt(locate(ledger), Home(), streams[0], plain=True, more_streams=streams)
    write_output(output, made.data)
    return (
        f"Wrote {output}. Give the approver this ledger's fingerprint by another way; they run: "
        f"evalledger gate approve {output.name} --trust {made.checked.fingerprint} -o answer.json"
    )


def _described(gates: Sequence[Gate]) -> list[Block]:
    return [block for gate in gates for block in describe(gate)]


def _finish(
    gates: Sequence[Gate], last: str, as_json: bool, verdict: Verdict = "passed"
) -> NoReturn:
    data = {"verdict": verdict, "gates": [gate.as_json() for gate in gates]}
    finish(data, [*_described(gates), last], as_json=as_json, verdict=verdict)
