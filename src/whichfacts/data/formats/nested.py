"""Nodes and edges in any nesting, known by their shape and by the names in `graphs.edges`.

That covers networkx, D3, Cytoscape, Neo4j's JSON, LangChain, LlamaIndex, LightRAG, HippoRAG and
many a script of someone's own.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from whichfacts.core.errors import some
from whichfacts.core.items import NAME, OBJECT, RELATION, SUBJECT, TEXT, name_key, structure, text
from whichfacts.data.formats.edge_lists import has_edges
from whichfacts.data.graphs.edges import (
    CHUNKS,
    ID,
    LINKS,
    NAME_AS_ID,
    NODES,
    WRAPPERS,
    Edge,
    GraphNotes,
    Link,
    Node,
    clean,
    key_of,
    property_graph,
    take,
)
from whichfacts.data.table import InputTable

_SAMPLE = 100


def fits(table: InputTable) -> bool:
    """Whether `table` holds a graph in some other way than as a plain row for each edge."""
    keys = set(map(name_key, table.columns))
    if not table.document:
        return has_edges(table) and "graphdata" in keys
    if "nodes" in keys and keys & LINKS:
        return True
    head = (table.document[0] if isinstance(table.document[0], list) else table.document)[:_SAMPLE]
    nests = any(isinstance(v, dict) for r in head if isinstance(r, dict) for v in r.values())
    if has_edges(table) and not nests and keys.isdisjoint({"name", "labels", "entityname"}):
        return False
    graphs = _graphs(table.document)
    return any(g.links or g.triples for g in graphs) and (
        not has_edges(table) or nests or any(g.nodes for g in graphs)
    )


def read(tables: Sequence[InputTable], found: GraphNotes) -> Iterator[Edge]:
    """The facts of such files."""
    for table in tables:
        rows = (dict(zip(table.columns, values, strict=False)) for _, values in table.rows)
        graphs = _graphs(table.document or list(rows))
        for graph in graphs:
            yield from graph.edges(found, table.source)
        unread = sorted({key for graph in graphs for key in graph.unread})
        if unread:
            named = some(unread, 8)
            found.notes.append(f"{table.source}: not read, as neither nodes nor edges: {named}.")


@dataclass
class _Graph:
    """What was found in one part of a file, within which ids are distinct.

    Attributes:
        parts: All the parts of the file, this one among them.
        nodes: Each with the id that it was listed under, if any. An edge's own copies come first.
        triples: Lists that stand where edges belong, each with the id of its chunk.
    """

    parts: list["_Graph"]
    nodes: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    ends: list[Node] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    triples: list[tuple[Any, str]] = field(default_factory=list)
    chunks: dict[str, str] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)

    def walk(self, value: Any, under: str = "", chunk: str = "") -> bool:
        """Gather what `value` holds, and say whether there was anything.

        Args:
            under: The key of the list or object that `value` is, or is an entry of.
            chunk: The id of the text that it was extracted from.
        """
        if isinstance(value, list):
            if _is_triple(value, ""):
                value = [value]
            triples = [entry for entry in value if _is_triple(entry, under)]
            self.triples += [(triple, chunk) for triple in triples]
            held = [self.walk(e, under, chunk) for e in value if not _is_triple(e, under)]
            return bool(triples) or any(held)
        if not isinstance(value, dict):
            return False
        keyed = self._keyed(value, under, chunk) if under in NODES | LINKS else None
        if keyed is not None:
            return keyed
        record = _flattened(value)
        kind = name_key(record.get("type", ""))
        if under in NODES:
            return self._node(record)
        if kind in NODES | LINKS and (kind in NODES or not _holds_a_graph(record)):
            del record["type"]  # it only tells the lines of nodes from those of edges
            return self._node(record) if kind in NODES else self._link(record, chunk)
        if under in LINKS and _is_edge(record):
            return self._link(record, chunk)
        if _holds_a_graph(record):
            return self._descend(value, chunk)
        if _is_edge(record) or under in LINKS:
            return self._link(record, chunk)
        if "labels" in record and key_of(record, ID):
            return self._node(record)
        return self._descend(value, chunk)

    def _descend(self, record: Mapping[str, Any], chunk: str) -> bool:
        keys = {name_key(key) for key, value in record.items() if isinstance(value, list | dict)}
        whole = bool(keys & NODES and keys & LINKS)
        graph = _Graph(self.parts) if whole else self
        if whole:
            self.parts.append(graph)
        document = record["source"] if isinstance(record.get("source"), dict) else record
        words = key_of(document, TEXT)
        if words and isinstance(document[words], str):
            id_ = take(dict(document), ["id", "idx", "source_id", "chunk_id"])
            chunk = clean(id_) or text(document[words])
            graph.chunks[chunk] = f"{graph.chunks.get(chunk, '')}\n{document[words]}".strip()
        held = {key: graph.walk(value, name_key(key), chunk) for key, value in record.items()}
        if whole or keys & LINKS:
            graph.unread |= {
                key
                for key, value in record.items()
                if not held[key] and isinstance(value, list) and value
                if name_key(key) not in NODES | LINKS | CHUNKS
            }
        return any(held.values())

    def _keyed(self, value: Mapping[str, Any], under: str, chunk: str) -> bool | None:
        """Nodes or edges by their ids, or each subject's pairs; None if `value` is a single one."""
        if under in LINKS and all(isinstance(pairs, list) for pairs in value.values()):
            if _holds_a_graph(value):
                return None
            for subject, pairs in value.items():
                listed = (pair if isinstance(pair, list) else [pair] for pair in pairs)
                self.triples += [([subject, *pair], chunk) for pair in listed]
            return bool(value)
        if not all(isinstance(entry, dict) for entry in value.values()):
            return None
        if _is_edge(value) or not WRAPPERS.isdisjoint(map(name_key, value)):
            return None
        for key, entry in value.items():
            if under in NODES:
                self._node(_flattened(entry), key)
            else:
                self.walk(entry, under, chunk)
        return bool(value)

    def _node(self, record: dict[str, Any], key: str = "") -> bool:
        id_ = clean(key) or _id_of(record)
        for name in [name for name in record if name_key(name) in LINKS]:  # its own edges
            if isinstance(record[name], list) and all(isinstance(e, dict) for e in record[name]):
                for edge in map(_flattened, record.pop(name)):
                    start = {} if _is_edge(edge) else {"subject": id_ or _name_of(record)}
                    self._link(edge | start, "")
        self.nodes.append((id_, record))
        return True

    def _link(self, record: dict[str, Any], chunk: str) -> bool:
        start, end = (self._end(take(record, names)) for names in (SUBJECT, OBJECT))
        key = key_of(record, RELATION) or ""
        if isinstance(record.get(key), dict):
            inner = record.pop(key)
            record = _flattened(inner) | record
            for names in (SUBJECT, OBJECT):
                take(record, names)
            record.setdefault("relation", record.pop("name", None))
        self.links.append((start, end, {"chunk_id": chunk} | record))
        return True

    def _end(self, end: Any) -> str:
        """The id of an edge's end. One that is given whole counts as a node."""
        if not isinstance(end, dict):
            return "" if isinstance(end, list) else clean(end)
        record = _flattened(end)
        id_ = _id_of(record) or _name_of(record)
        if id_ and (record or not id_.isdigit()):
            self.ends.append(Node(id_, record))
        return id_

    def edges(self, found: GraphNotes, source: str) -> Iterator[Edge]:
        """The facts of all that was gathered."""
        found.chunks |= self.chunks
        stated = {
            (start, clean(take(dict(rest), RELATION)), end) for start, end, rest in self.links
        }
        for number, (triple, chunk) in enumerate(self.triples, 1):
            if len(triple) != 3 or isinstance(triple[1], list | dict) or not clean(triple[1]):
                fault = f"{str(triple)[:80]} is no triple. Write it as [subject, relation, object]."
                found.bad.add(f"{source}, triple {number}: {fault}")
                continue
            start, relation, end = self._end(triple[0]), clean(triple[1]), self._end(triple[2])
            if (start, relation, end) not in stated:  # else it is an index of the edges
                self.links.append((start, end, {"relation": relation, "chunk_id": chunk}))
        # Old D3 files have no ids, and refer to nodes by position.
        by_place = all(start.isdigit() and end.isdigit() for start, end, _ in self.links)
        nodes = list(self.ends)
        for place, (id_, record) in enumerate(self.nodes):
            id_ = id_ or (str(place) if by_place and self.links else _name_of(record))
            if id_:
                nodes.append(Node(id_, record))
            else:
                fault = f"{source}, node {place + 1}: it has no name or id. Fill it in."
                found.bad.add(fault)
        yield from property_graph(nodes, self.links, found, source)


