"""Problems from a table with a row for each triple, or for each chunk with its start and end."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from whichfacts.core.cells import phrase
from whichfacts.core.domain import Domain
from whichfacts.core.facts import Problem
from whichfacts.core.passages import is_passage_record, parse_item
from whichfacts.core.triples import DESCRIPTION, OBJECT, SUBJECT, parse_triple, with_facts
from whichfacts.data.formats.edge_lists import relation_column
from whichfacts.data.rows import Numbered, row_reader
from whichfacts.data.table import Table

_PROBLEM = ("problem_id", "question_id", "qid", "problem")


def from_long_table(table: Table, domain: Domain) -> Iterator[Numbered]:
    """The rows grouped by problem. One without an id or question continues the row above."""
    question = table.require("question", domain.question_columns)
    rows = list(table.rows)
    key = table.find(name for name in _PROBLEM if table.find([name]) != question)
    if key is None and (key := table.find(domain.id_columns)) is not None:
        ids = {phrase(values[key]) for _, values in rows}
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
        with table.bad.row():
            yield first, _merged(group, table, first)


def _merged(rows: list[Problem], table: Table, number: int) -> Problem:
    questions = list(dict.fromkeys(row.question for row in rows if row.question))
    if len(questions) != 1:
        cause = f"has {len(questions)} different questions" if questions else "has no question"
        raise table.error(number, f"the problem that starts here {cause}. Give it exactly one.")
    answers = tuple(dict.fromkeys(answer for row in rows for answer in row.answers))
    anchors = tuple(dict.fromkeys(anchor for row in rows for anchor in row.anchors))
    response = next((row.response for row in rows if row.response), "")
    problem = Problem(rows[0].id, questions[0], (), answers, anchors, response=response)
    return with_facts(problem, tuple(dict.fromkeys(f for row in rows for f in row.facts)))
