"""Graphs whose nodes and edges carry properties: Neo4j, GraphRAG, GraphML and node-link JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from whichfacts.core.cells import items, name_key, structure
from whichfacts.core.errors import InputError
from whichfacts.core.triples import RELATION
from whichfacts.data.graphs.edges import IS_A, RELATED, Edge, Findings, clean, distinct_names

NAME = ["name", "title", "entity_name", "display_name", "full_name", "label"]
TYPE = ["labels", "entity_type", "node_type", "type", "kind"]

# Properties that serve a program and state nothing about the world.
_BOOKKEEPING_NAMES = """
    id key uuid entityid humanreadableid sourceid textunitids documentids filepath createdat
    timestamp truncate weight order rank degree combineddegree frequency clusters community level
    keywords x y z r g b size color shape shapetype
"""
_BOOKKEEPING = frozenset(_BOOKKEEPING_NAMES.split())
_MAX_LIST = 100  # a longer list is an embedding


@dataclass(frozen=True)
class Node:
    """A node as its file has it."""

    id: str
    properties: Mapping[str, Any]


Link = tuple[str, str, Mapping[str, Any]]
"""The ids of an edge's ends, and its properties."""


def node_facts(nodes: Sequence[Node], found: Findings) -> tuple[dict[str, str], list[Edge]]:
    """The name of each node by its id, and the facts that the nodes' properties state."""
    parsed: dict[str, tuple[str, list[str], str, dict[str, Any]]] = {}
    for node in nodes:
        rest = dict(node.properties)
        name, description = clean(_take(rest, NAME)), clean(_take(rest, ["description"]))
        types = [clean(entry) for entry in items(_take(rest, TYPE), ":")]
        if not name and types and node.id.rpartition(":")[2].isdigit():
            name = f"{types[-1]} {node.id}"
        parsed[node.id] = (name or node.id, types, description, rest)
    names = distinct_names(((id_, entry[0], id_) for id_, entry in parsed.items()), found)
    edges = []
    for id_, (_, types, description, rest) in parsed.items():
        name = names[id_]
        if not id_.isdigit() and id_ != name:
            found.aliases.append((id_, name))
        if description:
            edges.append(found.attribute(name, "", ", ".join(types) or "entity", description))
        else:
            edges += [found.attribute(name, IS_A, type_) for type_ in types]
        edges += [found.attribute(name, key, value) for key, value in _statements(rest)]
    return names, edges


def property_graph(
    nodes: Sequence[Node], links: Sequence[Link], found: Findings, source: str
) -> Iterator[Edge]:
    """The facts of a file's nodes and edges, with one for each thing that a property states."""
    names, edges = node_facts(nodes, found)
    for number, (start, end, _) in enumerate(links, 1):
        if not start or not end or (names and not {start, end} <= names.keys()):
            raise InputError(
                f"{source}, edge {number}: it joins {start!r} and {end!r}, which are not both "
                "among the nodes. Export the nodes together with the edges."
            )
    yield from edges
    for start, end, properties in links:
        subject, object_, rest = names.get(start, start), names.get(end, end), dict(properties)
        relation, description = clean(_take(rest, RELATION)), clean(_take(rest, ["description"]))
        yield subject, relation or ("" if description else RELATED), object_, description
        for key, value in _statements(rest):
            yield found.attribute(subject, f"{key} ({object_})", value)


def _take(properties: dict[str, Any], names: Sequence[str]) -> Any:
    """Remove and return the first of `names` that has a value."""
    keys = {name_key(key): key for key, value in properties.items() if value not in (None, "")}
    key = next((keys[name] for name in map(name_key, names) if name in keys), None)
    return None if key is None else properties.pop(key)


def _statements(properties: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in properties.items():
        if name_key(key) in _BOOKKEEPING or "embedding" in key.lower():
            continue
        if len(entries := items(structure(value))) <= _MAX_LIST:
            yield from ((key, entry) for entry in map(clean, entries) if entry)