def _graphs(document: Sequence[Any]) -> list[_Graph]:
    outermost = _Graph([])
    outermost.parts.append(outermost)
    for value in document:
        outermost.walk(value)
    return outermost.parts


def _is_triple(entry: Any, under: str) -> bool:
    """A label between two nodes is one anywhere. Among edges, any flat list is meant as one."""
    if not isinstance(entry, list):
        return False
    shape = [type(part) for part in entry]
    return shape == [dict, str, dict] or (under in LINKS and not {list, dict} & set(shape))


def _is_edge(record: Mapping[str, Any]) -> bool:
    return bool(key_of(record, SUBJECT) and key_of(record, OBJECT))


def _holds_a_graph(record: Mapping[str, Any]) -> bool:
    """Whether `record` has nodes or edges inside, as a path does although it has two ends."""
    for key, value in record.items():
        if isinstance(value, dict) and _is_edge(value):
            return True
        lists = isinstance(value, list) and name_key(key) in {*LINKS, "nodes", "segments"}
        if lists and any(isinstance(entry, list | dict) for entry in value):
            return True
    return False


def _flattened(record: Mapping[str, Any]) -> dict[str, Any]:
    """`record` with what its wrappers hold."""
    flat = dict(record)
    for key in [key for key in flat if name_key(key) in WRAPPERS]:
        inner = structure(flat[key])
        if isinstance(inner, dict):
            del flat[key]
            if "label" in flat and "name" in flat:  # in LlamaIndex, a node's label is its type
                flat.setdefault("type", flat.pop("label"))
            # Beside a database's own keys, a property may have any name.
            taken = {"id"} if key_of(flat, ID) else set()
            taken |= {
                name
                for name in ("type", "label")
                if flat.get(name, inner.get(name)) != inner.get(name)
            }
            flat = {f"own {k}" if k in taken else k: v for k, v in inner.items()} | flat
    return flat


def _id_of(record: dict[str, Any]) -> str:
    return clean(take(record, ID))


def _name_of(record: Mapping[str, Any]) -> str:
    return clean(take(dict(record), [*NAME, *NAME_AS_ID]))
