"""An approver's answer, and the file in which it travels to the ledger.

{"format": "evalledger.gate-answer/1", "leaves": [<each signed event, as text>]}
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import orjson
from pydantic import Field

from ....domain.campaign.gate_events import GateAnswer, GateApproved
from ....domain.campaign.gate_rules import ANSWERS
from ....ledger.errors import InputError, RefusedError
from ....ledger.format.leaf import Leaf
from ....ledger.format.model import Frozen
from ....ledger.format.signing import Signer
from ....ledger.receipts.receipt import begins_a_receipt
from ....ledger.rules.aggregate import Event, Fact
from ....ledger.rules.history import History
from ....ledger.store.files import read_file
from ....ledger.write.writer import EventDraft, SignedEvent, Writer
from ....projections.campaign.gates import Gate
from ..home import Home

_FORMAT = "evalledger.gate-answer/1"
_MAX_FILE = 4 << 20


class _AnswerFile(Frozen):
    format: Literal["evalledger.gate-answer/1"]
    leaves: Annotated[list[str], Field(min_length=1)]


def approver_key(home: Home, history: History, size: int, gate: Gate, start: str = "") -> Signer:
    """Return the user's approver key. Of several, prefer one that has approved this gate."""
    grants = [
        grant
        for grant in history.keys.valid("approver", size)
        if gate.plan.counts_approver(grant.key.id) and grant.key.id.startswith(start.lower())
    ]
    approving_keys = {each.key for each in gate.answers if isinstance(each.fact, GateApproved)}
    if signer := home.signer(sorted(grants, key=lambda grant: grant.key.id in approving_keys)):
        return signer
    raise InputError(
        "you hold no approver key that counts for this gate. Make one with `evalledger key new`, "
        "and have the admin run `evalledger key grant approver PUBLIC_KEY --holder NAME`. "
        "A request file from before that must be written again: evalledger gate export -o FILE"
    )


def draft_answer(gate: Gate, fact: GateAnswer, signer: Signer) -> EventDraft:
    """Return the draft of an answer, on the approver's own stream under the gate."""
    return EventDraft(
        f"{gate.stream}/{signer.id}", fact, {"request": [gate.request_id]}, {}, signer
    )


def answer_file(leaves: Sequence[Leaf]) -> bytes:
    """Return the bytes of an answer file that holds these signed events."""
    value = {"format": _FORMAT, "leaves": [leaf.raw.decode() for leaf in leaves]}
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def read_answers(path: Path) -> list[Leaf]:
    """Read the events of an answer file without verifying them, or raise InputError."""
    data = read_file(path, _MAX_FILE).removeprefix(b"\xef\xbb\xbf")
    if begins_a_receipt(data[:100].decode(errors="replace")):
        raise InputError(
            f"{path} is a request or a receipt, not an answer to a gate. "
            "The approver writes that with: evalledger gate approve REQUEST -o answer.json"
        )
    try:
        leaves = [Leaf.parse(each.encode()) for each in _AnswerFile.from_json(data, "it").leaves]
    except InputError as error:
        raise InputError(f"{path} is not an answer to a gate ({error}); ask for it again") from None
    if not all(ANSWERS.owns(leaf.body.stream) for leaf in leaves):
        raise InputError(f"{path} holds an event that is not an answer to a gate")
    return leaves


def submit_answers(writer: Writer, path: Path) -> list[Event[Fact]]:
    """Record the answers of a file that the ledger lacks, all or none."""
    leaves = read_answers(path)
    with writer.view() as view:
        new = [SignedEvent(leaf) for leaf in leaves if view.index_of(leaf.id) is None]
    try:
        return writer.decide(lambda _: new)
    except RefusedError as refusal:
        advice = "Send the approver a new request file: evalledger gate export -o FILE"
        raise RefusedError(f"{path}: {refusal}. {advice}", refusal.findings) from None
