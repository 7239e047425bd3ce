"""Graphs in tables: edge lists, Microsoft GraphRAG's tables, and Neo4j's CSV exports."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from whichfacts.core.cells import name_key, phrase
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact
from whichfacts.core.triples import DESCRIPTION, OBJECT, RELATION, SUBJECT, missing_part
from whichfacts.data.graphs.edges import RELATED, Edge, Findings, clean
from whichfacts.data.graphs.properties import NAME, Link, Node, node_facts, property_graph
from whichfacts.data.table import Row, Table

HEADERS = [*SUBJECT, *OBJECT, *DESCRIPTION, "_labels", ":ID", ":LABEL", ":START_ID", ":END_ID"]
UNNAMED = ("subject", "relation", "object")
SAMPLE_ROWS = 1000

_TELLING = ("relation", "predicate", "relationship", "rel", "relationtype", "edgetype")
_APOC = {"_id": "ID", "_labels": "LABEL", "_start": "START_ID", "_end": "END_ID", "_type": "TYPE"}
# As in `born:int`, `roles:string[]` and `personId:ID(Person)`.
_TYPED = re.compile(r"^([^:]*)(?::([\w\[\]]+)(?:\((.*)\))?)?")


def has_edges(table: Table) -> bool:
    """Whether `table` has a column for each end of an edge."""
    return table.find(SUBJECT) is not None and table.find(OBJECT) is not None


def has_nodes(table: Table) -> bool:
    """Whether `table` lists the entities of a graph."""
    by_name = re.search(r"entit|node|vert", Path(table.source).name, re.IGNORECASE)
    by_columns = table.find(["degree"]) is not None and table.find(DESCRIPTION) is not None
    return bool(by_name or by_columns) and table.find(NAME) is not None and not has_edges(table)


def is_neo4j(table: Table) -> bool:
    """Whether `table` has the columns of APOC's export or of `neo4j-admin import`."""
    types = {type_ for _, type_, _ in _neo4j_columns(table)}
    return "START_ID" in types or (
        "ID" in types and ("LABEL" in types or "_id" not in table.columns)
    )


def edge_rows(table: Table, names: Mapping[str, str], found: Findings) -> Iterator[Edge]:
    """The edges of an edge list. Ends that are keys of `names` get that name."""
    remedy = "Name the columns subject, relation and object, or source, target and description."
    start, end = table.require("subject", SUBJECT, remedy), table.require("object", OBJECT, remedy)
    label, describes = relation_column(table), table.find(DESCRIPTION)
    table, head = table.peek(SAMPLE_ROWS)
    if not table.named and name_key(head[0][1][1]) in _TELLING and may_be_header(head):
        next(table.rows)  # a header after all, as in `drug, relation, disease`
    elif not table.named:
        _check_order(table, head, found)
    for number, values in table.rows:
        subject, object_ = clean(values[start]), clean(values[end])
        description = "" if describes is None else clean(values[describes])
        relation = RELATED if label is None else clean(values[label])
        if description and label is None:
            relation = ""
        if not (subject and object_ and (relation or description)):
            gap = missing_part(Fact(subject, relation, object_))
            raise table.error(number, f"the edge has no {gap}. Fill it in, or delete the row.")
        if names:
            subject, object_ = names.get(subject, subject), names.get(object_, object_)
        yield subject, relation, object_, description


def relation_column(table: Table) -> int | None:
    """The column named like a relation or, in a table of three, the one between the ends."""
    between = len(table.columns) == 3 and (table.find(SUBJECT), table.find(OBJECT)) == (0, 2)
    if (named := table.find(RELATION)) is None and between and table.find(DESCRIPTION) is None:
        return 1
    return named


