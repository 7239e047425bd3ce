"""From a file or folder of any graph format to a `KnowledgeGraph`, with its text chunks."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from whichfacts.core.errors import InputError, some
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.files import MAX_MARKUP_BYTES, Source, suffix
from whichfacts.core.items import TEXT, phrase, text
from whichfacts.data.formats import FileFormat, FormatKind, formats, read_table
from whichfacts.data.formats.edge_lists import HEADERS, UNNAMED
from whichfacts.data.graphs.edges import Edge, GraphNotes
from whichfacts.data.graphs.extraction import KnowledgeGraph
from whichfacts.data.table import InputTable

_EDGE_FILE = re.compile(r"(?<![a-z])(relationships?|edges?|rels|graph_store)(?![a-z])")
_CHUNK_STORE = re.compile(r"text_(?:chunks|units)\.(?:json|parquet|csv)(?:\.gz)?$")


def read_graph(
    path: Path, encoding: str | None = None, found: GraphNotes | None = None
) -> KnowledgeGraph:
    """The graph in a file, or in all the graph files of a folder."""
    found = found or GraphNotes()
    read = partial(
        read_table, expected=[*HEADERS, *found.renamed], encoding=encoding, bad=found.bad
    )
    if not path.is_dir():
        if is_graph_path(path):
            return _built(_file_edges([path], encoding, found), found, str(path))
        return graph_of(read(path, unnamed=[UNNAMED]), found)
    files = _files(path)
    used = _of_kind("graph", files) or list(filter(is_graph_path, files))
    # GraphRAG's GraphML is a bare snapshot of the tables beside it.
    described = (
        read(f).find(["human_readable_id"]) for f in _of_kind("table", files) if _holds_edges(f)
    )
    if used and all(column is None for column in described):
        edges = _file_edges(used, encoding, found)
    else:
        tables = _with_layout(_of_kind("table", files), read)
        tables = tables or _with_layout(_json_files(files), partial(_if_readable, read, found))
        if not tables:
            held = some([file.name for file in files]) or "nothing"
            cause = f"{path} has no edges: none of its files is a graph. It holds: {held}."
            raise InputError(" ".join([cause, *found.notes]))
        used, edges = list(tables), _table_edges(list(tables.values()), found)
    found.notes.append(f"From {path}, read: {', '.join(file.name for file in used)}.")
    return _built(edges, found, str(path))


def graph_of(table: InputTable, found: GraphNotes) -> KnowledgeGraph:
    """The graph in a table that is already open."""
    return _built(_table_edges([table], found), found, table.source)


def is_graph_path(path: Path) -> bool:
    """Whether the name of a file, or of the files in a folder, says that it holds a graph."""
    if not path.is_dir():
        return any(format_.names(path) for format_ in formats("graph"))
    return any(is_graph_path(file) or _holds_edges(file) for file in _files(path))


def layout_of(table: InputTable) -> FileFormat | None:
    """The way in which `table` holds edges or nodes, if it does."""
    return next((layout for layout in formats("layout") if layout.module.fits(table)), None)


def read_chunks(graph: Path, found: GraphNotes, encoding: str | None) -> None:
    """Add to `found` the chunks that lie beside a graph, unless it holds its own."""
    folder = graph if graph.is_dir() else graph.parent
    for file in [] if found.chunks else sorted(folder.iterdir()):
        if _CHUNK_STORE.search(file.name):
            table = read_table(file, encoding=encoding, bad=found.bad)
            id_, words = table.require("id", ["id"]), table.require("text", TEXT)
            found.chunks |= {phrase(row[id_]): text(row[words]) for _, row in table.rows}
    if not found.chunks:
        raise InputError(
            f"{graph} has no text chunks. Put LightRAG's kv_store_text_chunks.json or GraphRAG's "
            "text_units.parquet beside it, or leave out --chunks."
        )
    if not any(id_ in found.chunks for ids in (found.sources or {}).values() for id_ in ids):
        raise InputError(
            f"No fact of {graph} names one of its {len(found.chunks):,} text chunks in a source_id "
            "or text_unit_ids. Give the files of one index, or leave out --chunks."
        )


def with_chunks(problem: Problem, found: GraphNotes, most: int) -> Problem:
    """`problem` with the `most` chunks that its facts owe most to, in that order.

    A fact has one vote, which it shares among its chunks: the description of a common entity
    comes from dozens, and says little about any of them.
    """
    votes = defaultdict[str, float](float)
    for fact in problem.facts:
        edge = fact.subject, fact.relation, fact.object, fact.description
        ids = (found.sources or {}).get(edge, ())
        texts = dict.fromkeys(found.chunks[id_] for id_ in ids if found.chunks.get(id_))
        for words in texts:
            votes[words] += 1 / len(texts)
    best = sorted(votes, key=lambda words: -round(votes[words], 9))[:most]
    return replace(problem, facts=(*problem.facts, *map(Fact.passage, best)))


def _holds_edges(file: Path) -> bool:
    with file.open("rb") as content:
        return bool(_EDGE_FILE.search(file.name.lower())) or b":START_ID" in content.read(4096)


def _built(edges: Iterator[Edge], found: GraphNotes, source: str) -> KnowledgeGraph:
    graph = KnowledgeGraph(edges, found)
    if not graph.names:
        cause = " ".join(["Give a graph with at least one.", *found.bad.notes[:2]])
        raise InputError(f"{source} is empty: it has no edges. {cause}")
    first = graph.fact(0, 0)
    example = " | ".join([first.subject, first.relation or first.description[:40], first.object])
    found.notes.append(f"Read {source} as a graph of {len(graph):,} facts, such as {example}.")
    if found.left_out:
        found.notes.append(
            f"{source}: taken for a program's own numbers or ids, and so no facts: "
            f"{some(sorted(found.left_out))}. Rename any that states something."
        )
    return graph


def _with_layout(
    files: Sequence[Path], read: Callable[[Path], InputTable | None]
) -> dict[Path, InputTable]:
    tables = ((file, read(file)) for file in files)
    return {file: table for file, table in tables if table and layout_of(table)}


def _json_files(files: Sequence[Path]) -> list[Path]:
    """Those that may hold a graph. A store of vectors or of documents is large, and holds none."""
    stores = re.compile(r"vector|vdb|docstore|kv_store|index_store")
    return [f for f in files if suffix(f) in (".json", ".jsonl") and not stores.search(f.name)]


def _if_readable(
    read: Callable[..., InputTable], found: GraphNotes, file: Path
) -> InputTable | None:
    try:
        return read(file, unnamed=[UNNAMED])
    except InputError as error:
        found.notes.append(f"Passed over: {error}")
        return None


def _files(folder: Path) -> list[Path]:
    return sorted(f for f in folder.iterdir() if f.is_file() and not f.name.startswith((".", "~$")))


def _of_kind(kind: FormatKind, files: Sequence[Path]) -> list[Path]:
    """The files whose extension leaves no doubt that they are of `kind`."""
    return [file for file in files if any(suffix(file) in f.suffixes for f in formats(kind))]


def _file_edges(files: Sequence[Path], encoding: str | None, found: GraphNotes) -> Iterator[Edge]:
    for format_ in formats("graph"):
        sources = [Source(f, encoding, MAX_MARKUP_BYTES) for f in files if format_.names(f)]
        if sources:
            yield from format_.read(sources, found)
            found.notes += [note for source in sources for note in source.notes]


def _table_edges(tables: Sequence[InputTable], found: GraphNotes) -> Iterator[Edge]:
    found.notes += [note for table in tables for note in table.notes]
    layouts = formats("layout")
    if found.renamed:
        tables = _renamed(tables, found.renamed)
    for layout in layouts:
        own = [table for table in tables if (layout_of(table) or layouts[-1]) is layout]
        if own:
            yield from layout.read(own, found)


def _renamed(tables: Sequence[InputTable], names: Mapping[str, str]) -> list[InputTable]:
    """`tables` with other names for some of their columns, or for those keys in their documents."""
    keys = dict.fromkeys(column for table in tables for column in table.columns)

    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            keys.update(dict.fromkeys(value))
            return {names.get(key, key): renamed(own) for key, own in value.items()}
        return list(map(renamed, value)) if isinstance(value, list) else value

    tables = [
        replace(t, columns=[names.get(c, c) for c in t.columns], document=renamed(t.document))
        for t in tables
    ]
    for key in names.keys() - {"", *keys}:
        raise InputError(f"{tables[0].source} has no field {key}. Its fields: {some([*keys], 40)}.")
    return tables
