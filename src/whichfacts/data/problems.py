"""From the rows of a table to problems, and from a problem back to a row."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from whichfacts.core import upgrade
from whichfacts.core.domain import Domain, Relation
from whichfacts.core.errors import InputError, some
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.hashing import digest
from whichfacts.core.items import (
    DESCRIPTION,
    OBJECT,
    SUBJECT,
    TRIPLES,
    as_list,
    is_passage_record,
    leaves,
    parse_item,
    parse_triple,
    phrase,
    structure,
    text,
    with_facts,
)
from whichfacts.core.text import is_short, terms
from whichfacts.data.contexts import Contexts, Golds
from whichfacts.data.formats.edge_lists import relation_column
from whichfacts.data.graphs.edges import key_of
from whichfacts.data.table import InputTable, cell

# Where an object keeps its words, most telling first.
_WORDS = ["en", "english", "string", "label", "entity_name", "friendly_name", "text", "value"]
_WORDS += ["answer", "answers", "answer_text", "results", "bindings", "boolean", "mention", "name"]
_WORDS += ["answer_argument", "question", "@value"]
_ALIASES = ["aliases", "alias", "answer_aliases"]
_NAMES = ["topic_entity_name", "label", "name", "entity_name", "friendly_name", "mention", "text"]

ENTITIES = ("anchors", "entities", "entity", "topic_entities", "topic_entity", "q_entity", "parses")
RESPONSE = ("response", "actual_output")

Numbered = tuple[int, Problem]
"""A problem and the number of its row. Its id is empty if the row has none."""

_PROBLEM = ("problem_id", "question_id", "qid", "problem")


def with_contexts(table: InputTable, domain: Domain, contexts: Contexts) -> Iterator[Numbered]:
    """The problems of a table that has a row for each."""
    if not table.has(domain.question_columns) and table.has(["text"]):
        raise table.lacks("question column", "To score its texts, run `whichfacts score FILE`.")
    read = row_reader(table, domain)
    return table.each(lambda number, values: contexts.read(read(number, values), values))


def from_long_table(table: InputTable, domain: Domain) -> Iterator[Numbered]:
    """The rows grouped by problem. One without an id or question continues the row above."""
    question = table.require("question", domain.question_columns)
    rows = list(table.rows)
    key = table.find(name for name in _PROBLEM if table.find([name]) != question)
    if key is None:
        key = table.find(domain.id_columns)
        ids = {phrase(cell(values, key)) for _, values in rows}
        if len(ids) == len(rows) > len({phrase(values[question]) for _, values in rows}):
            key = None  # it numbers the triples, not the problems
    id_columns = () if key is None else (table.columns[key],)
    read = row_reader(table, replace(domain, id_columns=id_columns), question_needed=False)
    parts = {
        "subject": table.find(SUBJECT),
        "relation": relation_column(table),
        "object": table.find(OBJECT),
        "description": table.find(DESCRIPTION),
        "role": table.find(["role"]),
    }
    groups: dict[str, tuple[int, list[Problem]]] = {}
    name = ""

    def from_row(number: int, values: Sequence[Any]) -> Problem:
        nonlocal name
        row = read(number, values)
        name = row.id or row.question or name
        _, group = groups.setdefault(name, (number, []))
        group.append(row)  # a row whose triple is bad may still be the one with the question
        record = dict(zip(table.columns, values, strict=False))
        if is_passage_record(record):
            passage = parse_item(record, len(group))
            return replace(row, facts=(passage,) if passage else ())
        triple = {part: phrase(values[at]) for part, at in parts.items() if at is not None}
        return replace(row, facts=(parse_triple(triple, len(group)),))

    for _, row in replace(table, rows=iter(rows)).each(from_row):
        groups[name][1][-1] = row
    for first, group in groups.values():
        questions = list(dict.fromkeys(row.question for row in group if row.question))
        if len(questions) == 1:
            yield first, _merged(group, questions[0])
            continue
        cause = f"has {len(questions)} different questions" if questions else "has no question"
        fault = f"the problem that starts here {cause}. Give it exactly one."
        table.bad.add(table.error(first, fault))


def _merged(rows: list[Problem], question: str) -> Problem:
    answers = tuple(dict.fromkeys(answer for row in rows for answer in row.answers))
    anchors = tuple(dict.fromkeys(anchor for row in rows for anchor in row.anchors))
    response = next((row.response for row in rows if row.response), "")
    problem = Problem(rows[0].id, question, (), answers, anchors, response=response)
    return with_facts(problem, tuple(dict.fromkeys(f for row in rows for f in row.facts)))


def from_fields(table: InputTable, domain: Domain) -> Iterator[Numbered]:
    """The problems of a table whose columns are the fields of `domain`."""
    read, columns = row_reader(table, domain), field_columns(table, domain)
    nothing = {"", *map(_placeholder_key, domain.placeholders)}
    rows = list(table.rows)
    marks = {
        relation: _separators(relation.separator, [values[at] for _, values in rows])
        for relation, at in columns.items()
    }

    def from_row(number: int, values: Sequence[Any]) -> Problem:
        objects = {}
        for relation, at in columns.items():
            heading = f"{table.columns[at]}:".casefold()
            objects[relation.label] = [
                entry
                for entry in _entries(values[at], marks[relation])
                if _placeholder_key(entry) not in nothing and entry.casefold() != heading
            ]
        problem = read(number, values)
        answers = tuple(
            answer for answer in problem.answers if _placeholder_key(answer) not in nothing
        )
        facts = facts_from_fields(objects, domain)
        return replace(problem, facts=facts, answers=answers, anchors=(ROOT,))

    return replace(table, rows=iter(rows)).each(from_row)


def field_columns(table: InputTable, domain: Domain) -> dict[Relation, int]:
    """The position of each of the domain's fields that `table` has."""
    found = {relation: table.find(relation.columns) for relation in domain.relations}
    return {relation: position for relation, position in found.items() if position is not None}


