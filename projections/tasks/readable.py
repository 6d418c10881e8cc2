"""Users' JSON as passages that a person can read: a conversation where it is one.

A conversation is a list of objects that each have a ``role``, as OpenAI, Anthropic, Inspect and
tau-bench write them. Anything else is shown field by field, or as an outline.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, cast

from ..common.document import printable

PassageKind = Literal["text", "field", "system", "user", "assistant", "reasoning", "call", "result"]

_KINDS: dict[str, PassageKind] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "tool": "result",
    "function": "result",
}
# Models often write these spaces, which would otherwise be spelled out.
_SPACES = str.maketrans("\u00a0\u2009\u202f", "   ")
_DEEPEST = 12
_SHORT_LIST = 80


@dataclass(frozen=True)
class Passage:
    """One message of a conversation, or one field of a record. Its text may have many lines."""

    kind: PassageKind
    label: str
    text: str


def passages_of(value: object) -> list[Passage]:
    """Return JSON data as passages, in order."""
    if _is_conversation(value):
        return [each for message in _items(value) for each in _message(message)]
    if _is_conversation([value]):
        return list(_message(_fields(value)))
    if not _fields(value):
        return [Passage("text", "", outline(value))]
    passages: list[Passage] = []
    for name, item in _fields(value).items():
        if _is_conversation(item):
            passages += passages_of(item)
        else:
            passages.append(Passage("field", name, outline(item)))
    return passages


def plain_lines(text: str) -> list[str]:
    """Split text into lines, with its control and direction characters spelled out."""
    lines = text.replace("\r\n", "\n").expandtabs(4).translate(_SPACES).strip("\n").split("\n")
    return [printable(line) for line in lines]


def outline(value: object, depth: int = 0) -> str:
    """Write JSON data as indented lines, without its quotes and brackets."""
    if isinstance(value, str):
        return value or "(empty)"
    if value is None or value in ([], {}):
        return "(none)"
    if depth < _DEEPEST and _fields(value):
        return "\n".join(_field(name, item, depth) for name, item in _fields(value).items())
    if depth < _DEEPEST and isinstance(value, list):
        items = _items(cast("object", value))
        texts = [outline(item, depth + 1) for item in items]
        if len(items) == 1 and not isinstance(items[0], dict | list):
            return texts[0]
        if sum(map(len, texts)) < _SHORT_LIST and all(len(t.split()) == 1 for t in texts):
            return ", ".join(texts)
        return "\n".join("- " + text.replace("\n", "\n  ") for text in texts)
    return json.dumps(value, ensure_ascii=False)


def _field(name: str, value: object, depth: int) -> str:
    text = outline(value, depth + 1)
    if "\n" in text or _fields(value) or text.startswith("- "):
        return f"{name}:\n  " + text.replace("\n", "\n  ")
    return f"{name}: {text}"


def _fields(value: object) -> dict[str, Any]:
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def _items(value: object) -> list[Any]:
    return cast("list[Any]", value) if isinstance(value, list) else []


def _is_conversation(value: object) -> bool:
    messages = [_fields(each) for each in _items(value)]
    return bool(messages) and all(
        isinstance(each.get("role"), str) and ("content" in each or "tool_calls" in each)
        for each in messages
    )


def _message(message: dict[str, Any]) -> Iterator[Passage]:
    role, content = message["role"], message.get("content")
    kind = _KINDS.get(role.lower(), "assistant")
    name = message.get("name") or message.get("function")
    speaker = f"{role}: {name}" if isinstance(name, str) else role
    calls = _items(message.get("tool_calls"))
    if thought := message.get("reasoning") or message.get("reasoning_content"):
        yield Passage("reasoning", "reasoning", outline(thought))
    if parts := _items(content):
        for part in parts:
            yield from _part(part, kind, speaker)
    elif content or not calls:
        yield Passage(kind, speaker, outline(_parsed(content) if kind == "result" else content))
    yield from map(_call, calls)
    if message.get("error"):
        yield Passage("result", f"{speaker} failed", outline(message["error"]))


def _part(part: object, kind: PassageKind, speaker: str) -> Iterator[Passage]:
    """Yield one part of a message whose content is a list."""
    fields = _fields(part)
    match fields.get("type"):
        case "text" | "input_text" | "output_text":
            yield Passage(kind, speaker, outline(fields.get("text")))
        case "reasoning" | "thinking":
            thought = fields.get("reasoning") or fields.get("thinking")
            if fields.get("redacted") or not thought:
                thought = fields.get("summary")
            if thought:
                yield Passage("reasoning", "reasoning", outline(thought))
        case "tool_use":
            yield _call(fields)
        case "tool_result":
            yield Passage("result", "tool", outline(_parsed(fields.get("content"))))
        case "image" | "image_url" | "audio" | "video" | "document" as medium:
            yield Passage(kind, speaker, f"({medium}, not shown)")
        case _:
            yield Passage(kind, speaker, outline(part))


def _call(call: object) -> Passage:
    fields = _fields(call)
    fields = _fields(fields.get("function")) or fields
    name = fields.get("name") or fields.get("function")
    if not isinstance(name, str):
        return Passage("call", "calls a tool", outline(call))
    arguments = fields.get("arguments", fields.get("input"))
    return Passage("call", f"calls {name}", outline(_parsed(arguments)))


def _parsed(value: object) -> object:
    """Return the JSON inside a string, as tools' arguments and results are often written."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value
