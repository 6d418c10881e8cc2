"""Prints docs/events.md from the models of the events, and their docstrings: ``make docs``."""

import ast
import inspect
import json
import re
import sys
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core.core_schema import ModelSchema

from ...domain.campaign.launch_events import LaunchResults
from ...domain.campaign.trial_events import Transcript
from ...domain.catalog import CATALOG
from ...domain.workload.inputs import Inputs
from ...ledger.rules.aggregate import Fact
from ...ledger.rules.excerpts import ExcerptContents

_INTRODUCTION = """\
# Event types

<!-- Generated from the code by `make docs`. -->

This page says what each type of event means, who signs it, and which fields its `data` has.
[The event format](format.md) describes the body around that `data`. `evalledger show INDEX` prints
an event, and `--attachment NAME` prints one of its attachments.

An event *carries* the names in its `attachments`, and *cites* the names in its `refs`. A field
that is marked *optional* may be left out, and no other field may be added. Most limits on a value
are not shown here, and `name → X` is an object whose values are X. [The rules](rules.md) say what
must hold between events.
"""
_ATTACHMENTS = (Transcript, LaunchResults, Inputs, ExcerptContents)
"""Records that stand in attachments, so that no event's fields lead to them."""
_DIGESTS = {"^[0-9a-f]{64}$": "64 hex digits", "^sha256:[0-9a-f]{64}$": "`sha256:` digest"}


class _SchemaWithDocstrings(GenerateJsonSchema):
    """Describes each field by its docstring. Pydantic's own option would slow every command."""

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        model: type[BaseModel] = schema["cls"]
        for name, docstring in _field_docstrings(model).items():
            if field := model.model_fields.get(name):
                described["properties"][field.alias or name]["description"] = docstring
        return described


def event_table() -> str:
    """Return the text of docs/events.md."""
    aggregates = [aggregate for aggregate in CATALOG.aggregates if aggregate.facts]
    facts = [fact for aggregate in aggregates for fact in aggregate.facts]
    _, schema = models_json_schema(
        [(model, "validation") for model in (*facts, *_ATTACHMENTS)],
        schema_generator=_SchemaWithDocstrings,
    )
    records: dict[str, JsonSchemaValue] = schema["$defs"]
    parts = [_INTRODUCTION]
    for aggregate in aggregates:
        parts.append(f"## {aggregate.name.capitalize()}\n")
        parts.append(f"These events are on the streams that match `{aggregate.streams}`.\n")
        for fact in aggregate.facts:
            parts += _event(fact, records.pop(fact.__name__))
    parts.append("## Records inside events and attachments\n")
    for name, record in records.items():
        parts += [f"### {name}\n", f"{_prose(record)}\n", _fields(record)]
    return "\n".join(filter(None, parts))


def _event(fact: type[Fact], record: JsonSchemaValue) -> list[str]:
    title = f"`{fact.TYPE}`"
    if fact.SCHEMA > 1:
        title += f", schema {fact.SCHEMA}"
    signer = f"It is signed by a key of the role `{fact.ROLE}`."
    return [f"### {title}\n", f"{_prose(record)} {signer}\n", _fields(record)]


def _fields(record: JsonSchemaValue) -> str:
    lines: list[str] = []
    for name, field in record["properties"].items():
        line = f"- `{name}` ({_value(field)})"
        if name not in record.get("required", ()):
            line += ", *optional*"
        if "description" in field:
            line += f": {_prose(field)}"
        lines.append(f"{line}\n")
    return "".join(lines)


def _value(schema: Any) -> str:
    """Say in words what a JSON Schema allows."""
    match schema:
        case {"$ref": str(reference)}:
            return _link(reference.rpartition("/")[2])
        case {"anyOf": choices}:
            return ", or ".join(dict.fromkeys(map(_value, choices)))
        case {"const": constant}:
            return f"`{json.dumps(constant)}`"
        case {"enum": constants}:
            return " / ".join(f"`{json.dumps(constant)}`" for constant in constants)
        case {"type": "array", "items": item}:
            return f"list of {_value(item)}"
        case {"type": "object", "additionalProperties": member}:
            return f"name → {_value(member)}"
        case {"pattern": str(pattern)} if pattern in _DIGESTS:
            return _DIGESTS[pattern]
        case {"type": "string", "minLength": 1}:
            return "string that is not empty"
        case {"type": "integer", "minimum": 0 | 1 as lowest}:
            return f"integer from {lowest}"
        case {"type": str(name)}:
            return name
        case _:
            return "any JSON"


def _link(record: str) -> str:
    return f"[{record}](#{record.lower()})"


def _prose(schema: JsonSchemaValue) -> str:
    """Turn a docstring into one paragraph of Markdown."""
    text = " ".join(schema["description"].split()).replace("``", "`")
    return re.sub(r":class:`(\w+)`", lambda found: _link(found[1]), text)


def _field_docstrings(model: type[BaseModel]) -> dict[str, str]:
    """Return the string that follows each annotated name, in the class and in its bases."""
    docstrings: dict[str, str] = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        [definition] = ast.parse(inspect.getsource(base)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(docstring))):
                    docstrings[name] = docstring
                case _:
                    pass
    return docstrings


if __name__ == "__main__":
    sys.stdout.buffer.write(event_table().encode())