def node_rows(tables: Sequence[Table], found: Findings) -> tuple[dict[str, str], list[Edge]]:
    """The names and the facts of tables of entities."""
    nodes = []
    for table in tables:
        name = table.require("name", NAME)
        # GraphRAG's edges refer to titles; elsewhere they refer to ids.
        by_id = table.find(["human_readable_id"]) is None
        id_ = table.find(["id", "node_id", "entity_id"]) if by_id else None
        for number, values in table.rows:
            if not (key := clean(values[name if id_ is None else id_])):
                raise table.error(number, "the entity has no name or id. Fill it in.")
            nodes.append(Node(key, dict(zip(table.columns, values, strict=False))))
    return node_facts(nodes, found)


def neo4j_edges(tables: Sequence[Table], found: Findings) -> Iterator[Edge]:
    """The facts of Neo4j tables, in which nodes and relationships may share a file."""
    nodes: list[Node] = []
    links: list[Link] = []
    for table in tables:
        columns = _neo4j_columns(table)
        for number, values in table.rows:
            special, properties = _neo4j_row(columns, values)
            if "START_ID" in special or "END_ID" in special:
                properties["relation"] = special.get("TYPE")
                links.append((special.get("START_ID", ""), special.get("END_ID", ""), properties))
            elif "ID" in special:
                labels = special.get("LABEL", "").replace(";", ":")
                nodes.append(Node(special["ID"], properties | {"labels": labels}))
            else:
                raise table.error(number, "neither a node's id nor an edge's ends. Fill them in.")
    source = ", ".join(table.source for table in tables)
    if links and not nodes:
        raise InputError(
            f"{source} has only the ids of nodes. Give the folder with the node files."
        )
    return property_graph(nodes, links, found, source)


def _neo4j_columns(table: Table) -> list[tuple[str, str, str]]:
    """Each header's property name, type and id space."""
    headers = list(table.columns)
    if all(header.upper() == header for header in headers):
        headers = [header.lower() for header in headers]
    if not any(header.startswith("_") for header in headers):  # a spreadsheet tidied them away
        restored = [f"_{h.lower()}" if f"_{h.lower()}" in _APOC else h for h in headers]
        headers = restored if _APOC.keys() <= set(restored) else headers
    parsed = (_TYPED.findall(f":{_APOC[h]}" if h in _APOC else h)[0] for h in headers)
    return [(name.strip(), type_.upper(), space) for name, type_, space in parsed]


def _neo4j_row(
    columns: Sequence[tuple[str, str, str]], values: Sequence[Any]
) -> tuple[dict[str, str], dict[str, Any]]:
    special, properties = {}, dict[str, Any]()
    for (name, type_, space), value in zip(columns, values, strict=False):
        if type_ == "IGNORE" or not (written := phrase(value)):
            continue
        if type_ in _APOC.values():
            id_ = written.removesuffix(".0")  # as pandas writes a column with gaps
            special[type_] = f"{space}:{id_}" if space else id_
            if name.lower() in NAME:
                properties[name] = written
        else:
            properties[name] = written.split(";") if type_.endswith("[]") else value
    return special, properties


def may_be_header(head: Sequence[Row]) -> bool:
    """Whether the first row has no value in common with the rest, as a triple nearly always has."""
    first, *rest = ([phrase(value) for value in values] for _, values in head)
    return set(first).isdisjoint(value for values in rest for value in values)


def _check_order(table: Table, head: Sequence[Row], found: Findings) -> None:
    """Refuse or flag a file without a header that may not be subject, relation, object."""
    first, middle, last = ({phrase(values[i]) for _, values in head} for i in range(3))
    if len(first & middle) > len(middle) / 4 and not first & last and len(last) < len(middle) / 2:
        raise InputError(
            f"{table.source} has no header, and its relations seem to be in the last column. "
            "Add a first line that names the columns, such as: subject, object, relation."
        )
    found.notes.append(
        f"{table.source} has no known header, so line {head[0][0]} is read as a triple, and the "
        "columns as subject, relation, object. If they are not, name them so in a header."
    )
