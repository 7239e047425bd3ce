"""Files of records: JSON, JSON Lines and Parquet."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from statistics import mode
from typing import Any

from whichfacts.core.errors import InputError
from whichfacts.core.files import Source, check_size, unfenced
from whichfacts.core.items import MAX_DEPTH, name_key, too_deep
from whichfacts.data.graphs.edges import NODES
from whichfacts.data.table import BadRows, InputTable, ReadOptions, Row

_BETWEEN = re.compile(r"(?:[\s,\ufeff]+|//[^\n]*)*")
_RECORD = re.compile(r'\n*(?:\{"|\[")[^\n]*[}\]][ \t]*(?:\n|\Z)')


def read(file: Source, options: ReadOptions) -> InputTable:
    """The table of JSON Lines, of an array, or of the one array that an object wraps."""
    source = str(file.path)
    records: list[Row]
    records, unit = _json_values(unfenced(file.text), source, options.bad), "line"
    document = [value for _, value in records]
    inner = _unwrapped(document[0], options.expected) if len(document) == 1 else None
    if inner is not None:
        records, unit = list(enumerate(inner, 1)), "record"
    if not records:
        raise InputError(f"{source} is empty. It needs at least one record.")
    if all(isinstance(record, list) for _, record in records):
        usual = mode(len(record) for _, record in records)
        names = next((names for names in options.unnamed if len(names) == usual), None)
        if names:
            fitting = _only(records, lambda record: len(record) == usual, source, unit, options.bad)
            return InputTable(source, names, iter(fitting), unit)
    if any(isinstance(record, dict) for _, record in records):
        records = _only(records, lambda record: isinstance(record, dict), source, unit, options.bad)
    return replace(InputTable.from_records(source, records, unit), document=document)


def read_parquet(file: Source, options: ReadOptions) -> InputTable:
    """The table in a Parquet file, a batch at a time."""
    import pyarrow.parquet

    def rows() -> Iterator[tuple[Any, ...]]:
        with file.parsed_as("a readable Parquet file"):
            for batch in parquet.iter_batches(8192):
                columns = zip(batch.schema.names, batch.columns, strict=True)
                values = (labelled(own.to_pylist(), features.get(name)) for name, own in columns)
                yield from zip(*values, strict=True)

    with file.parsed_as("a readable Parquet file"):
        parquet = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(file.data))
        about = json.loads((parquet.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        features = about.get("info", {}).get("features", {})
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    check_size(file.path, sum(group.total_byte_size for group in groups))
    return InputTable(str(file.path), parquet.schema_arrow.names, enumerate(rows(), 1), "row")


def labelled(value: Any, feature: Any) -> Any:
    """`value` with its name in the place of each class label, as a dataset's `feature` has them."""
    if not isinstance(feature, dict) or feature.get("_type") == "Value":
        return value
    if isinstance(value, list):
        return [labelled(entry, feature) for entry in value]
    if "_type" in feature and "feature" in feature:  # a list
        return labelled(value, feature["feature"])
    if isinstance(value, dict):
        return {key: labelled(entry, feature.get(key)) for key, entry in value.items()}
    if feature.get("_type") == "ClassLabel" and isinstance(value, int):
        return dict(enumerate(feature["names"])).get(value)  # -1 stands for no label
    return value


def _json_values(text: str, source: str, bad: BadRows) -> list[tuple[int, Any]]:
    """Each JSON value in `text` with the line on which it starts, however they are laid out."""
    values = []
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = _value_at(text, start)
            values.append((line, value))
        except InputError as error:
            fault = f"{source}, line {line}: {error}"
            end = text.find("\n", start) + 1 or len(text)
            # Only where each value has a line of its own is it known where the next one starts.
            if not (_RECORD.match(text, end) or (values and not text[end : end + 100].strip())):
                raise InputError(fault) from None
            bad.add(fault)
    return values


def _value_at(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
        if too_deep(value):
            raise RecursionError
    except json.JSONDecodeError as error:
        raise InputError(
            f"not valid JSON ({error.msg} at line {error.lineno}, column {error.colno}). "
            "Check the quotes, commas and brackets there."
        ) from None
    except RecursionError:
        raise InputError(f"nested deeper than the limit of {MAX_DEPTH}. Flatten it.") from None
    except ValueError as error:
        raise InputError(f"{error}. Correct that value.") from None
    return value, end


def _only(
    records: list[Row], fits: Callable[[Any], bool], source: str, unit: str, bad: BadRows
) -> list[Row]:
    for number, record in records:
        if not fits(record):
            fault = f"found {str(record)[:40]!r} where an object or triple like the others belongs."
            bad.add(f"{source}, {unit} {number}: {fault}")
    return [row for row in records if fits(row[1])]


def _unwrapped(value: Any, expected: Collection[str]) -> list[Any] | None:
    if isinstance(value, list):
        return value if all(isinstance(entry, list | dict) for entry in value) else None
    if not isinstance(value, dict) or {*map(name_key, value)} & {*map(name_key, expected)}:
        return None
    if any(name_key(key) in NODES and isinstance(value[key], dict) for key in value):
        return None
    if all(isinstance(record, dict) for record in value.values()):
        keys = [key for record in value.values() for key in record]
        are_alike = len(value) < 2 or len(set(keys)) < len(keys)  # unlike `inputs` and `outputs`
        return [{"id": id_, **record} for id_, record in value.items()] if are_alike else None
    arrays = [inner for inner in value.values() if isinstance(inner, list)]
    return _unwrapped(arrays[0], expected) if len(arrays) == 1 else None


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] is not value and record[key] != value:
                raise ValueError(f"the key {key!r} occurs twice")
    return record


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeated_keys)
