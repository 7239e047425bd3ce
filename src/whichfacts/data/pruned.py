"""The problem files that whichfacts writes, which load again as `data`."""

import json
from typing import Any

from whichfacts.core.domain import Domain
from whichfacts.core.facts import Fact, Problem
from whichfacts.data.table import Table

VERSION = 2
"""It adds `passages` and `trace`. A line with neither is of version 1."""


def problem_line(problem: Problem, domain: Domain) -> str:
    """A problem as a line of the general JSON Lines format, with the name of its domain."""
    passages = [_passage(fact) for fact in problem.facts if fact.is_passage]
    record = {
        "version": VERSION if passages or problem.trace else 1,
        "id": problem.id,
        "question": problem.question,
        "triples": [_triple(fact) for fact in problem.facts if not fact.is_passage],
        "answer": list(problem.answers),
        "anchors": list(problem.anchors),
        "domain": domain.name,
    }
    optional = {
        "passages": passages,
        "gold": [_triple(fact) for fact in problem.gold],
        "response": problem.response,
        "trace": problem.trace and problem.trace.to_json(),
    }
    return json.dumps(record | {name: value for name, value in optional.items() if value}) + "\n"


def _passage(fact: Fact) -> dict[str, Any]:
    return fact.to_json() if fact.section else {"title": fact.subject, "text": fact.description}


def _triple(fact: Fact) -> Any:
    triple = [fact.subject, fact.relation, fact.object]
    return triple if fact == Fact(fact.subject, fact.relation, fact.object) else fact.to_json()


def written_domain(table: Table) -> tuple[Table, str]:
    """`table`, still unread, and the domain that it names if `problem_line` wrote it."""
    version, domain, anchors = (table.find([name]) for name in ("version", "domain", "anchors"))
    if version is None or domain is None or anchors is None:
        return table, ""
    table, head = table.peek(1)
    for number, values in head:
        if str(values[version]) not in ("1", str(VERSION)):
            raise table.error(
                number, f"it has version {values[version]}, not {VERSION}. Upgrade whichfacts."
            )
    return table, str(head[0][1][domain]) if head else ""
