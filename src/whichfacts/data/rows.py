"""From the rows of a table to problems."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from whichfacts.core.cells import items, phrase, text
from whichfacts.core.domain import ROOT, Domain, Relation
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest
from whichfacts.core.triples import TRIPLES, parse_triples, with_facts
from whichfacts.data.contexts.columns import Contexts
from whichfacts.data.fields import facts_from_fields
from whichfacts.data.table import Table, cell
from whichfacts.data.wordings import answers_in, entities_in, question_in

ENTITIES = ("anchors", "entities", "entity", "topic_entities", "topic_entity", "q_entity", "parses")
RESPONSE = ("response", "actual_output")

Numbered = tuple[int, Problem]
"""A problem and the number of its row. Its id is empty if the row has none."""


def row_reader(
    table: Table, domain: Domain, *, question_needed: bool = True
) -> Callable[[int, Sequence[Any]], Problem]:
    """A function from a row to its problem, as yet without facts."""
    id_, answer = table.find(domain.id_columns), _answer_column(table, domain)
    entities, question = table.find(ENTITIES), table.find(domain.question_columns)
    aliases = None if table.find(["paragraphs"]) is None else table.find(["answer_aliases"])
    if (response := table.find(RESPONSE)) is None and table.find(["answer", "answers"]) != answer:
        response = table.find(["answer"])  # beside a ground truth, it is the pipeline's own
    if question_needed:
        question = table.require("question", domain.question_columns)

    def read(number: int, values: Sequence[Any]) -> Problem:
        asked = question_in(cell(values, question))
        if question_needed and not asked:
            raise table.error(number, "the question is empty. Fill it in, or delete the row.")
        answers = answers_in(cell(values, answer)) + answers_in(cell(values, aliases))
        anchors, recorded = entities_in(cell(values, entities)), text(cell(values, response))
        return Problem(phrase(cell(values, id_)), asked, (), answers, anchors, response=recorded)

    return read


def _answer_column(table: Table, domain: Domain) -> int | None:
    """`reference` is the gold answer for ragas. Beside triples it is more often a text to match."""
    of_ragas = table.find(["user_input", "retrieved_contexts", "contexts"]) is not None
    if of_ragas and (reference := table.find(["reference"])) is not None:
        return reference
    plain = table.find(TRIPLES) is None and not any(r.columns for r in domain.relations)
    return table.find([*domain.answer_columns, *["reference", "parses"] * plain])


def with_contexts(table: Table, domain: Domain, contexts: Contexts) -> Iterator[Numbered]:
    """The problems of a table that has a row for each."""
    if table.find(domain.question_columns) is None and table.find(["text"]) is not None:
        raise table.lacks("question column", "To score its texts, run `whichfacts score FILE`.")
    read = row_reader(table, domain)
    return table.each(lambda number, values: contexts.read(read(number, values), values))


def with_triples(problem: Problem, triples: Any, table: Table, number: int) -> Problem:
    """`problem` with the facts in one cell of row `number`."""
    try:
        return with_facts(problem, parse_triples(triples))
    except InputError as error:
        raise table.error(number, str(error)) from None


def field_columns(table: Table, domain: Domain) -> dict[Relation, int]:
    """The position of each of the domain's fields that `table` has."""
    found = {relation: table.find(relation.columns) for relation in domain.relations}
    return {relation: position for relation, position in found.items() if position is not None}


def check_fields(table: Table, domain: Domain) -> list[str]:
    """Refuse a table without any field of `domain`, and note the fields that it lacks."""
    present = field_columns(table, domain)
    absent = [r.columns[0] for r in domain.relations if r.columns and r not in present]
    if not present:
        fields = f", nor a field of the {domain.name} domain ({', '.join(absent)})" * bool(absent)
        raise table.lacks(
            f"triples column{fields}",
            "For fields of your own, draft a domain file with `whichfacts domain --data FILE` and "
            "pass it as --domain. For a row per triple, name the columns subject, relation and "
            "object. For texts, name a column passages. For a list of questions, add --graph FILE.",
        )
    note = f"{table.source} lacks these columns of the {domain.name} domain: {', '.join(absent)}."
    return [note] if absent else []


def from_fields(table: Table, domain: Domain) -> Iterator[Numbered]:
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
    return items(value, next((mark for mark in marks if mark in text(value)), marks[0]))


def identified(table: Table, numbered: Iterable[Numbered]) -> tuple[list[Problem], list[str]]:
    """The problems with distinct ids, and notes. A missing id is derived from the content."""
    first: dict[str, int] = {}
    problems, repeats = [], []
    for number, problem in numbered:
        id_ = problem.id or digest(problem.identity())[:12]
        if id_ not in first:
            first[id_] = number
            problems.append(replace(problem, id=id_))
        elif problem.id:
            cause = f"duplicate id {id_!r}, also in {table.unit} {first[id_]}"
            table.bad.meet(table.error(number, f"{cause}. Give each problem its own id."))
        else:
            repeats.append(f"{table.unit} {number}")
    if not problems:
        if table.bad.skipped:
            raise InputError(f"No row is left. {' '.join(table.bad.notes[:2])}")
        raise table.empty("problem")
    repeated = f"{table.source} repeats earlier rows, which count once: {some(repeats)}."
    return problems, [repeated] if repeats else []


def some(names: Sequence[str], most: int = 20) -> str:
    """`names` for a message, cut short if there are many."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
