"""Triples as people write them: lists, objects, or the columns of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from whichfacts.core.cells import name_key, phrase, structure
from whichfacts.core.domain import ROOT, Domain
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem

# What each part of a triple may be called, most preferred first.
_ENDS = """
    subject/object head/tail source/target src/dst src/tgt src_id/tgt_id from/to start/end s/o h/t
    subj/obj head_entity/tail_entity source_entity/target_entity source_node/target_node
    entity1/entity2 node1/node2 x_name/y_name src_entity/tgt_entity start_node/end_node
    source_name/target_name from_id/to_id from_node/to_node source_node_uuid/target_node_uuid
    source_id/target_id
"""
SUBJECT = list(dict.fromkeys(pair.partition("/")[0] for pair in _ENDS.split()))
OBJECT = list(dict.fromkeys(pair.partition("/")[2] for pair in _ENDS.split()))
RELATION = ["relation", "predicate", "relationship", "rel", "relation_type", "relationship_type"]
RELATION += ["edge_type", "edge", "property", "p", "r", "pred", "label", "type", "interaction"]
DESCRIPTION = ("description", "relationship_description", "entity_description")
TRIPLES = ("triples", "facts", "triplets", "graph", "subgraph", "edges")

_PARTS = {
    **{"subject": SUBJECT, "relation": RELATION, "object": OBJECT, "description": DESCRIPTION},
    **{"role": ("role",), "kind": ("kind",)},
}
_STORED = ("subject", "relation", "object", "role", "description", "kind", "section", "form")
_NESTED = (list, tuple, Mapping)
_KEYS = {part: [name_key(name) for name in names] for part, names in _PARTS.items()}
_PART_KEYS = {key for keys in _KEYS.values() for key in keys}
_PAIRS = [tuple(map(name_key, pair.split("/"))) for pair in _ENDS.split()]
_VAGUE_RELATIONS = {"type", "label", "p", "r", "property", "interaction"}


def is_edge(fields: Mapping[str, Any], *, has_text: bool) -> bool:
    """Whether a record with a key for a text is an edge. Its keys are as `name_key` gives them.

    Ends and a type do not show it: a chunk has a start and an end, and a mail a sender.
    """
    parts = {key: phrase(fields[key]) for key in fields.keys() & _PART_KEYS}
    filled = {key for key, value in parts.items() if value}
    if filled.isdisjoint(_KEYS["subject"]) or filled.isdisjoint(_KEYS["object"]):
        return False
    if (filled - _VAGUE_RELATIONS).intersection(_KEYS["relation"]):
        return True
    if parts.get("start", "")[:1].isdigit():  # an offset or a time
        filled.remove("start")
    if has_text:
        filled.discard("from")
    has_ends = any(start in filled and end in filled for start, end in _PAIRS)
    return has_ends and not filled.isdisjoint(_KEYS["relation"] + _KEYS["description"])


def parse_triples(value: Any) -> tuple[Fact, ...]:
    """The distinct facts of a list of triples, which may be spelled out in a cell."""
    triples = enumerate(listed_triples(value), 1)
    return tuple(dict.fromkeys(parse_triple(triple, number) for number, triple in triples))


def listed_triples(value: Any) -> Sequence[Any]:
    """The entries of a list of triples, as yet unparsed."""
    value = structure(value)
    if isinstance(value, str) and "|" in value:
        value = [line for line in value.split("\n") if line.strip()]
    if not isinstance(value, list | tuple):
        found = f"{phrase(value)[:60]!r}" if phrase(value) else "missing"
        raise InputError(f"the triples are {found}. Write them as [[subject, relation, object]].")
    return value


def parse_triple(triple: Any, number: int) -> Fact:
    """The `number`-th fact of a list, from three values, an object, or `a | b | c`."""
    triple = structure(triple)
    parts = triple.split("|") if isinstance(triple, str) else triple
    if isinstance(parts, Mapping) and (stored := _stored(parts)):
        return stored
    if isinstance(parts, Mapping):
        keyed = {name_key(key): value for key, value in parts.items()}
        named: dict[str, Any] = {
            part: phrase(next((keyed[key] for key in keys if key in keyed), None))
            for part, keys in _KEYS.items()
        }
        fact = Fact(**named, slot=number - 1)
    elif isinstance(parts, list | tuple) and len(parts) == 3:
        if any(isinstance(part, _NESTED) for part in parts if type(part) is not str):
            raise InputError(f"triple {number} has a list or object inside. Use three texts.")
        fact = Fact(phrase(parts[0]), phrase(parts[1]), phrase(parts[2]), slot=number - 1)
    else:
        raise InputError(
            f"triple {number} is {str(triple)[:80]}. Write it as [subject, relation, object]."
        )
    if gap := missing_part(fact):
        raise InputError(f"triple {number}, {str(triple)[:80]}, has no {gap}. Fill it in.")
    return fact


def _stored(record: Mapping[str, Any]) -> Fact | None:
    """A passage or a trace's fact that `Fact.to_json` wrote, whose texts must not be tidied."""
    parts = {name: record[name] for name in _STORED if name in record}
    if set(_STORED[:4]) <= parts.keys() and all(isinstance(part, str) for part in parts.values()):
        fact = Fact(**parts)
        return fact if fact.section or fact.form or fact.is_passage else None
    return None


def missing_part(fact: Fact) -> str:
    """What keeps `fact` from being a statement, if anything."""
    parts = {
        "subject": fact.subject,
        "object": fact.object,
        "relation or description": fact.relation or fact.description,
    }
    return next((name for name, value in parts.items() if not value), "")


def with_facts(problem: Problem, facts: tuple[Fact, ...]) -> Problem:
    """`problem` with `facts`, which may be table fields that an earlier command wrote out."""
    of_fields = any(fact.subject == ROOT or fact.kind for fact in facts)
    return replace(problem, facts=facts, anchors=(ROOT,) if of_fields else problem.anchors)


def with_roles(facts: tuple[Fact, ...], domain: Domain) -> tuple[Fact, ...]:
    """`facts` with the role that `domain` gives their relation, where they have none."""
    known = domain.by_label
    return tuple(
        replace(fact, role=known[fact.relation].role)
        if fact.relation in known and not fact.role
        else fact
        for fact in facts
    )
