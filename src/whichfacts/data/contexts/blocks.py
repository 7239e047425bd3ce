"""The context blocks of LightRAG, nano-graphrag and GraphRAG's local search.

Each is a series of headings, with a table under each: JSON, CSV, or values between bars.
"""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from whichfacts.core.cells import phrase
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact
from whichfacts.core.passages import TEXT, verbatim
from whichfacts.core.triples import DESCRIPTION, OBJECT, SUBJECT
from whichfacts.data.contexts.cutting import Span
from whichfacts.data.graphs.edges import IS_A, RELATED
from whichfacts.data.graphs.synonyms import NAME, TYPE, key_of

_HEADING = re.compile(
    r"(?m)(?:-{5}(?P<name>[A-Za-z][\w ]*)(?:\(\w+\))?-{5}"
    r"|Knowledge Graph Data \((?P<kind>\w+)\):|(?P<chunks>Document Chunks) \(.*\):)[ \t]*\r?\n"
    r"\s*(?P<fence>```\w*\s*)?(?=[\[{]|\"?id\b|```)"
)
_SECTIONS = {"entity": "entities", "relationship": "relationships", "document chunks": "chunks"}
_BETWEEN_OBJECTS = re.compile(r"[\s\[,]*")
_CLOSING_FENCE = re.compile(r"(?m)^[ \t]*```[ \t]*\r?$")
_PROMPT_HEADING = re.compile(r"(?m)^-{3,5}[A-Z][\w ]*-{3,5}\r?$")
_PROSE = [*DESCRIPTION, *TEXT, "summary"]
_DECODER = json.JSONDecoder(strict=False)

_Row = tuple[int, int, Mapping[str, Any]]


def block_spans(text: str, *, alone: bool) -> list[Span]:
    """The rows of the blocks in `text`, as facts in their sections; none if it has no block.

    Args:
        alone: Whether `text` is nothing but a block, rather than a message that may hold one.
    """
    spans: list[Span] = []
    headings = list(_HEADING.finditer(text))
    for heading, following in zip(headings, [*headings[1:], None], strict=False):
        name = heading["name"] or heading["kind"] or heading["chunks"]
        section = _SECTIONS.get(name.lower(), "_".join(name.lower().split()))
        start, stop = heading.end(), following.start() if following else len(text)
        if spans and start < spans[-1].stop:
            continue  # a chunk quotes a heading
        if text[start] in "[{":
            rows = list(_objects(text, start, section))
        else:
            ending = _CLOSING_FENCE if heading["fence"] else _PROMPT_HEADING
            ends = [end.start() for end in ending.finditer(text, start, stop)]
            # A chunk may have a fence of its own, so among the last the block's is the last.
            end = ends[-1 if heading["fence"] and (following or alone) else 0] if ends else stop
            rows = list(_delimited(text, start, end))
            if rows and not (ends or following or alone) and "\n\n" in text[slice(*rows[-1][:2])]:
                raise InputError(
                    f"nothing tells where its section {section} ends and the message goes on. "
                    "Give the block by itself too, as `context`."
                )
        spans += [Span(start, stop, _fact(record, section)) for start, stop, record in rows]
    return spans


def _objects(text: str, start: int, section: str) -> Iterator[_Row]:
    """The objects of an array, or those on a line each."""
    while (gap := _BETWEEN_OBJECTS.match(text, start)) and text.startswith("{", gap.end()):
        try:
            record, start = _DECODER.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            found = text[gap.end() : gap.end() + 60]
            raise InputError(
                f"its section {section} is not valid JSON at {found!r}. Give the block whole."
            ) from None
        yield gap.end(), start, record


def _delimited(text: str, start: int, stop: int) -> Iterator[_Row]:
    """The rows under a header. Each starts with its id, and may run over several lines."""
    header = text[start:stop].partition("\n")[0]
    mark = "|" if "|" in header else ","
    columns = [name.strip().strip('"') for name in header.split(mark)]
    starts, ids = list[int](), list[int]()
    for row in re.compile(rf'(?m)^"?(\d{{1,9}})"?{re.escape(mark)}').finditer(text, start, stop):
        # In CSV the ids count up, which tells a row from a line of a chunk such as "12, 14".
        if mark == "|" or not ids or int(row[1]) == ids[-1] + 1:
            starts.append(row.start())
            ids.append(int(row[1]))
    for first, following in pairwise([*starts, stop]):
        written = text[first:following].rstrip()
        yield first, first + len(written), _values(written, columns, mark)


def _values(row: str, columns: list[str], mark: str) -> dict[str, str]:
    """GraphRAG quotes only its reports, so a surplus of marks belongs to the column of prose."""
    try:
        (values,) = csv.reader([row.replace(",\t", ",")], delimiter=mark, strict=True)
    except (csv.Error, ValueError):
        values = []
    if len(values) != len(columns):
        values = row.split(mark)
        prose = key_of(dict.fromkeys(columns, True), _PROSE)
        at = columns.index(prose) if prose else len(columns) - 1
        stop = at + 1 + max(len(values) - len(columns), 0)
        values = [*values[:at], mark.join(values[at:stop]), *values[stop:]]
    return dict(zip(columns, values, strict=False))


def _fact(record: Mapping[str, Any], section: str) -> Fact:
    def value(names: list[str]) -> str:
        found = record.get(key_of(record, names) or "")
        return verbatim(found if isinstance(found, str) else phrase(found)).strip().strip('"')

    start, end, name, prose = value(SUBJECT), value(OBJECT), value(NAME), value(_PROSE)
    if start and end:
        return Fact(start, "" if prose else RELATED, end, description=prose, section=section)
    if name and key_of(record, [*TEXT, "summary"]) is None:
        kind = value(TYPE) or "entity"
        return Fact(name, "" if prose else IS_A, kind, description=prose, section=section)
    if not prose:
        raise InputError(
            f"its section {section} has a row that is no entity, relation or text: "
            f"{str(dict(record))[:80]}. Give the block as it was returned."
        )
    return Fact.passage(prose, name, section)
