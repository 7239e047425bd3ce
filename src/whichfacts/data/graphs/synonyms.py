"""What programs call the parts of a graph. A new layout is mostly a word or two here.

The names of an edge's ends and relation are in `core.triples`. Case and punctuation never count.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from whichfacts.core.cells import name_key


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(name_key, names.split()))


# Of a node or an edge, most preferred first.
ID = ["id", "identity", "element_id", "key", "uuid", "node_id"]
NAME = ["name", "title", "entity_name", "display_name", "full_name", "label", "entity"]
NAME_AS_ID = ["entity_id", "own id"]  # in Neo4j, whose own ids are numbers
TYPE = ["labels", "entity_type", "node_type", "type", "kind"]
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
BOOKKEEPING = _keys("""
    id ownid uuid entity_id human_readable_id source_id text_unit_ids document_ids file_path
    created_at updated_at truncate combined_degree clusters shape_type element_id identity
    start_node_element_id end_node_element_id top_level_node_id triplet_source_id vector_source_id
    chunk_id chunk_ids doc_id document_id ref_doc_id group_id episodes vector_data file_name
    file_size file_type creation_date last_modified_date last_accessed_date page_label
    _node_content _node_type source_degree target_degree keywords
""")
# These do so as bare numbers and codes, or in a drawing. `weight: 2 kg` is a fact.
DOUBTFUL = _keys("""
    key timestamp weight order rank degree frequency community level x y z r g b size color shape
""")
# In a column of an edge list, so do these.
OF_EXTRACTION = _keys("confidence score strength similarity index source")

CODE = re.compile(
    r"(?i)[-+\d.e]+|#[0-9a-f]{3,8}|(?:rgb|hsl)a?\(.*\)|[\d:.+TZ -]{16,}|n/a|nan|-?inf"
)
OPAQUE = re.compile(
    r"(?i)(?:\w+[-:])?(?:[0-9a-f]{32,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?::\d+)?"
)


def key_of(record: Mapping[str, Any], names: Iterable[str]) -> str | None:
    """The key of `record` that is the first of `names` to have a value."""
    keys = {name_key(key): key for key, value in record.items() if value not in (None, "")}
    return next((keys[name] for name in map(name_key, names) if name in keys), None)


def take(record: dict[str, Any], names: Iterable[str]) -> Any:
    """Remove and return the first of `names` that has a value."""
    key = key_of(record, names)
    return None if key is None else record.pop(key)
