"""What every graph format is read into: edges, and nodes and links with properties.

The names of an edge's ends and relation are in `core.items`. Case and punctuation never count.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from whichfacts.core.items import (
    DESCRIPTION,
    IS_A,
    NAME,
    RELATED,
    RELATION,
    TEXT,
    TYPE,
    as_list,
    name_key,
    phrase,
    text,
)
from whichfacts.data.table import BadRows


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(name_key, names.split()))


def key_of(record: Mapping[str, Any], names: Iterable[str]) -> str | None:
    """The key of `record` that is the first of `names` to have a value."""
    keys = {name_key(key): key for key, value in record.items() if value not in (None, "")}
    return next((keys[name] for name in map(name_key, names) if name in keys), None)


def take(record: dict[str, Any], names: Iterable[str]) -> Any:
    """Remove and return the first of `names` that has a value."""
    key = key_of(record, names)
    return None if key is None else record.pop(key)


def clean(value: Any) -> str:
    """A name or description without the quotes and `<SEP>` that LightRAG leaves in it."""
    # Most names are plain ASCII, and a large graph has millions.
    whole = " ".join(value.split()) if type(value) is str and value.isascii() else phrase(value)
    if '"' not in whole and "<SEP>" not in whole:
        return whole
    return " ".join(dict.fromkeys(filter(None, map(_unquoted, whole.split("<SEP>")))))


def _unquoted(part: str) -> str:
    part = part.strip()
    if part.startswith('"') and part.endswith('"'):
        return part[1:-1].strip()
    return part.strip('"') if part.count('"') == 1 and not part[-2:-1].isdigit() else part


# Of a node or an edge, most preferred first.
ID = ["id", "identity", "element_id", "key", "uuid", "node_id"]
NAME_AS_ID = ["entity_id", "own id"]  # in Neo4j, whose own ids are numbers
OF_A_LINK = [*RELATION, "name"]
SOURCES = ["text_unit_ids", "triplet_source_id", "source_id", "chunk_ids", "chunk_id"]

# Of what holds them.
NODES = _keys("nodes entities vertices node entity extracted_entities")
LINKS = _keys("""
    links edges relationships rels relations relationship relation edge triples triplets facts
    extracted_triples graph_dict
""")
WRAPPERS = _keys("data properties attributes graph_data")
CHUNKS = _keys("chunks text_chunk chunk document text_unit")

# Properties that serve a program and state nothing about the world.
_BOOKKEEPING = _keys("""
    id ownid uuid entity_id human_readable_id source_id text_unit_ids document_ids file_path
    created_at updated_at truncate combined_degree clusters shape_type element_id identity
    start_node_element_id end_node_element_id top_level_node_id triplet_source_id vector_source_id
    chunk_id chunk_ids doc_id document_id ref_doc_id group_id episodes vector_data file_name
    file_size file_type creation_date last_modified_date last_accessed_date page_label
    _node_content _node_type source_degree target_degree keywords index_fields ontology_valid
    topological_rank feedback_weight importance_weight source_pipeline source_task belongs_to_set
""")
# These do so as bare numbers and codes, or in a drawing. `weight: 2 kg` is a fact.
_AMBIGUOUS = _keys("""
    key timestamp weight order rank degree frequency community level x y z r g b size color shape
""")
# In a column of an edge list, so do these.
OF_EXTRACTION = _keys("confidence score strength similarity index source")

_CODE = re.compile(
    r"(?i)[-+\d.e]+|#[0-9a-f]{3,8}|(?:rgb|hsl)a?\(.*\)|[\d:.+TZ -]{16,}|n/a|nan|-?inf"
)
_OPAQUE = re.compile(
    r"(?i)(?:\w+[-:])?(?:[0-9a-f]{32,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?::\d+)?"
)

Edge = tuple[str, str, str, str]
"""Subject, relation, object and description."""

_MAX_LIST = 100  # a longer list is an embedding
_NUMBERED = re.compile(r"[a-z_:-]*\d+")
_INTERNAL = re.compile(r"__\w+__|Unnamed: \d+|")

Link = tuple[str, str, Mapping[str, Any]]
"""The ids of an edge's ends, and its properties."""


