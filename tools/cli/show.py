"""``evalledger show``."""

import json
import sys
from typing import Annotated

import typer

from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InputError
from ...ledger.rules.aggregate import Undecidable
from ...ledger.rules.erasures import ERASURES, NOTICES
from ...projections.common.document import Fields
from ...projections.common.events import (
    audited_json,
    find_event,
    signer_of,
    summary_of,
)
from ...projections.common.resolver import resolve
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish
from .reading import again_if_the_cache_fails, audited_ledger, caution


@again_if_the_cache_fails
def show(
    event: Annotated[
        str,
        typer.Argument(
            help="An index, or an event id or its first 8+ digits. With --task, an id from `list`."
        ),
    ],
    task: Annotated[
        str | None,
        typer.Option(
            "--task", metavar="TASK", help="Show this task, with each system side by side."
        ),
    ] = None,
    attachment: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print this attachment of it instead.")
    ] = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show one event in full, or what each system made of one task.

    Example: evalledger show helpdesk --task test-0003a
    """
    if task is not None:
        if attachment is not None:
            raise InputError("--attachment is for an event, and --task for a task; give one")
        # Tasks need every protocol's report, which one event does not.
        from .show_task import show_task

        show_task(event, task, trust, ledger, as_json=as_json)
    with audited_ledger(ledger, trust, rehash=False) as audited:
        index = find_event(audited, event)
        if index is None:
            raise InputError(
                f"{event!r} is neither an index nor an event id; see: evalledger log. "
                "For a task of a campaign or a run, add --task TASK"
            )
        found = next(audited.events_at([index]), None)
        if found is None:
            about = [each for each in audited.findings if each.index == index]
            error = EvidenceError if audited.verdict() == "failed" else InputError
            raise error(f"event {index} did not pass, so it is not shown", about)
        verdict = caution(audited)
        if attachment is not None:
            listing = f"evalledger show {index}"
            name = found.attachments[resolve(attachment, found.attachments, "attachment", listing)]
            text = _content(audited, name).decode(errors="backslashreplace")
            if not (as_json or sys.stdout.isatty()):
                sys.stdout.write(text)
                finish(None, [], as_json=False, verdict=verdict)
            data = {"attachment": name, "content": text}
            finish(data, text.splitlines(), as_json=as_json, verdict=verdict)
    fields = [
        ("Event", f"{found.index}  {found.id}"),
        ("Type", f"{found.fact.TYPE}: {summary_of(found, audited)}"),
        ("Stream", f"{found.stream}, version {found.version}"),
        ("Signed by", f"{signer_of(found, audited)}, who gave the time {found.time}"),
        *((f"Cites {name}", each) for name, cited in found.refs.items() for each in cited),
        *((f"Attachment {name}", digest) for name, digest in found.attachments.items()),
    ]
    lines = json.dumps(found.fact.plain(), indent=2, ensure_ascii=False).split("\n")
    finish(audited_json(found, audited), [Fields(fields), *lines], as_json=as_json, verdict=verdict)


def _content(audited: Audited, name: str) -> bytes:
    try:
        return audited.context.read(name, bytes)
    except Undecidable as reason:
        if (index := audited.context.state(ERASURES, NOTICES).get(name)) is not None:
            raise InputError(
                f"it was erased at event {index}; see why with: evalledger show {index}"
            ) from None
        raise InputError(f"{reason}; see why with: evalledger audit") from None
