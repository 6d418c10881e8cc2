"""``evalledger retract``."""

from pathlib import Path
from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.format.text import decode_text
from ...ledger.store.files import read_file
from ..operations.home import Home
from ..operations.keys import stated, unsealed_advice
from ..operations.ledgers import writing
from ..operations.locations import locate
from ..operations.retraction import drafts, find_stream, find_tasks, indexed_stream
from .options import JsonOption, LedgerOption
from .output import finish
from .reading import audited_ledger

_MAX_TASKS_FILE = 32 << 20


def retract(
    reference: Annotated[str, typer.Argument(metavar="REF", help="A campaign, a cell or a run.")],
    reason: Annotated[str, typer.Option(help="Why; it is signed, and shown in every report.")],
    task: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this task of it; may be repeated.")
    ] = None,
    tasks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only these tasks, one id a line.")
    ] = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Sign that some results should not be relied on. This cannot be undone, and removes nothing.

    Example: evalledger retract helpdesk --task test-0000a --reason "the answer was in the prompt"
    """
    reason, typed = stated(reason, "--reason"), [*(task or ()), *(_lines(tasks) if tasks else ())]
    with writing(locate(ledger), Home()) as writer:
        stream = indexed_stream(writer, reference) or _audited_stream(ledger, reference)
        named = find_tasks(writer, stream, typed)
        events = writer.decide(lambda context: drafts(context, stream, named, reason))
        sealed = writer.seal_if_possible() is not None
    lines = [
        *(f"Event {event.index} {event.fact.summary()}" for event in events),
        f"See what rests on that with: evalledger why --forward {events[0].index}",
        *unsealed_advice(sealed),
    ]
    indexes = [event.index for event in events]
    data = {"stream": stream, "tasks": named, "events": indexes, "sealed": sealed}
    finish(data, lines, as_json=as_json)


def _audited_stream(ledger: str | None, reference: str) -> str:
    with audited_ledger(ledger) as audited:
        return find_stream(audited, reference)


def _lines(path: Path) -> list[str]:
    try:
        text = decode_text(read_file(path, _MAX_TASKS_FILE))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it as UTF-8") from None
    # No task at all would mean the whole campaign or run.
    if not (lines := [line.strip() for line in text.splitlines() if line.strip()]):
        raise InputError(f"{path} lists no task; give one id a line")
    return lines