@dataclass(frozen=True)
class Node:
    """A node as its file has it. One that is listed twice has the properties of both."""

    id: str
    properties: Mapping[str, Any]


@dataclass
class GraphNotes:
    """What a reader learns beside the edges. It is complete once they have all been read.

    Attributes:
        values: Objects that are a number, a type or a text rather than an entity.
        aliases: Other names by which a question may call a node, as (alias, name).
        notes: What a user should be told about the reading.
        labels: The name of each node that an answer may give by an opaque id, such as `Q42`.
        left_out: The properties that may state something, but were taken for a program's own.
        chunks: The texts that the graph was made from, by id.
        sources: The ids of the chunks that each edge came from; None unless they are wanted.
        renamed: The part of an edge that a column or key holds, where `--field` names one.
    """

    values: set[str] = field(default_factory=set)
    aliases: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)
    chunks: dict[str, str] = field(default_factory=dict)
    sources: dict[Edge, list[str]] | None = None
    renamed: dict[str, str] = field(default_factory=dict)
    bad: BadRows = field(default_factory=BadRows)

    def sourced(self, edge: Edge, chunk_ids: Any) -> Edge:
        """`edge`, which came from the chunks that a cell lists."""
        if self.sources is not None and chunk_ids:
            ids = (id_ for entry in as_list(chunk_ids, "<SEP>") for id_ in entry.split(","))
            self.sources.setdefault(edge, []).extend(map(clean, ids))
        return edge

    def attribute(self, subject: str, relation: str, value: str, description: str = "") -> Edge:
        """An edge that ends in a value."""
        self.values.add(value)
        return subject, relation, value, description


def property_graph(
    nodes: Sequence[Node], links: Sequence[Link], found: GraphNotes, source: str
) -> Iterator[Edge]:
    """The facts of a file's nodes and edges, with one for each thing that a property states."""
    texts = ((node.id, _chunk_text(node.properties)) for node in nodes)
    chunks = {id_: words for id_, words in texts if words}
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
        if not (start and end):
            part = "object" if start else "subject"
            found.bad.add(
                f"{source}, edge {number}: it has no {part}. Its other fields: "
                f"{', '.join(properties)}. Fill it in, or name it with --field {part}=KEY."
            )
            continue
        if not (open_ended or (start in by_name and end in by_name)):
            fault = (
                f"{source}, edge {number}: it joins {start!r} and {end!r}, which are not both "
                "among the nodes. Export the nodes together with the edges."
            )
            found.bad.add(fault)
            continue
        subject, object_ = by_name.get(start, start), by_name.get(end, end)
        rest = dict(properties)
        relation, description = clean(take(rest, OF_A_LINK)), clean(take(rest, DESCRIPTION))
        if relation == "DIRECTED" and description:  # the one type that LightRAG gives every edge
            relation = ""
        edge = subject, relation or ("" if description else RELATED), object_, description
        sources = take(rest, SOURCES) or mentioned.get(subject)
        yield from edge_facts(edge, rest, sources, found)


def node_facts(nodes: Sequence[Node], found: GraphNotes) -> tuple[dict[str, str], list[Edge]]:
    """The name of each node by its id, and the facts that the nodes' properties state."""
    merged: dict[str, dict[str, Any]] = {}
    for node in nodes:
        stated = {key: value for key, value in node.properties.items() if value not in (None, "")}
        merged.setdefault(node.id, {}).update(stated)
    parsed = {id_: _parsed(id_, properties) for id_, properties in merged.items()}
    names = distinct_names(((id_, entry[0], id_) for id_, entry in parsed.items()), found)
    edges = []
    for id_, (own, types, description, rest) in parsed.items():
        name, sources = names[id_], take(rest, SOURCES)
        if not id_.isdigit() and id_ != name:
            found.aliases.append((id_, name))
        if description:
            facts = [found.attribute(name, "", ", ".join(types) or "entity", description)]
        else:
            facts = [found.attribute(name, IS_A, type_) for type_ in types]
        measured = "labels" in merged[id_]  # a database keeps no sizes to draw with
        facts += [
            found.attribute(name, key, value)
            for key, value in _statements(rest, found, measured=measured)
            if value != own or name_key(key) not in ("name", "title")
        ]
        edges += [found.sourced(fact, sources) for fact in facts]
    return names, edges


