"""JSON and JSON Lines."""

import json
import re
from collections.abc import Collection
from typing import Any

from whichfacts.core.cells import MAX_DEPTH, name_key, too_deep
from whichfacts.core.errors import InputError
from whichfacts.core.sources import Source, unfenced
from whichfacts.data.table import Table, Wanted

_BETWEEN = re.compile(r"(?:[\s,\ufeff]+|//[^\n]*)*")


def json_values(text: str, source: str) -> list[tuple[int, Any]]:
    """Each JSON value in `text` with the line on which it starts, however they are laid out."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_doubles)
    values = []
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
            if too_deep(value):
                raise RecursionError
        except json.JSONDecodeError as error:
            raise InputError(
                f"{source}, line {line}: not valid JSON ({error.msg} at line {error.lineno}, "
                f"column {error.colno}). Check the quotes, commas and brackets there."
            ) from None
        except RecursionError:
            raise InputError(
                f"{source}, line {line}: nested deeper than the limit of {MAX_DEPTH}. Flatten it."
            ) from None
        except ValueError as error:
            raise InputError(f"{source}, line {line}: {error}. Correct that value.") from None
        values.append((line, value))
    return values


def read(file: Source, wanted: Wanted) -> Table:
    """The table of JSON Lines, of an array, or of the one array that an object wraps."""
    source = str(file.path)
    records, unit = json_values(unfenced(file.text), source), "line"
    if len(records) == 1 and (inner := _unwrapped(records[0][1], wanted.expected)) is not None:
        records, unit = list(enumerate(inner, 1)), "record"
    if not records:
        raise InputError(f"{source} is empty. It needs at least one record.")
    for names in wanted.unnamed:
        if all(isinstance(record, list) and len(record) == len(names) for _, record in records):
            return Table(source, names, iter(records), unit)
    return Table.from_records(source, records, unit)


def _unwrapped(value: Any, expected: Collection[str]) -> list[Any] | None:
    if isinstance(value, list):
        return value if all(isinstance(entry, list | dict) for entry in value) else None
    if not isinstance(value, dict) or {*map(name_key, value)} & {*map(name_key, expected)}:
        return None
    if all(isinstance(record, dict) for record in value.values()):
        return [{"id": id_, **record} for id_, record in value.items()]
    arrays = [inner for inner in value.values() if isinstance(inner, list)]
    return _unwrapped(arrays[0], expected) if len(arrays) == 1 else None


def _without_doubles(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] is not value and record[key] != value:
                raise ValueError(f"the key {key!r} occurs twice")
    return record
