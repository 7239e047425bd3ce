"""Parquet files."""

from collections.abc import Iterator
from typing import Any

import pyarrow.parquet

from whichfacts.core.files import Source, check_size
from whichfacts.data.table import InputTable, ReadOptions

_WHAT = "a readable Parquet file"


def read(source: Source, wanted: ReadOptions) -> InputTable:
    """The table in a file, a batch at a time."""

    def rows() -> Iterator[tuple[Any, ...]]:
        with source.parsed_as(_WHAT):
            for batch in file.iter_batches(8192):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    with source.parsed_as(_WHAT):
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(source.data))
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_size(source.path, sum(group.total_byte_size for group in groups))
    return InputTable(str(source.path), file.schema_arrow.names, enumerate(rows(), 1), "row")
