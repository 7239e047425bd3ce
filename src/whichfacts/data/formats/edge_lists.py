"""Edge lists, with or without tables of their entities, as in Microsoft GraphRAG."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact
from whichfacts.core.items import (
    DESCRIPTION,
    NAME,
    OBJECT,
    RELATED,
    RELATION,
    SUBJECT,
    missing_part,
    name_key,
    phrase,
)
from whichfacts.data.graphs.edges import (
    OF_A_LINK,
    OF_EXTRACTION,
    SOURCES,
    Edge,
    GraphNotes,
    Node,
    clean,
    edge_facts,
    is_bookkeeping,
    node_facts,
)
from whichfacts.data.table import InputTable, Row, cell

HEADERS = [*SUBJECT, *OBJECT, *DESCRIPTION, "_labels", ":ID", ":LABEL", ":START_ID", ":END_ID"]
UNNAMED = ("subject", "relation", "object")
SAMPLE_ROWS = 1000

_RELATION_HEADERS = ("relation", "predicate", "relationship", "rel", "relationtype", "edgetype")
_OF_AN_END = re.compile(r"(?i)(?:subject|object|head|tail|source|target|src|dst|x|y)[\W_]")


def fits(table: InputTable) -> bool:
    """Whether `table` lists edges or entities."""
    return has_edges(table) or _has_nodes(table)


def read(tables: Sequence[InputTable], found: GraphNotes) -> Iterator[Edge]:
    """The facts of the entities, and the edges between them."""
    names, edges = _node_rows([table for table in tables if _has_nodes(table)], found)
    yield from edges
    for table in tables:
        if not _has_nodes(table):
            yield from _edge_rows(table, names, found)


def has_edges(table: InputTable) -> bool:
    """Whether `table` has a column for each end of an edge."""
    return table.has(SUBJECT) and table.has(OBJECT)


def _has_nodes(table: InputTable) -> bool:
    """Whether `table` lists the entities of a graph."""
    by_name = re.search(r"entit|node|vert", Path(table.source).name, re.IGNORECASE)
    by_columns = table.has(["degree"]) and table.has(DESCRIPTION)
    return bool(by_name or by_columns) and table.has(NAME) and not has_edges(table)


def _edge_rows(table: InputTable, names: Mapping[str, str], found: GraphNotes) -> Iterator[Edge]:
    """The edges of an edge list. Ends that are keys of `names` get that name."""
    remedy = "Name its columns with --field subject=COLUMN, and likewise relation and object."
    start, end = table.require("subject", SUBJECT, remedy), table.require("object", OBJECT, remedy)
    label, describes = relation_column(table), table.find(DESCRIPTION)
    table, head = table.peek(SAMPLE_ROWS)
    if not table.named and name_key(head[0][1][1]) in _RELATION_HEADERS and may_be_header(head):
        next(table.rows)  # a header after all, as in `drug, relation, disease`
    elif not table.named:
        _check_order(table, head, found)
    sources = table.find(SOURCES)
    sources = None if sources in (start, end) else sources
    further = _further_columns(table, {start, end, label, describes, sources}, found)
    for number, values in table.rows:
        subject, object_ = clean(values[start]), clean(values[end])
        description = "" if describes is None else clean(values[describes])
        relation = RELATED if label is None else clean(values[label])
        if description and label is None:
            relation = ""
        if not (subject and object_ and (relation or description)):
            gap = missing_part(Fact(subject, relation, object_))
            fault = f"the edge has no {gap}. Fill it in, or delete the row."
            found.bad.add(table.error(number, fault))
            continue
        if names:
            subject, object_ = names.get(subject, subject), names.get(object_, object_)
        edge = subject, relation, object_, description
        if further or sources is not None:
            properties = {name: values[at] for at, name in further.items()}
            yield from edge_facts(edge, properties, cell(values, sources), found)
        else:
            yield edge


def _further_columns(table: InputTable, read: set[int | None], found: GraphNotes) -> dict[int, str]:
    """The columns that may say more about an edge, as its year does, by their position."""
    others = {
        at: name
        for at, name in enumerate(table.columns)
        if at not in read and not is_bookkeeping(name)
    }
    aside = {
        name
        for name in others.values()
        if _OF_AN_END.match(name) or name_key(name) in OF_EXTRACTION or name.lower().endswith("_id")
    }
    found.left_out |= aside
    return {at: name for at, name in others.items() if name not in aside}


def relation_column(table: InputTable) -> int | None:
    """The column named like a relation or, in a table of three, the one between the ends."""
    between = len(table.columns) == 3 and (table.find(SUBJECT), table.find(OBJECT)) == (0, 2)
    if between and not table.has([*RELATION, *DESCRIPTION]):
        return 1
    return table.find(OF_A_LINK)


def _node_rows(
    tables: Sequence[InputTable], found: GraphNotes
) -> tuple[dict[str, str], list[Edge]]:
    """The names and the facts of tables of entities."""
    nodes = []
    for table in tables:
        name = table.require("name", NAME)
        # GraphRAG's edges refer to titles; elsewhere they refer to ids.
        by_id = not table.has(["human_readable_id"])
        id_ = table.find(["id", "node_id", "entity_id"]) if by_id else None
        for number, values in table.rows:
            key = clean(values[name if id_ is None else id_])
            if not key:
                found.bad.add(table.error(number, "the entity has no name or id. Fill it in."))
            else:
                nodes.append(Node(key, dict(zip(table.columns, values, strict=False))))
    return node_facts(nodes, found)


def may_be_header(head: Sequence[Row]) -> bool:
    """Whether the first row has no value in common with the rest, as a triple nearly always has."""
    first, *rest = ([phrase(value) for value in values] for _, values in head)
    return set(first).isdisjoint(value for values in rest for value in values)


def _check_order(table: InputTable, head: Sequence[Row], found: GraphNotes) -> None:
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
