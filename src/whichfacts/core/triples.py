"""Triples as people write them: lists, objects, or the columns of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from whichfacts.core.cells import name_key, phrase, structure
from whichfacts.core.domain import ROOT, Domain
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem

# What each part of a triple may be called, most preferred first.
SUBJECT = ["subject", "head", "source", "src", "src_id", "from", "start", "s", "h", "subj"]
SUBJECT += [
    "head_entity",
    "source_entity",
    "source_node",
    "entity1",
    "node1",
    "x_name",
    "source_id",
]
OBJECT = ["object", "tail", "target", "dst", "tgt", "tgt_id", "to", "end", "o", "t", "obj"]
OBJECT += ["tail_entity", "target_entity", "target_node", "entity2", "node2", "y_name", "target_id"]
RELATION = ["relation", "predicate", "relationship", "rel", "relation_type", "relationship_type"]
RELATION += ["edge_type", "edge", "property", "p", "r", "pred", "label", "type", "interaction"]
DESCRIPTION = ("description",)
TRIPLES = ("triples", "facts", "triplets", "graph", "subgraph", "edges")

_PARTS = {
    **{"subject": SUBJECT, "relation": RELATION, "object": OBJECT, "description": DESCRIPTION},
    **{"role": ("role",), "kind": ("kind",)},
}
_NESTED = (list, tuple, Mapping)
_KEYS = {part: [name_key(name) for name in names] for part, names in _PARTS.items()}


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
