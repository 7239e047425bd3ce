"""The formats that are read. A new one is a module of this package and a line in `FORMATS`."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal

from whichfacts.core.sources import suffix

Kind = Literal["table", "graph", "layout"]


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
    kind: Kind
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


def formats(kind: Kind) -> list[Format]:
    """Those of one kind, in the order in which they are tried."""
    return [format_ for format_ in FORMATS if format_.kind == kind]