def edge_facts(
    edge: Edge, properties: Mapping[str, Any], sources: Any, found: GraphNotes
) -> Iterator[Edge]:
    """An edge, and a fact for each thing that its further properties state."""
    yield found.sourced(edge, sources)
    for key, value in _statements(properties, found):
        yield found.sourced(found.attribute(edge[0], f"{key} ({edge[2]})", value), sources)


def _parsed(id_: str, properties: Mapping[str, Any]) -> tuple[str, list[str], str, dict[str, Any]]:
    """A node's name, types, description and other properties."""
    rest = dict(properties)
    name, description = clean(take(rest, NAME)), clean(take(rest, DESCRIPTION))
    if "entity_id" in rest and "entity_type" in rest:  # LightRAG's labels name its workspace
        rest.pop("labels", None)
    labels = map(clean, as_list(take(rest, TYPE), ":"))
    types = [label for label in labels if not _INTERNAL.fullmatch(label)]
    if not name and (id_.rpartition(":")[2].isdigit() or _OPAQUE.fullmatch(id_)):
        name = clean(take(rest, NAME_AS_ID))
        if types and (not name or name.isdigit()) and not _OPAQUE.fullmatch(id_):
            name = f"{types[-1]} {id_}"
    return name or id_, types, description, rest


def _chunk_text(properties: Mapping[str, Any]) -> str:
    """The text of a node that is a chunk of a document; empty for any other."""
    key = key_of(properties, TEXT)
    if key is None or key_of(properties, ["name", "title"]):
        return ""
    labels = as_list([properties.get(name) for name in ("labels", "label", "type")])
    kinds = {name_key(kind) for label in labels for kind in label.split(":")}
    return text(properties[key]) if kinds & CHUNKS else ""


def _statements(
    properties: Mapping[str, Any], found: GraphNotes, *, measured: bool = False
) -> Iterator[tuple[str, str]]:
    """Each property's name with each of its values, where that is a fact.

    Args:
        measured: Whether a bare number is a thing's real weight or size.
    """
    drawn = "x" in properties and "y" in properties
    for key, value in properties.items():
        if is_bookkeeping(key):
            continue
        entries = [entry for entry in map(clean, as_list(value)) if entry]
        if isinstance(value, Mapping):
            entries = [entry for entry in entries if not is_bookkeeping(entry.partition(": ")[0])]
        facts = [entry for entry in entries if not _OPAQUE.fullmatch(entry)]
        if key == "version" and "updated_at" in properties:  # it is the record's own
            facts = []
        if name_key(key) in _AMBIGUOUS:
            numbers = measured and name_key(key) in ("weight", "size")
            worded = [entry for entry in facts if numbers or not _CODE.fullmatch(entry)]
            facts = [] if drawn else worded
        if len(entries) > _MAX_LIST:
            facts = []
        if len(facts) < len(entries):
            found.left_out.add(key)
        yield from ((key, fact) for fact in facts)


def is_bookkeeping(key: str) -> bool:
    """Whether a property of this name never states anything about the world."""
    internal = "embedding" in key.lower() or bool(_INTERNAL.fullmatch(key))
    return internal or name_key(key) in _BOOKKEEPING


def distinct_names(wanted: Iterable[tuple[Any, str, str]], found: GraphNotes) -> dict[Any, str]:
    """The name of each (key, name, qualifier), so that namesakes stay separate nodes."""
    groups: dict[str, list[tuple[Any, str]]] = {}
    for key, name, qualifier in wanted:
        groups.setdefault(name, []).append((key, qualifier))
    names = {}
    for name, group in groups.items():
        for key, qualifier in group:
            names[key] = name if len(group) == 1 else f"{name} ({qualifier})"
            if len(group) > 1:
                found.aliases.append((name, names[key]))
    return names
