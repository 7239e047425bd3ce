"""Reading a file of any tabular format."""

import csv
import io
import json
from pathlib import Path

from whichfacts.data.sources import decode, read_bytes, suffix
from whichfacts.data.table import Table
from whichfacts.errors import InputError


def read_table(path: Path) -> Table:
    """The table in a CSV, JSON Lines or Parquet file."""
    data = read_bytes(path)
    if not data.strip():
        raise InputError(f"{path} is empty. It needs at least one row.")
    if suffix(path) == ".parquet":
        import pyarrow.parquet

        records = pyarrow.parquet.read_table(io.BytesIO(data)).to_pylist()
        return Table.from_records(str(path), enumerate(records, 1), "row")
    text, notes = decode(data, path)
    if suffix(path) in (".jsonl", ".json"):
        lines = enumerate(text.split("\n"), 1)
        return Table.from_records(str(path), ((n, json.loads(s)) for n, s in lines if s), "line")
    rows = csv.reader(io.StringIO(text))
    return Table(str(path), next(rows), enumerate(rows, 2), "row", notes)
