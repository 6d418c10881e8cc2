"""Reading the erasable text behind a task, or saying why it is not there."""

import json
import re
from dataclasses import dataclass
from typing import Any, cast

from ...ledger.audit.audited import Audited
from ...ledger.format.attachments import content_of
from ...ledger.rules.erasures import ERASURES, NOTICES
from .model import TextSection

NOT_RECORDED = "No text was recorded."
LEFT_OUT = "The text is left out of this page."

_INPUT_KEYS = ("input", "task", "doc", "arguments")
_INSPECT_REFERENCE = re.compile("attachment://([0-9a-f]+)")


@dataclass(frozen=True)
class AttachedText:
    """An attachment as JSON data, or the reason why it cannot be shown."""

    value: Any = None
    lacking: str | None = None

    def section(self, title: str, *keys: str) -> TextSection:
        """Return the part that ``keys`` lead to, under a title."""
        value: Any = self.value
        for key in keys:
            value = cast("dict[str, Any]", value).get(key) if isinstance(value, dict) else None
        return TextSection(title, value, self.lacking)


def read_text(audited: Audited, name: str | None, with_text: bool) -> AttachedText:
    """Read an attachment from the source itself, so that no copy can outlive an erasure."""
    if name is None:
        return AttachedText(lacking=NOT_RECORDED)
    erased_at = audited.context.state(ERASURES, NOTICES).get(name)
    if erased_at is not None:
        return AttachedText(lacking=f"The text was erased at event {erased_at}.")
    if not with_text:
        return AttachedText(lacking=LEFT_OUT)
    stored = audited.source.attachment(name)
    content = None if stored is None else content_of(name, stored)
    if content is None:
        audited.replay.require_known_unreadable(name)
        if stored is None:
            return AttachedText(lacking="The text is withheld: this copy does not hold it.")
        return AttachedText(lacking="The stored text is not the one that was signed.")
    try:
        # A harness may have written NaN, which our own JSON cannot hold.
        return AttachedText(json.loads(content, parse_constant=str))
    except (ValueError, RecursionError):
        return AttachedText(content.decode(errors="replace"))


def split_record(record: AttachedText) -> tuple[list[TextSection], list[TextSection]]:
    """Split the transcript that a harness wrote into what was asked and what came of it."""
    if not isinstance(record.value, dict):
        return [], [record.section("Output")]
    rest = dict(cast("dict[str, Any]", record.value))  # pyright: ignore[reportUnknownMemberType]
    if isinstance(attachments := rest.pop("attachments", None), dict):
        rest = _with_attachments(rest, cast("dict[str, Any]", attachments))
    given = {key: rest.pop(key) for key in (*_INPUT_KEYS, "target") if key in rest}
    target = given.pop("target", None)
    given = {key: value for key, value in given.items() if value is not None}
    asked = [TextSection("Input", _alone(given))] if given else []
    if target not in (None, ""):
        asked.append(TextSection("Expected", target))
    return asked, [TextSection("Output", _alone(rest))]


def _alone(fields: dict[str, Any]) -> object:
    """Leave out the name of a field that has no others beside it."""
    if len(fields) == 1:
        return next(iter(fields.values()))
    return fields


def _with_attachments(record: dict[str, Any], attachments: dict[str, Any]) -> dict[str, Any]:
    """Put back the long texts that Inspect stores once and refers to by their hash."""

    def spelled_out(reference: re.Match[str]) -> str:
        text = attachments.get(reference[1])
        return json.dumps(text)[1:-1] if isinstance(text, str) else reference[0]

    return json.loads(_INSPECT_REFERENCE.sub(spelled_out, json.dumps(record)))
