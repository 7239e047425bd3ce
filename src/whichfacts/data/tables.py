"""Reading a file of any tabular format."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from whichfacts.core.errors import InputError
from whichfacts.core.sources import check_size, decode, read_bytes, suffix, unfenced
from whichfacts.data.delimited import read_delimited
from whichfacts.data.records import read_records
from whichfacts.data.table import Row, Table

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".parquet")


def read_table(
    path: Path,
    expected: Collection[str] = (),
    *,
    unnamed: Sequence[Sequence[str]] = (),
    split: str | None = None,
) -> Table:
    """The table in a file, whose format is told by its content first and its name second.

    Args:
        expected: Column names by which to recognise the header, the separator and the sheet.
        unnamed: The columns to assume, by their number, for a text file without a header.
        split: The sheet of a workbook.
    """
    data = read_bytes(path)
    if not data.strip():
        raise InputError(f"{path} is empty. It needs at least one row.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or password-protected workbook. Save it as .xlsx.")
    if data.startswith(b"PK\x03\x04") or suffix(path) in (".xlsx", ".xlsm"):
        from whichfacts.data.workbooks import read_workbook

        return read_workbook(data, path, expected, split)
    if split:
        raise InputError(f"{path} has no sheets or splits. Leave out `split`.")
    if data.startswith(b"PAR1\x15") or suffix(path) == ".parquet":
        return _read_parquet(data, path)
    text, notes = decode(data, path)
    text = unfenced(text)
    is_json = suffix(path) in JSON_SUFFIXES or text[:100].lstrip().startswith(('{"', '[{"'))
    table = (read_records if is_json else read_delimited)(text, str(path), expected, unnamed)
    return replace(table, notes=(*notes, *table.notes))


def _read_parquet(data: bytes, path: Path) -> Table:
    import pyarrow.parquet

    def damaged(error: Exception) -> InputError:
        return InputError(f"{path} is not a readable Parquet file ({error}). Export it again.")

    def rows() -> Iterator[Row]:
        try:
            batches = ([c.to_pylist() for c in batch.columns] for batch in file.iter_batches(8192))
            yield from enumerate((row for b in batches for row in zip(*b, strict=True)), 1)
        except (pyarrow.ArrowException, OSError) as error:
            raise damaged(error) from None

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
    except (pyarrow.ArrowException, OSError) as error:
        raise damaged(error) from None
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_size(path, sum(group.total_byte_size for group in groups))
    return Table(str(path), file.schema_arrow.names, rows(), "row")
