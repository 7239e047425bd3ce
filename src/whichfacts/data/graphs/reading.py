"""From a file or folder of any graph format to a `KnowledgeGraph`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from whichfacts.core.errors import InputError
from whichfacts.core.sources import suffix
from whichfacts.data.graphs import documents, tabular
from whichfacts.data.graphs.edges import Edge, Findings
from whichfacts.data.graphs.store import KnowledgeGraph
from whichfacts.data.table import Table
from whichfacts.data.tables import TABLE_SUFFIXES, read_table

GRAPHML = (".graphml", ".xml")
# JSON-LD and N3 are absent on purpose: their parsers may fetch what a file points to.
RDF_FORMATS = {".ttl": "turtle", ".turtle": "turtle", ".nt": "nt", ".rdf": "xml", ".owl": "xml"}


def is_graph_path(path: Path) -> bool:
    """Whether the name of a file, or of the files in a folder, says that it holds a graph."""
    if not path.is_dir():
        return suffix(path) in (*GRAPHML, *RDF_FORMATS)
    return any(is_graph_path(file) or _holds_edges(file) for file in _files(path))


def _holds_edges(file: Path) -> bool:
    with file.open("rb") as content:
        named = re.search(r"(?<![a-z])(relationships?|edges?|rels)(?![a-z])", file.name.lower())
        return bool(named) or b":START_ID" in content.read(4096)


def is_graph_table(table: Table) -> bool:
    """Whether `table` holds edges or nodes."""
    tests = (documents.is_node_link, documents.is_apoc_json, tabular.is_neo4j)
    return any(test(table) for test in (*tests, tabular.has_edges, tabular.has_nodes))


def read_graph(path: Path) -> KnowledgeGraph:
    """The graph in a file, or in all the graph files of a folder."""
    found = Findings()
    files = _files(path) if path.is_dir() else [path]
    if marked_up := [file for file in files if is_graph_path(file)]:
        used, edges = marked_up, _marked_up_edges(marked_up, found)
    else:
        files = [file for file in files if file == path or suffix(file) in TABLE_SUFFIXES]
        unnamed = [tabular.UNNAMED] if files == [path] else []
        tables = {file: read_table(file, tabular.HEADERS, unnamed=unnamed) for file in files}
        used = [file for file in files if file == path or is_graph_table(tables[file])]
        edges = _table_edges([tables[file] for file in used], found)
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


def _marked_up_edges(files: Sequence[Path], found: Findings) -> Iterator[Edge]:
    if triples := [file for file in files if suffix(file) in RDF_FORMATS]:
        from whichfacts.data.graphs.rdf import read_rdf

        yield from read_rdf(triples, RDF_FORMATS, found)
    for file in files:
        if suffix(file) == ".graphml" or (suffix(file) == ".xml" and len(files) == 1):
            yield from documents.read_graphml(file, found)


def _table_edges(tables: Sequence[Table], found: Findings) -> Iterator[Edge]:
    found.notes += [note for table in tables for note in table.notes]
    if neo4j := [t for t in tables if tabular.is_neo4j(t) and not documents.is_apoc_json(t)]:
        yield from tabular.neo4j_edges(neo4j, found)
    others = [table for table in tables if table not in neo4j]
    names, edges = tabular.node_rows([table for table in others if tabular.has_nodes(table)], found)
    yield from edges
    for table in others:
        if documents.is_node_link(table):
            yield from documents.node_link_edges(table, found)
        elif documents.is_apoc_json(table):
            yield from documents.apoc_json_edges(table, found)
        elif not tabular.has_nodes(table):
            yield from tabular.edge_rows(table, names, found)