def check_fields(table: InputTable, domain: Domain) -> list[str]:
    """Refuse a table without any field of `domain`, and note the fields that it lacks."""
    present = field_columns(table, domain)
    absent = [r.columns[0] for r in domain.relations if r.columns and r not in present]
    if not present:
        fields = f", nor a field of the {domain.name} domain ({', '.join(absent)})"
        raise table.lacks(
            f"triples column{fields}" if absent else "triples column",
            "For fields of your own, draft a domain file with `whichfacts domain --data FILE` and "
            "pass it as --domain. For a row per triple, name the columns subject, relation and "
            "object. For texts, name a column passages. For a list of questions, add --graph FILE.",
        )
    note = f"{table.source} lacks these columns of the {domain.name} domain: {', '.join(absent)}."
    return [note] if absent else []


def facts_from_fields(values: Mapping[str, Sequence[str]], domain: Domain) -> tuple[Fact, ...]:
    """The graph of one row, in the order of the domain's relations.

    Args:
        values: The objects of each relation, by label, without placeholders.
    """
    facts: list[Fact] = []
    fields = {terms(v) for r in domain.relations if r.subject for v in values.get(r.label, ())}
    for relation in domain.relations:
        for value in values.get(relation.label, ()):
            if not relation.subject and terms(value) in fields:
                continue  # a keyword that restates a field would outlive that fact's removal
            subject = _parent(relation, values, domain) or _most_overlapping(value, facts)
            facts.append(Fact(subject, relation.label, value, relation.role, kind=relation.kind))
    return tuple(dict.fromkeys(facts))


def _parent(relation: Relation, values: Mapping[str, Sequence[str]], domain: Domain) -> str:
    """The nearest field up the chain that this row has, so that the chain closes over gaps."""
    by_kind = {other.kind: other for other in domain.relations if other.kind}
    subject = relation.subject
    while subject in by_kind and not values.get(by_kind[subject].label):
        subject = by_kind[subject].subject
    return subject


def _most_overlapping(value: str, facts: Sequence[Fact]) -> str:
    """The field sharing most terms with `value`; on a tie, the one with fewest other terms."""
    wanted = terms(value)
    best = max(
        (fact for fact in facts if fact.kind and wanted & terms(fact.object)),
        key=lambda fact: (len(wanted & terms(fact.object)), -len(terms(fact.object))),
        default=None,
    )
    return best.kind if best else ROOT


def _placeholder_key(value: str) -> str:
    """`N/A.` and `#N/A` are `n/a`, but `Na` is sodium and `+` a value."""
    return value.casefold().strip(" .#?()[]-\u2013\u2014")


def _separators(declared: str, column: Sequence[Any]) -> tuple[str, ...]:
    """What may separate the entries of a list column, most trusted first."""
    if declared not in ("|", ";", ","):
        return (declared,) if declared else ()
    marks = tuple(dict.fromkeys((declared, "|", ";", "\n")))
    # Commas also occur inside entries, so they count only where the declared mark is never used.
    return marks if any(declared in text(value) for value in column) else (*marks, ",")


def _entries(value: Any, marks: Sequence[str]) -> list[str]:
    if not marks:
        return [phrase(value)]
    return as_list(value, next((mark for mark in marks if mark in text(value)), marks[0]))


def identified(
    table: InputTable, numbered: Iterable[Numbered], golds: Golds
) -> tuple[list[Problem], list[str]]:
    """The problems with distinct ids and their evidence, and notes. A missing id is a hash."""
    first: dict[str, int] = {}
    problems, repeats = [], []
    for number, problem in numbered:
        id_ = problem.id or digest(problem.identity())[:12]
        if id_ not in first:
            first[id_] = number
            problems.append(replace(problem, id=id_, gold=golds.get(number) or problem.gold))
        elif problem.id:
            cause = f"duplicate id {id_!r}, also in {table.unit} {first[id_]}"
            table.bad.add(table.error(number, f"{cause}. Give each problem its own id."))
        else:
            repeats.append(f"{table.unit} {number}")
    if not problems:
        if table.bad.skipped:
            raise InputError(f"No row is left. {' '.join(table.bad.notes[:2])}")
        raise table.empty("problem")
    repeated = f"{table.source} repeats earlier rows, which count once: {some(repeats)}."
    return problems, [repeated] if repeats else []


