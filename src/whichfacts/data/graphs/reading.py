"""From a file or folder of any graph format to a `KnowledgeGraph`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from whichfacts.core.errors import InputError
from whichfacts.core.sources import MAX_MARKUP_BYTES, Source, suffix
from whichfacts.data.formats import Format, Kind, formats
from whichfacts.data.formats.edge_lists import HEADERS, UNNAMED
from whichfacts.data.graphs.edges import Edge, Findings
from whichfacts.data.graphs.store import KnowledgeGraph
from whichfacts.data.table import Table
from whichfacts.data.tables import read_table


def is_graph_path(path: Path) -> bool:
    """Whether the name of a file, or of the files in a folder, says that it holds a graph."""
    if not path.is_dir():
        return any(format_.names(path) for format_ in formats("graph"))
    return any(is_graph_path(file) or _holds_edges(file) for file in _files(path))


def _holds_edges(file: Path) -> bool:
    with file.open("rb") as content:
        named = re.search(r"(?<![a-z])(relationships?|edges?|rels)(?![a-z])", file.name.lower())
        return bool(named) or b":START_ID" in content.read(4096)


def layout_of(table: Table) -> Format | None:
    """The way in which `table` holds edges or nodes, if it does."""
    return next((layout for layout in formats("layout") if layout.module.fits(table)), None)


def read_graph(path: Path, encoding: str | None = None) -> KnowledgeGraph:
    """The graph in a file, or in all the graph files of a folder."""
    found = Findings()
    files = _files(path) if path.is_dir() else [path]
    if used := _surely("graph", files) or list(filter(is_graph_path, files)):
        edges = _file_edges(used, encoding, found)
    elif path.is_dir():
        tables = {f: read_table(f, HEADERS, encoding=encoding) for f in _surely("table", files)}
        used = [file for file, table in tables.items() if layout_of(table)]
        edges = _table_edges([tables[file] for file in used], found)
    else:
        return graph_of(read_table(path, HEADERS, unnamed=[UNNAMED], encoding=encoding))
    if path.is_dir():
        found.notes.append(f"From {path}, read: {', '.join(file.name for file in used)}.")
    return _built(edges, found, str(path))


def graph_of(table: Table) -> KnowledgeGraph:
    """The graph in a table that is already open."""
    found = Findings()
    return _built(_table_edges([table], found), found, table.source)


def _built(edges: Iterator[Edge], found: Findings, source: str) -> KnowledgeGraph:
    graph = KnowledgeGraph(edges, found)
    if not graph.names:
        raise InputError(f"{source} is empty: it has no edges. Give a graph with at least one.")
    return graph


def _files(folder: Path) -> list[Path]:
    return sorted(f for f in folder.iterdir() if f.is_file() and not f.name.startswith((".", "~$")))


def _surely(kind: Kind, files: Sequence[Path]) -> list[Path]:
    """The files whose extension leaves no doubt that they are of `kind`."""
    return [file for file in files if any(suffix(file) in f.suffixes for f in formats(kind))]


def _file_edges(files: Sequence[Path], encoding: str | None, found: Findings) -> Iterator[Edge]:
    for format_ in formats("graph"):
        if sources := [Source(f, encoding, MAX_MARKUP_BYTES) for f in files if format_.names(f)]:
            yield from format_.module.read(sources, found)
            found.notes += [note for source in sources for note in source.notes]


def _table_edges(tables: Sequence[Table], found: Findings) -> Iterator[Edge]:
    found.notes += [note for table in tables for note in table.notes]
    layouts = formats("layout")
    for layout in layouts:
        if own := [table for table in tables if (layout_of(table) or layouts[-1]) is layout]:
            yield from layout.module.read(own, found)
