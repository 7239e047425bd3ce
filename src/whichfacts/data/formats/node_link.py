"""JSON with lists of nodes and links: networkx, D3, Cytoscape, and APOC's line for each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from whichfacts.core.cells import name_key
from whichfacts.data.graphs.edges import Edge, Findings, clean
from whichfacts.data.graphs.properties import Link, Node, property_graph
from whichfacts.data.table import Table, cell

_LINKS = ("links", "edges", "relationships", "rels")
_ENDS = (("source", "target"), ("from", "to"), ("start", "end"))


def fits(table: Table) -> bool:
    """Whether a JSON file holds a graph as nodes and links."""
    keys = set(map(name_key, table.columns))
    return _is_apoc(table) or ("nodes" in keys and not keys.isdisjoint(_LINKS))


def read(tables: Sequence[Table], found: Findings) -> Iterator[Edge]:
    """The facts of such files."""
    for table in tables:
        for nodes, links in _apoc_lists(table) if _is_apoc(table) else _lists(table):
            # Old D3 files have no ids, and refer to nodes by position.
            listed = [Node(clean(n.get("id", i)), n) for i, n in enumerate(map(_flattened, nodes))]
            joined = [_link(_flattened(link)) for link in links]
            yield from property_graph(listed, joined, found, table.source)


def _lists(table: Table) -> Iterator[tuple[list[Any], list[Any]]]:
    columns = table.find(["nodes"]), table.find(_LINKS)
    for number, values in table.rows:
        nodes, links = (cell(values, at) for at in columns)
        if not all(
            isinstance(x, list) and all(isinstance(e, dict) for e in x) for x in (nodes, links)
        ):
            raise table.error(number, "nodes and links must be lists of objects. Export it again.")
        yield nodes, links


def _is_apoc(table: Table) -> bool:
    return {"type", "id", "labels", "start", "end"} <= set(table.columns)


def _apoc_lists(table: Table) -> Iterator[tuple[list[Any], list[Any]]]:
    nodes, links = list[Any](), list[Any]()
    for _, values in table.rows:
        record = dict(zip(table.columns, values, strict=True))
        (nodes if record.pop("type") == "node" else links).append(record)
    yield nodes, links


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