def row_reader(
    table: InputTable, domain: Domain, *, question_needed: bool = True
) -> Callable[[int, Sequence[Any]], Problem]:
    """A function from a row to its problem, as yet without facts."""
    id_, answer = table.find(domain.id_columns), _answer_column(table, domain)
    entities, question = table.find(ENTITIES), table.find(domain.question_columns)
    aliases = table.find(["answer_aliases"]) if table.has(["paragraphs"]) else None
    response = table.find(RESPONSE)
    if response is None and table.find(["answer", "answers"]) != answer:
        response = table.find(["answer"])  # beside a ground truth, it is the pipeline's own
    if question_needed:
        question = table.require("question", domain.question_columns)

    def read(number: int, values: Sequence[Any]) -> Problem:
        asked = _question_in(cell(values, question))
        if question_needed and not asked:
            raise table.error(number, "the question is empty. Fill it in, or delete the row.")
        answers = _answers_in(cell(values, answer)) + _answers_in(cell(values, aliases))
        anchors, recorded = _entities_in(cell(values, entities)), text(cell(values, response))
        return Problem(phrase(cell(values, id_)), asked, (), answers, anchors, response=recorded)

    return read


def _answer_column(table: InputTable, domain: Domain) -> int | None:
    """`reference` is the gold answer for ragas. Beside triples it is more often a text to match."""
    of_ragas = table.has(["user_input", "retrieved_contexts", "contexts"])
    if of_ragas and table.has(["reference"]):
        return table.find(["reference"])
    if table.has(TRIPLES) or any(relation.columns for relation in domain.relations):
        return table.find(domain.answer_columns)
    return table.find([*domain.answer_columns, "reference", "parses"])


def _question_in(value: Any) -> str:
    """The text of a question. Of one in several languages, the English, or else the first."""
    entries = structure(value)
    if isinstance(entries, list) and entries and all(isinstance(e, Mapping) for e in entries):
        entries = next((e for e in entries if text(e.get("language")).startswith("en")), entries[0])
    key = key_of(entries, _WORDS) if isinstance(entries, Mapping) else None
    return text(entries[key] if key else value)


def _answers_in(value: Any) -> tuple[str, ...]:
    """A bar separates short answers; in a sentence it is notation, as in "a Li|Cu cell"."""
    value = structure(value)
    if _has_objects(value):
        return tuple(dict.fromkeys(_named(value)))
    parts = as_list(value, "|")
    return tuple(parts if all(map(is_short, parts)) else as_list(value))


def _entities_in(value: Any) -> tuple[str, ...]:
    """The names in a list, in objects, or in a map from id to name."""
    value = structure(value)
    if not _has_objects(value):
        return tuple(as_list(value, "|"))
    names: list[Any] = []
    for entry in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(entry, Mapping):
            names.append(entry)
        elif key := key_of(entry, _NAMES):
            names.append(entry[key])
        elif key_of(entry, ["answers"]) is None:  # a parse of WebQSP may have no entity
            names += entry.values()
    return tuple(dict.fromkeys(filter(None, map(phrase, names))))


def _has_objects(value: Any) -> bool:
    entries = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(entry, Mapping) for entry in entries)


def _named(value: Any) -> Iterator[str]:
    """What a reply would call each thing in `value`, rather than its type or its id."""
    if isinstance(value, list | tuple):
        for entry in value:
            yield from _named(entry)
    elif isinstance(value, bool):
        yield "yes" if value else "no"
    elif not isinstance(value, Mapping):
        yield from filter(None, [phrase(value)])
    elif value.get("type") == "uri":
        local = re.split(r"[#/]", text(value.get("value")).rstrip("/"))[-1]
        yield from _named(unquote(local).replace("_", " "))
    else:
        keys = filter(None, (key_of(value, [name]) for name in _WORDS))
        words = next(filter(None, (list(_named(value[key])) for key in keys)), None)
        if words:
            yield from words
            yield from _named(value.get(key_of(value, _ALIASES) or ""))
        elif all(isinstance(term, Mapping) and "type" in term for term in value.values()):
            yield from _named(list(value.values()))  # a binding of SPARQL, by its variables
        elif key_of(dict.fromkeys(value, True), _WORDS) is None:
            yield from leaves(value)


def problem_line(problem: Problem, domain: Domain) -> str:
    """A problem as a line of the general JSON Lines format, with the name of its domain."""
    passages = [_passage(fact) for fact in problem.facts if fact.is_passage]
    record = {
        **upgrade.PRUNED.stamp,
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


def written_domain(table: InputTable) -> tuple[InputTable, str]:
    """`table`, still unread, and the domain that it names if `problem_line` wrote it."""
    version, domain, anchors = (table.find([name]) for name in ("version", "domain", "anchors"))
    if version is None or domain is None or anchors is None:
        return table, ""
    table, head = table.peek(1)
    for _, values in head:
        upgrade.PRUNED.version_of({"version": values[version]}, table.source)
    return table, str(head[0][1][domain]) if head else ""
