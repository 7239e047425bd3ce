"""Graphs that are one document: GraphML, node-link JSON, and APOC's JSON export."""

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import networkx as nx

from whichfacts.core.cells import name_key
from whichfacts.core.errors import InputError
from whichfacts.core.sources import MAX_MARKUP_BYTES, decode, read_bytes
from whichfacts.data.graphs.edges import Edge, Findings, clean
from whichfacts.data.graphs.properties import Link, Node, property_graph
from whichfacts.data.table import Table, cell

_ENDS = (("source", "target"), ("from", "to"), ("start", "end"))


def read_graphml(path: Path, found: Findings) -> Iterator[Edge]:
    """The facts of a GraphML file."""
    text, notes = decode(read_bytes(path, MAX_MARKUP_BYTES), path)
    found.notes += notes
    if "<!ENTITY" in text:
        raise InputError(f"{path} declares XML entities, which are not expanded. Remove them.")
    # Read as undirected, an edge would come back with its ends in either order.
    text = re.sub(r"""\s(?:edgedefault|directed)=(["'])\w+\1(?=[^<>]*>)""", "", text.lstrip())
    text = re.sub(r"<graph(?=[\s>])", '<graph edgedefault="directed"', text)
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = nx.parse_graphml(text, force_multigraph=True, edge_key_type=str)
    except (SyntaxError, ValueError, KeyError, RecursionError, nx.NetworkXError) as error:
        raise InputError(f"{path} is not valid GraphML ({error}). Export it again.") from None
    nodes = [Node(clean(id_), properties) for id_, properties in graph.nodes(data=True)]
    links = [(clean(start), clean(end), data) for start, end, data in graph.edges(data=True)]
    return property_graph(nodes, links, found, str(path))


def is_node_link(table: Table) -> bool:
    """Whether a JSON file holds a graph as lists of nodes and links."""
    keys = set(map(name_key, table.columns))
    return "nodes" in keys and bool(keys & {"links", "edges", "relationships", "rels"})


def node_link_edges(table: Table, found: Findings) -> Iterator[Edge]:
    """The facts of node-link JSON, as networkx, D3 and Cytoscape write it."""
    columns = table.find(["nodes"]), table.find(["links", "edges", "relationships", "rels"])
    for number, values in table.rows:
        nodes, links = (cell(values, at) for at in columns)
        if not all(
            isinstance(x, list) and all(isinstance(e, dict) for e in x) for x in (nodes, links)
        ):
            raise table.error(number, "nodes and links must be lists of objects. Export it again.")
        yield from _edges(nodes, links, found, table.source)


def is_apoc_json(table: Table) -> bool:
    """Whether a JSON Lines file is what `apoc.export.json` writes."""
    return {"type", "id", "labels", "start", "end"} <= set(table.columns)


def apoc_json_edges(table: Table, found: Findings) -> Iterator[Edge]:
    """The facts of a line for each node and relationship."""
    records = [dict(zip(table.columns, values, strict=True)) for _, values in table.rows]
    kinds = [record.pop("type") for record in records]
    nodes = [record for record, kind in zip(records, kinds, strict=True) if kind == "node"]
    links = [record for record, kind in zip(records, kinds, strict=True) if kind != "node"]
    return _edges(nodes, links, found, table.source)


def _edges(nodes: list[Any], links: list[Any], found: Findings, source: str) -> Iterator[Edge]:
    flat = [_flattened(node) for node in nodes]
    # Old D3 files have no ids, and refer to nodes by position.
    listed = [Node(clean(node.get("id", i)), node) for i, node in enumerate(flat)]
    return property_graph(listed, [_link(_flattened(link)) for link in links], found, source)


def _flattened(record: Mapping[str, Any]) -> dict[str, Any]:
    flat = dict(record)
    for wrapper in ("data", "properties", "attributes"):
        if isinstance(flat.get(wrapper), dict):
            flat = flat.pop(wrapper) | flat
    return flat


def _link(record: dict[str, Any]) -> Link:
    keys = next((pair for pair in _ENDS if pair[0] in record), _ENDS[0])
    ends = [record.pop(key, None) for key in keys]
    start, end = (clean(end.get("id") if isinstance(end, dict) else end) for end in ends)
    return start, end, record
