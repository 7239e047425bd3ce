"""Neo4j's tables: APOC's CSV export, and the files of `neo4j-admin import`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from whichfacts.core.errors import InputError
from whichfacts.core.items import NAME, phrase
from whichfacts.data.graphs.edges import Edge, GraphNotes, Link, Node, property_graph
from whichfacts.data.table import InputTable

_APOC = {"_id": "ID", "_labels": "LABEL", "_start": "START_ID", "_end": "END_ID", "_type": "TYPE"}
# As in `born:int`, `roles:string[]` and `personId:ID(Person)`.
_TYPED = re.compile(r"^([^:]*)(?::([\w\[\]]+)(?:\((.*)\))?)?")


def fits(table: InputTable) -> bool:
    """Whether `table` has the columns of APOC's export or of `neo4j-admin import`."""
    types = {type_ for _, type_, _ in _columns(table)}
    return "START_ID" in types or (
        "ID" in types and ("LABEL" in types or "_id" not in table.columns)
    )


def read(tables: Sequence[InputTable], found: GraphNotes) -> Iterator[Edge]:
    """The facts of Neo4j tables, in which nodes and relationships may share a file."""
    nodes: list[Node] = []
    links: list[Link] = []
    for table in tables:
        columns = _columns(table)
        for number, values in table.rows:
            special, properties = _row(columns, values)
            if "START_ID" in special or "END_ID" in special:
                properties["relation"] = special.get("TYPE")
                links.append((special.get("START_ID", ""), special.get("END_ID", ""), properties))
            elif "ID" in special:
                labels = special.get("LABEL", "").replace(";", ":")
                nodes.append(Node(special["ID"], properties | {"labels": labels}))
            else:
                fault = "neither a node's id nor an edge's ends. Fill them in."
                found.bad.add(table.error(number, fault))
    source = ", ".join(table.source for table in tables)
    if links and not nodes:
        raise InputError(
            f"{source} has only the ids of nodes. Give the folder with the node files."
        )
    return property_graph(nodes, links, found, source)


def _columns(table: InputTable) -> list[tuple[str, str, str]]:
    """Each header's property name, type and id space."""
    headers = list(table.columns)
    if all(header.upper() == header for header in headers):
        headers = [header.lower() for header in headers]
    if not any(header.startswith("_") for header in headers):  # a spreadsheet tidied them away
        restored = [f"_{h.lower()}" if f"_{h.lower()}" in _APOC else h for h in headers]
        headers = restored if _APOC.keys() <= set(restored) else headers
    parsed = (_TYPED.findall(f":{_APOC[h]}" if h in _APOC else h)[0] for h in headers)
    return [(name.strip(), type_.upper(), space) for name, type_, space in parsed]


def _row(
    columns: Sequence[tuple[str, str, str]], values: Sequence[Any]
) -> tuple[dict[str, str], dict[str, Any]]:
    special, properties = {}, dict[str, Any]()
    for (name, type_, space), value in zip(columns, values, strict=False):
        written = "" if type_ == "IGNORE" else phrase(value)
        if not written:
            continue
        if type_ in _APOC.values():
            id_ = written.removesuffix(".0")  # as pandas writes a column with gaps
            special[type_] = f"{space}:{id_}" if space else id_
            if name.lower() in NAME:
                properties[name] = written
        else:
            name = "own id" if name == "id" else name
            properties[name] = written.split(";") if type_.endswith("[]") else value
    return special, properties
