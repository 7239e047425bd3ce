"""The formats that are read. A new one is a module of this package and a line in `FORMATS`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal

from whichfacts.core.errors import InputError
from whichfacts.core.files import Source, suffix, unfenced
from whichfacts.data.table import BadRows, InputTable, ReadOptions

FormatKind = Literal["table", "graph", "layout"]


@dataclass(frozen=True)
class Format:
    """How a format is recognised, and the module that reads it.

    Attributes:
        name: The module. It is imported on first use, since some parsers take a second to load.
        kind: What the module defines.
            `table`, a file of rows: `read(source, wanted) -> Table`.
            `graph`, files that hold only a graph: `read(sources, found) -> Iterator[Edge]`.
            `layout`, a way to write a graph in any `table` format: `fits(table) -> bool` and
            `read(tables, found) -> Iterator[Edge]`.
        suffixes: The extensions of its files.
        vague: Extensions that other files have too, so that in a folder they are passed over.
        starts: How a table's bytes, or its text, begin under whatever name.
        sheets: Whether a file holds several tables, of which `split` chooses one.
    """

    name: str
    kind: FormatKind
    suffixes: tuple[str, ...] = ()
    vague: tuple[str, ...] = ()
    starts: tuple[bytes | str, ...] = ()
    sheets: bool = False

    @property
    def module(self) -> ModuleType:
        """The reader."""
        return import_module(f"{__name__}.{self.name}")

    def names(self, path: Path) -> bool:
        """Whether `path` has one of its extensions."""
        return suffix(path) in (*self.suffixes, *self.vague)


# The first of a kind that fits is taken, and the last table and layout take what none fits.
# Binary tables stand before those of text, which decode a file to look at its start.
FORMATS = [
    Format(
        "workbooks",
        "table",
        (".xlsx", ".xlsm"),
        starts=(b"PK\3\4", b"\xd0\xcf\x11\xe0"),
        sheets=True,
    ),
    Format("parquet", "table", (".parquet",), starts=(b"PAR1\x15",)),
    Format("records", "table", vague=(".json", ".jsonl", ".ndjson"), starts=('{"', '[{"')),
    Format("sectioned", "table", starts=("# ENTITIES",)),
    Format("delimited", "table", (".csv", ".tsv", ".tab"), vague=(".txt",)),
    # JSON-LD and N3 are absent on purpose: their parsers may fetch what a file points to.
    Format("rdf", "graph", (".ttl", ".turtle", ".nt", ".rdf", ".owl")),
    Format("graphml", "graph", (".graphml",), vague=(".xml",)),
    Format("nested", "layout"),
    Format("neo4j", "layout"),
    Format("edge_lists", "layout"),
]


def formats(kind: FormatKind) -> list[Format]:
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
    wanted = ReadOptions(expected, unnamed, split, bad or BadRows())
    table: InputTable = format_.module.read(source, wanted)
    return replace(table, notes=(*source.notes, *table.notes), bad=wanted.bad)


def _starts_as(format_: Format, source: Source) -> bool:
    return any(
        source.data.startswith(start)
        if isinstance(start, bytes)
        else unfenced(source.text[:200]).lstrip().startswith(start)
        for start in format_.starts
    )
