"""Graphs whose nodes and edges carry properties: Neo4j, GraphRAG, GraphML and nested JSON."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from whichfacts.core.cells import items, name_key, structure, text
from whichfacts.core.passages import TEXT
from whichfacts.core.triples import DESCRIPTION, RELATION
from whichfacts.data.bad_rows import BadRow
from whichfacts.data.graphs import synonyms as called
from whichfacts.data.graphs.edges import IS_A, RELATED, Edge, Findings, clean, distinct_names
from whichfacts.data.graphs.synonyms import key_of, take

_MAX_LIST = 100  # a longer list is an embedding
_NUMBERED = re.compile(r"[a-z_:-]*\d+")
_INTERNAL = re.compile(r"__\w+__|Unnamed: \d+|")


@dataclass(frozen=True)
class Node:
    """A node as its file has it. One that is listed twice has the properties of both."""

    id: str
    properties: Mapping[str, Any]


Link = tuple[str, str, Mapping[str, Any]]
"""The ids of an edge's ends, and its properties."""


def node_facts(nodes: Sequence[Node], found: Findings) -> tuple[dict[str, str], list[Edge]]:
    """The name of each node by its id, and the facts that the nodes' properties state."""
    merged: dict[str, dict[str, Any]] = {}
    for node in nodes:
        stated = {key: value for key, value in node.properties.items() if value not in (None, "")}
        merged.setdefault(node.id, {}).update(stated)
    parsed = {id_: _parsed(id_, properties) for id_, properties in merged.items()}
    names = distinct_names(((id_, entry[0], id_) for id_, entry in parsed.items()), found)
    edges = []
    for id_, (own, types, description, rest) in parsed.items():
        name, sources = names[id_], take(rest, called.SOURCES)
        if not id_.isdigit() and id_ != name:
            found.aliases.append((id_, name))
        if description:
            facts = [found.attribute(name, "", ", ".join(types) or "entity", description)]
        else:
            facts = [found.attribute(name, IS_A, type_) for type_ in types]
        measured = "labels" in merged[id_]  # a database keeps no sizes to draw with
        facts += [
            found.attribute(name, key, value)
            for key, value in statements(rest, found, measured=measured)
            if value != own or name_key(key) not in ("name", "title")
        ]
        edges += [found.sourced(fact, sources) for fact in facts]
    return names, edges


def _parsed(id_: str, properties: Mapping[str, Any]) -> tuple[str, list[str], str, dict[str, Any]]:
    """A node's name, types, description and other properties."""
    rest = dict(properties)
    name, description = clean(take(rest, called.NAME)), clean(take(rest, DESCRIPTION))
    if "entity_id" in rest and "entity_type" in rest:  # LightRAG's labels name its workspace
        rest.pop("labels", None)
    labels = map(clean, items(take(rest, called.TYPE), ":"))
    types = [label for label in labels if not _INTERNAL.fullmatch(label)]
    if not name and (id_.rpartition(":")[2].isdigit() or called.OPAQUE.fullmatch(id_)):
        name = clean(take(rest, called.NAME_AS_ID))
        if types and (not name or name.isdigit()) and not called.OPAQUE.fullmatch(id_):
            name = f"{types[-1]} {id_}"
    return name or id_, types, description, rest


def property_graph(
    nodes: Sequence[Node], links: Sequence[Link], found: Findings, source: str
) -> Iterator[Edge]:
    """The facts of a file's nodes and edges, with one for each thing that a property states."""
    chunks = {node.id: words for node in nodes if (words := chunk_text(node.properties))}
    names, edges = node_facts([node for node in nodes if node.id not in chunks], found)
    if chunks:
        found.chunks |= chunks
        found.notes.append(
            f"{source}: nodes that are text chunks make no facts, nor do their edges: "
            f"{len(chunks):,}. --chunks adds them as passages."
        )
    mentioned: dict[str, list[str]] = {}
    for start, end, _ in links if chunks else ():
        for chunk, node in ((start, end), (end, start)):
            if chunk in chunks and node in names:
                mentioned.setdefault(names[node], []).append(chunk)
    yield from (found.sourced(edge, mentioned.get(edge[0])) for edge in edges)
    by_name = {name: name for name in names.values()} | names
    # Where the nodes' ids are their names, an end that is not listed still says what it is.
    open_ended = all(id_ == name and not _NUMBERED.fullmatch(id_) for id_, name in names.items())
    for number, (start, end, properties) in enumerate(links, 1):
        if start in chunks or end in chunks:
            continue
        if not all(id_ in by_name or (id_ and open_ended) for id_ in (start, end)):
            fault = (
                f"{source}, edge {number}: it joins {start!r} and {end!r}, which are not both "
                "among the nodes. Export the nodes together with the edges."
            )
            found.bad.meet(BadRow(fault))
            continue
        subject, object_ = by_name.get(start, start), by_name.get(end, end)
        rest = dict(properties)
        relation, description = clean(take(rest, RELATION)), clean(take(rest, DESCRIPTION))
        if relation == "DIRECTED" and description:  # the one type that LightRAG gives every edge
            relation = ""
        edge = subject, relation or ("" if description else RELATED), object_, description
        sources = take(rest, called.SOURCES) or mentioned.get(subject)
        yield from edge_facts(edge, rest, sources, found)


def edge_facts(
    edge: Edge, properties: Mapping[str, Any], sources: Any, found: Findings
) -> Iterator[Edge]:
    """An edge, and a fact for each thing that its further properties state."""
    yield found.sourced(edge, sources)
    for key, value in statements(properties, found):
        yield found.sourced(found.attribute(edge[0], f"{key} ({edge[2]})", value), sources)


def chunk_text(properties: Mapping[str, Any]) -> str:
    """The text of a node that is a chunk of a document; empty for any other."""
    if (key := key_of(properties, TEXT)) is None or key_of(properties, ["name", "title"]):
        return ""
    labels = items([properties.get(name) for name in ("labels", "label", "type")])
    kinds = {name_key(kind) for label in labels for kind in label.split(":")}
    return text(properties[key]) if kinds & called.CHUNKS else ""


def is_bookkeeping(key: str) -> bool:
    """Whether a property of this name never states anything about the world."""
    internal = "embedding" in key.lower() or bool(_INTERNAL.fullmatch(key))
    return internal or name_key(key) in called.BOOKKEEPING


def statements(
    properties: Mapping[str, Any], found: Findings, *, measured: bool = False
) -> Iterator[tuple[str, str]]:
    """Each property's name with each of its values, where that is a fact.

    Args:
        measured: Whether a bare number is a thing's real weight or size.
    """
    drawn = "x" in properties and "y" in properties
    for key, value in properties.items():
        if is_bookkeeping(key):
            continue
        entries = [entry for entry in map(clean, items(structure(value))) if entry]
        facts = [entry for entry in entries if not called.OPAQUE.fullmatch(entry)]
        if name_key(key) in called.DOUBTFUL:
            numbers = measured and name_key(key) in ("weight", "size")
            worded = [entry for entry in facts if numbers or not called.CODE.fullmatch(entry)]
            facts = [] if drawn else worded
        if len(entries) > _MAX_LIST:
            facts = []
        if len(facts) < len(entries):
            found.left_out.add(key)
        yield from ((key, fact) for fact in facts)
