"""Tables whose rows are JSON objects: one to a line, or all in one list."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from ....ledger.errors import InputError
from ..limits import load_json, require_table
from ..scores.foreign import items, members
from ..source import Source
from .rows import SAMPLE, TextTable

NESTED = "(a list or an object)"


def json_lines(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the object on each line that is not blank, with the line's number."""
    name = str(source)
    require_table(name, source.line_count, 0)
    with source.open_json() as text:
        for number, line in enumerate(text, 1):
            # Files that were joined keep their byte order marks.
            if line := line.strip().removeprefix("\ufeff"):
                place = f"{name}, line {number}"
                try:
                    value = load_json(line.encode(), place)
                except InputError as error:
                    raise InputError(str(error).replace(" at line 1, ", " at ")) from None
                yield number, _object(value, place)


def holds_objects(source: Source) -> bool:
    return bool(source.first_row) or any(map(members, items(source.document)[:1]))


def json_table(source: Source) -> TextTable:
    if listed := items(source.document):
        format, unit = "json", "record"
        records = ((n, _object(each, f"{source}, record {n}")) for n, each in enumerate(listed, 1))
    else:
        format, unit, records = "jsonl", "line", json_lines(source)
    return replace(records_table(format, records, unit), size=len(listed) or source.line_count)


def records_table(
    format: str, records: Iterable[tuple[int, dict[str, Any]]], unit: str
) -> TextTable:
    """Return numbered records as a table, with the columns that the first of them have."""
    flat = ((number, flattened(record)) for number, record in records)
    sample = list(islice(flat, SAMPLE))
    header = list(dict.fromkeys(key for _, record in sample for key in record))
    rows = ((n, [_text(record.get(key)) for key in header]) for n, record in chain(sample, flat))
    return TextTable(format, header, rows, unit=unit)


def _object(value: object, place: str) -> dict[str, Any]:
    if value != {} and not members(value):
        raise InputError(f"{place}: should be a JSON object, as the other rows are")
    return members(value)


def flattened(record: dict[str, Any], levels: int = 2) -> dict[str, Any]:
    """Give the members of an inner object columns of their own, such as ``metrics.acc``."""
    if not levels or dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        inner = flattened(members(value), levels - 1)
        flat |= {f"{key}.{name}": each for name, each in inner.items()} or {key: value}
    return flat


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or value in ([], {}):
        return ""
    return NESTED if type(value) in (list, dict) else str(value)
