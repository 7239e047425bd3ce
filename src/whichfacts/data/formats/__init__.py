"""The formats that are read. A new one is a reader in this package and a line in `FORMATS`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from whichfacts.core.errors import InputError
from whichfacts.core.files import Source, suffix, unfenced
from whichfacts.data.table import BadRows, InputTable, ReadOptions

_OFFICE = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # today's zip archive, and the older container

FormatKind = Literal["table", "graph", "layout"]


@dataclass(frozen=True)
class FileFormat:
    """How a format is recognised, and the module that reads it.

    Attributes:
        name: The module. It is imported on first use, since some parsers take a second to load.
        kind: What its reader is given, and gives.
            `table`, a file of rows: `read(source, options) -> InputTable`.
            `graph`, files that hold only a graph: `read(sources, found) -> Iterator[Edge]`.
            `layout`, a way to write a graph in any `table` format: `read(tables, found) ->
            Iterator[Edge]`. Its module also has `fits(table) -> bool`.
        suffixes: The extensions of its files.
        vague: Extensions that other files have too, so that in a folder they are passed over.
        starts: How a table's bytes, or its text, begin under whatever name.
        sheets: Whether a file holds several tables, of which `split` chooses one.
        reader: The name of its reader in the module.
    """

    name: str
    kind: FormatKind
    suffixes: tuple[str, ...] = ()
    vague: tuple[str, ...] = ()
    starts: tuple[bytes | str, ...] = ()
    sheets: bool = False
    reader: str = "read"

    @property
    def module(self) -> ModuleType:
        """Where its reader is."""
        return import_module(f"{__name__}.{self.name}")

    def read(self, *arguments: object) -> Any:
        """Call its reader."""
        return getattr(self.module, self.reader)(*arguments)

    def names(self, path: Path) -> bool:
        """Whether `path` has one of its extensions."""
        return suffix(path) in (*self.suffixes, *self.vague)


# The first of a kind that fits is taken, and the last table and layout take what none fits.
# Binary tables stand before those of text, which decode a file to look at its start.
FORMATS = [
    FileFormat("workbooks", "table", (".xlsx", ".xlsm"), starts=_OFFICE, sheets=True),
    FileFormat("records", "table", (".parquet",), starts=(b"PAR1\x15",), reader="read_parquet"),
    FileFormat("records", "table", vague=(".json", ".jsonl", ".ndjson"), starts=('{"', '[{"')),
    FileFormat("delimited", "table", starts=("# ENTITIES",), reader="read_sections"),
    FileFormat("delimited", "table", (".csv", ".tsv", ".tab"), vague=(".txt",)),
    # JSON-LD and N3 are absent on purpose: their parsers may fetch what a file points to.
    FileFormat("rdf", "graph", (".ttl", ".turtle", ".nt", ".rdf", ".owl")),
    FileFormat("graphml", "graph", (".graphml",), vague=(".xml",)),
    FileFormat("nested", "layout"),
    FileFormat("neo4j", "layout"),
    FileFormat("edge_lists", "layout"),
]


def formats(kind: FormatKind) -> list[FileFormat]:
    """Those of one kind, in the order in which they are tried."""
    return [format_ for format_ in FORMATS if format_.kind == kind]


def read_table(
    path: Path,
    expected: Collection[str] = (),
    *,
    unnamed: Sequence[Sequence[str]] = (),
    split: str | None = None,
    encoding: str | None = None,
    bad: BadRows | None = None,
) -> InputTable:
    """The table in a file, whose format is told by its content or its name. See `ReadOptions`."""
    source = Source(path, encoding)
    if not source.data.strip():
        raise InputError(f"{path} is empty. It needs at least one row.")
    *others, last = formats("table")
    format_ = next((f for f in others if f.names(path) or _starts_as(f, source)), last)
    if split and not format_.sheets:
        raise InputError(f"{path} has no sheets or splits. Leave out `split`.")
    options = ReadOptions(expected, unnamed, split, bad or BadRows())
    table: InputTable = format_.read(source, options)
    return replace(table, notes=(*source.notes, *table.notes), bad=options.bad)


def _starts_as(format_: FileFormat, source: Source) -> bool:
    return any(
        source.data.startswith(start)
        if isinstance(start, bytes)
        else unfenced(source.text[:200]).lstrip().startswith(start)
        for start in format_.starts
    )
