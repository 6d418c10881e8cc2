"""``evalledger erase``."""

from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.store.postgres_url import is_url
from ...projections.common.document import Block, Table, Text, counted
from ..operations import erasure
from ..operations.home import Home
from ..operations.keys import stated, unsealed_advice
from ..operations.ledgers import writing
from ..operations.locations import locate
from .options import JsonOption, LedgerOption
from .output import finish
from .reading import audited_ledger

_LISTED = 20
_SERVER_LOG = "The server's write-ahead log may hold the text until PostgreSQL overwrites it."


def erase(
    references: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[REF]...", help="Attachments; or events, cells or subjects, for all of theirs."
        ),
    ] = None,
    reason: Annotated[str, typer.Option(help="Why. It is signed, so do not quote the text.")] = "",
    name: Annotated[
        list[str] | None, typer.Option(help="Only what events attach under this name.")
    ] = None,
    containing: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Only those with this text; without REF, anywhere."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them; change nothing.")] = False,
    complete: Annotated[
        bool, typer.Option("--finish", help="Only complete an erasure that was interrupted.")
    ] = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Sign an erasure, then remove users' text from the ledger for good. This needs an admin key.

    Example: evalledger erase --containing "ada@example.org" --reason "asked to be forgotten"
    """
    location, home = locate(ledger), Home()
    beyond = [_SERVER_LOG] if is_url(location) else []
    if complete:
        if references or name or containing or dry_run:
            raise InputError("--finish chooses nothing, and is no dry run; give it alone")
        with writing(location, home) as writer:
            signed = erasure.remove_signed(writer, home)
        line = f"Nothing is left of {counted(len(signed), 'erased attachment')}."
        data = {"attachments": signed, "erased": True, "events": list[int]()}
        finish(data, [line, *beyond], as_json=as_json)
    reason = stated(reason, "--reason")
    if containing and containing in reason:
        raise InputError("the reason quotes the text, and is signed for ever; word it otherwise")
    with audited_ledger(ledger) as audited:
        chosen = erasure.choose(audited, references or (), name or (), containing)
        remnants = erasure.remaining(audited, containing, chosen) if containing else []
        if audited.view is not None:
            # The erasure deletes this file, which Windows allows only once it is closed.
            audited.view.file.close()
    rows = [(str(index), own, digest) for digest, (index, own) in chosen.items()]
    blocks: list[Block | str] = [Table(("Event", "Name", "Attachment"), rows[:_LISTED])]
    if len(rows) > _LISTED:
        blocks.append(f"  and {len(rows) - _LISTED:,} more")
    if remnants:
        blocks.append(Text(erasure.remains_sentence(remnants), "inconclusive"))
    listed = {"attachments": list(chosen), "remains": [vars(each) for each in remnants]}
    count = counted(len(chosen), "attachment")
    if dry_run:
        data = {**listed, "erased": False, "events": []}
        finish(data, [*blocks, f"Would erase {count}. Nothing was changed."], as_json=as_json)
    with writing(location, home) as writer:
        events = erasure.erase(writer, home, list(chosen), reason)
        sealed = writer.seal_if_possible() is not None
    blocks += [
        f"Erased {count}. Earlier backups, archives, receipts and reports keep what they hold.",
        *beyond,
        *unsealed_advice(sealed),
    ]
    data = {**listed, "erased": True, "events": events, "sealed": sealed}
    finish(data, blocks, as_json=as_json)
