"""Edge lists, with or without tables of their entities, as in Microsoft GraphRAG."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from whichfacts.core.cells import name_key, phrase
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact
from whichfacts.core.triples import DESCRIPTION, OBJECT, RELATION, SUBJECT, missing_part
from whichfacts.data.graphs.edges import RELATED, Edge, Findings, clean
from whichfacts.data.graphs.properties import NAME, Node, node_facts
from whichfacts.data.table import Row, Table

HEADERS = [*SUBJECT, *OBJECT, *DESCRIPTION, "_labels", ":ID", ":LABEL", ":START_ID", ":END_ID"]
UNNAMED = ("subject", "relation", "object")
SAMPLE_ROWS = 1000

_TELLING = ("relation", "predicate", "relationship", "rel", "relationtype", "edgetype")


def fits(table: Table) -> bool:
    """Whether `table` lists edges or entities."""
    return has_edges(table) or _has_nodes(table)


def read(tables: Sequence[Table], found: Findings) -> Iterator[Edge]:
    """The facts of the entities, and the edges between them."""
    names, edges = _node_rows([table for table in tables if _has_nodes(table)], found)
    yield from edges
    for table in tables:
        if not _has_nodes(table):
            yield from _edge_rows(table, names, found)


def has_edges(table: Table) -> bool:
    """Whether `table` has a column for each end of an edge."""
    return table.find(SUBJECT) is not None and table.find(OBJECT) is not None


def _has_nodes(table: Table) -> bool:
    """Whether `table` lists the entities of a graph."""
    by_name = re.search(r"entit|node|vert", Path(table.source).name, re.IGNORECASE)
    by_columns = table.find(["degree"]) is not None and table.find(DESCRIPTION) is not None
    return bool(by_name or by_columns) and table.find(NAME) is not None and not has_edges(table)


def _edge_rows(table: Table, names: Mapping[str, str], found: Findings) -> Iterator[Edge]:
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


def _node_rows(tables: Sequence[Table], found: Findings) -> tuple[dict[str, str], list[Edge]]:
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
