"""Reading a file of any tabular format."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from whichfacts.core.errors import InputError
from whichfacts.core.sources import Source, unfenced
from whichfacts.data.bad_rows import BadRows
from whichfacts.data.formats import Format, formats
from whichfacts.data.table import Table, Wanted


def read_table(
    path: Path,
    expected: Collection[str] = (),
    *,
    unnamed: Sequence[Sequence[str]] = (),
    split: str | None = None,
    encoding: str | None = None,
    bad: BadRows | None = None,
) -> Table:
    """The table in a file, whose format is told by its content or its name. See `Wanted`."""
    source = Source(path, encoding)
    if not source.data.strip():
        raise InputError(f"{path} is empty. It needs at least one row.")
    *others, last = formats("table")
    format_ = next((f for f in others if f.names(path) or _starts_as(f, source)), last)
    if split and not format_.sheets:
        raise InputError(f"{path} has no sheets or splits. Leave out `split`.")
    wanted = Wanted(expected, unnamed, split, bad or BadRows())
    table: Table = format_.module.read(source, wanted)
    return replace(table, notes=(*source.notes, *table.notes), bad=wanted.bad)


def _starts_as(format_: Format, source: Source) -> bool:
    return any(
        source.data.startswith(start)
        if isinstance(start, bytes)
        else unfenced(source.text[:200]).lstrip().startswith(start)
        for start in format_.starts
    )
