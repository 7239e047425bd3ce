"""The contexts that can be found in a prompt without being told what it holds.

A block, as LightRAG and GraphRAG write it, is a series of headings with a table under each: JSON,
CSV, or values between bars. Other pipelines put each document in tags, or after a number.
"""

import csv
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, reference_list
from whichfacts.core.items import (
    DESCRIPTION,
    IS_A,
    NAME,
    OBJECT,
    RELATED,
    SUBJECT,
    TEXT,
    TYPE,
    name_key,
    parse_item,
    parse_items,
    phrase,
    verbatim,
)

_HEADING = re.compile(
    r"(?:-----(?P<name>[A-Za-z][\w ]*)(?:\(\w+\))?-----"
    r"|Knowledge Graph Data \((?P<kind>\w+)\):|Document Chunks \(.*\):)[ \t]*\r?\n"
    r"\s*(?P<fence>```\w*\s*)?(?=\{\s*\"|\[\s*[{\]]|\"?id\"?[|,]|```)"
)
_SECTIONS = {"entity": "entities", "relationship": "relationships", "document chunks": "chunks"}
_BEFORE_OBJECT = re.compile(r"[\s\[,]*+(?=\{)")
_CLOSING_FENCE = re.compile(r"(?m)^[ \t]*```[ \t]*\r?$")
_OWN_HEADING = re.compile(
    r"(?m)^---(?:Goal|Role|Target response length and format|Response Rules|Instructions)---\r?$"
)
_ANY_HEADING = re.compile(r"(?m)^---[A-Z][\w ]*---\r?$")
_REFERENCE_LIST = re.compile(r"\s*```\s*Reference Document List.*\s*```\s*((?:\[\d+\] .*\s)+)")
_SHORT_LINE = 60  # characters, as of a line of a table inside a chunk
_TEXTS = [*TEXT, "summary"]
_COLUMNS = {
    "subject": SUBJECT,
    "object": OBJECT,
    "name": NAME,
    "type": TYPE,
    "text": _TEXTS,
    "prose": [*DESCRIPTION, *_TEXTS],
}
_DECODER = json.JSONDecoder(strict=False)

_DOCUMENT_TAGS = ("document", "doc", "passage", "chunk", "search_result", "snippet")
_INNER_TEXT = re.compile(r"(?s)<((?:document_|page_)?contents?|text)>(.*)</\1>")
_LEADING_FIELDS = re.compile(r"(?:\s*<(\w+)>[^\n<]*</\1>)*(?=\s*[^\s<])")
_TITLE = re.compile(r"""\btitle="([^"]*)"|\btitle='([^']*)'|<title>([^<]*)</title>""")
_SHORTEST_INLINE = 20  # characters; "between <doc> and </doc>" is an instruction
_LABEL = re.compile(
    r"(?im)^(?P<label>\[|(?:#+ )?\[?(?:document|doc|passage|source|context|chunk|snippet) ?[#\[]?|)"
    r"(?P<number>\d{1,4})(?:\][:.]?|[:.)](?=\s)|(?=\r?\n))"
    r"(?: ?\(Title: (?P<title>[^\n]*?)\):?(?=\s))?\s*"
)
_LIST_HEADING = re.compile(r"(?i)\b(?:contexts?|documents|passages|sources)\W*\Z")
_AFTER_DOCUMENTS = re.compile(r"\n[ \t\r]*\n|\n(?:Question|Query|Q|Answer):|\n</")

_BlockRow = tuple[int, int, Mapping[str, Any]]


class Span(NamedTuple):
    """Where a fact stands in a message."""

    start: int
    stop: int
    fact: Fact


FINDERS = ("block", *(f"<{tag}>" for tag in _DOCUMENT_TAGS), "numbered", "<context>")
"""The kinds of context, the surest first."""


def context_spans(
    texts: Sequence[str], question: str, finders: Collection[str] = FINDERS
) -> list[list[Span]]:
    """For each message, the facts of the surest kind of context that any has; or nothing."""
    alone = len(texts) == 1 and question.strip() not in texts[0]

    def find(kind: str, text: str) -> list[Span]:
        if kind == "block":
            return block_spans(text, alone=alone and bool(_HEADING.match(text.lstrip())))
        return _numbered(text, question) if kind == "numbered" else _tagged(text, kind.strip("<>"))

    found = ([find(kind, text) for text in texts] for kind in FINDERS if kind in finders)
    return next(filter(any, found), [])


def block_spans(text: str, *, alone: bool) -> list[Span]:
    """The rows of the blocks in `text`, as facts in their sections; none if it has no block.

    Args:
        alone: Whether `text` is nothing but a block, rather than a message that may hold one.
    """
    rows: list[tuple[_BlockRow, str]] = []
    headings = list(_HEADING.finditer(text))
    for heading, following in zip(headings, [*headings[1:], None], strict=False):
        name = (heading["name"] or heading["kind"] or "chunks").lower()
        section = _SECTIONS.get(name, "_".join(name.split()))
        start, stop = heading.end(), following.start() if following else len(text)
        if rows and start < rows[-1][0][1]:
            continue  # a chunk quotes a heading
        if text[start] in "[{":
            rows += [(row, section) for row in _objects(text, start, section)]
            continue
        is_bounded = bool(following or alone)
        end = _end_of_table(text, start, stop, fenced=bool(heading["fence"]), bounded=is_bounded)
        own = list(_delimited(text, start, end or stop))
        if own and not (end or is_bounded) and "\n\n" in text[slice(*own[-1][:2])]:
            raise InputError(
                f"nothing tells where its section {section} ends and the message goes on. "
                "Give the block by itself too, as `context`."
            )
        rows += [(row, section) for row in own]
    spans = [
        Span(start, stop, row_fact(record, section)) for (start, stop, record), section in rows
    ]
    return _with_references(text, spans, [record.get("reference_id") for (*_, record), _ in rows])


def _end_of_table(text: str, start: int, stop: int, *, fenced: bool, bounded: bool) -> int | None:
    """Where a table ends before `stop`, if it does. If it is `bounded`, the block goes that far.

    A chunk may have fences and headings of its own, so those of the block and its prompt go first.
    """
    if fenced:
        fences = [fence.start() for fence in _CLOSING_FENCE.finditer(text, start, stop)]
        return fences[-1 if bounded else 0] if fences else None
    if bounded:
        return None
    heading = _OWN_HEADING.search(text, start, stop) or _ANY_HEADING.search(text, start, stop)
    return heading.start() if heading else None


def _with_references(text: str, spans: list[Span], ids: Sequence[object]) -> list[Span]:
    """`spans`, each chunk with its line of LightRAG's list, if those lines are all of that list."""
    listed = _REFERENCE_LIST.match(text, spans[-1].stop) if spans else None
    if not listed:
        return spans
    lines = {line[1 : line.index("]")]: line for line in listed[1].rstrip().split("\n")}
    citing = [
        span._replace(fact=replace(span.fact, reference=lines[str(id_)]))
        if str(id_) in lines
        else span
        for span, id_ in zip(spans, ids, strict=True)
    ]
    return citing if reference_list(span.fact for span in citing) == listed[1].rstrip() else spans


def _objects(text: str, start: int, section: str) -> Iterator[_BlockRow]:
    """The objects of an array, or those on a line each."""
    while gap := _BEFORE_OBJECT.match(text, start):
        try:
            record, start = _DECODER.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            found = text[gap.end() : gap.end() + 60]
            raise InputError(
                f"its section {section} is not valid JSON at {found!r}. Give the block whole."
            ) from None
        yield gap.end(), start, record


def _delimited(text: str, start: int, stop: int) -> Iterator[_BlockRow]:
    """The rows under a header. Each starts with its id, and may run over several lines."""
    header = text[start:stop].partition("\n")[0]
    mark = "|" if "|" in header else ","
    columns = [name.strip().strip('"') for name in header.split(mark)]
    starts, ids = list[int](), list[int]()
    for row in re.compile(rf'(?m)^"?(\d{{1,9}})"?{re.escape(mark)}.*').finditer(text, start, stop):
        if not ids:
            is_row = True
        elif mark == "|":
            is_row = int(row[1]) not in ids and not _is_inner_table(text, row, starts[-1])
        else:  # in CSV the ids count up, which tells a row from a line of a chunk such as "12, 14"
            is_row = int(row[1]) == ids[-1] + 1
        if is_row:
            starts.append(row.start())
            ids.append(int(row[1]))
    for first, following in pairwise([*starts, stop]):
        written = text[first:following].rstrip()
        yield first, first + len(written), _values(written, columns, mark)


def _is_inner_table(text: str, line: re.Match[str], row_start: int) -> bool:
    """Whether a line such as `2019|40` is a chunk's own. It has no word, or is like the last."""
    if not any(map(str.isalpha, line[0])):
        return True
    previous = text[row_start : line.start() - 1].split("\n")[1:][-1:]
    return any(
        own.count("|") == line[0].count("|") and max(len(own), len(line[0])) < _SHORT_LINE
        for own in previous
        if not own.rstrip().endswith(".") and not line[0].rstrip().endswith(".")
    )


def _values(row: str, columns: list[str], mark: str) -> dict[str, str]:
    """GraphRAG quotes only its reports, so a surplus of marks belongs to the column of prose."""
    try:
        (values,) = csv.reader([row.replace(",\t", ",")], delimiter=mark, strict=True)
    except (csv.Error, ValueError):
        values = []
    if len(values) != len(columns):
        values = row.split(mark)
        prose = _keys_of(tuple(columns))["prose"]
        at = columns.index(prose[0]) if prose else len(columns) - 1
        stop = at + 1 + max(len(values) - len(columns), 0)
        values = [*values[:at], mark.join(values[at:stop]), *values[stop:]]
    return dict(zip(columns, values, strict=False))


@lru_cache(maxsize=256)
def _keys_of(keys: tuple[str, ...]) -> dict[str, list[str]]:
    """For each of `_COLUMNS`, those of a row's `keys` that may hold it, most preferred first."""
    named = {name_key(key): key for key in keys}
    return {
        column: [named[name] for name in map(name_key, names) if name in named]
        for column, names in _COLUMNS.items()
    }


def row_fact(record: Mapping[str, Any], section: str) -> Fact:
    """The entity, relation or text that a row of a block stands for."""
    keys = _keys_of(tuple(record))

    def value(column: str) -> str:
        found = next((record[key] for key in keys[column] if record[key] not in (None, "")), "")
        written = verbatim(found if isinstance(found, str) else phrase(found)).strip()
        is_quoted = written.startswith('"') and written.endswith('"')
        return written.strip('"') if is_quoted or column != "prose" else written

    start, end, name, prose = value("subject"), value("object"), value("name"), value("prose")
    if start and end:
        return Fact(start, "" if prose else RELATED, end, description=prose, section=section)
    if name and not value("text"):
        kind = value("type") or "entity"
        return Fact(name, "" if prose else IS_A, kind, description=prose, section=section)
    if not prose:
        raise InputError(
            f"its section {section} has a row that is no entity, relation or text: "
            f"{str(dict(record))[:80]}. Give the block as it was returned."
        )
    return Fact.passage(prose, name, section)


def entry_fact(entry: Any, number: int) -> Fact | None:
    """The `number`-th fact of a section, which may be an entity or an edge with no relation."""
    try:
        return parse_item(entry, number)
    except InputError:
        if not isinstance(entry, Mapping):
            raise
        return row_fact(entry, "")


def section_facts(entries: Sequence[Any]) -> dict[int, Fact]:
    """The facts of a section's list, by their index."""
    if all(isinstance(entry, str) for entry in entries):
        return parse_items(entries)
    facts = {at: entry_fact(entry, at + 1) for at, entry in enumerate(entries)}
    return {at: fact for at, fact in facts.items() if fact}


def _tagged(text: str, tag: str) -> list[Span]:
    """Each element such as `<doc id=1>...</doc>`. An end belongs to the last start before it."""
    spans, opening = [], None
    for mark in re.finditer(rf"(?i)<(/?){tag}[_-]?\d*(?:\s[^<>]*)?>", text):
        if not mark[1]:
            opening = mark
        elif opening:
            body = text[opening.end() : mark.start()]
            inner, fields = _INNER_TEXT.search(body), _LEADING_FIELDS.match(body)
            start = inner.start(2) if inner else fields.end() if fields else 0
            content = (inner[2] if inner else body[start:]).strip()
            titled = _TITLE.search(opening[0] + body[:start])
            title = "".join(titled.groups("")) if titled else ""
            is_inline = text[opening.start() - 1 : opening.start()] == " "
            if content and not (is_inline and len(body) < _SHORTEST_INLINE and "\n" not in body):
                spans.append(Span(opening.start(), mark.end(), Fact.passage(content, title)))
            opening = None
    return spans


def _numbered(text: str, question: str) -> list[Span]:
    """The documents of the longest series such as `[1] ...` or `Document 1: ...`.

    Where the last one ends is a guess, which leaves text in the prompt rather than take too much.
    """
    series: list[list[re.Match[str]]] = []
    expected: dict[tuple[str, int], list[re.Match[str]]] = {}
    for label in _LABEL.finditer(text):
        kind, number = label["label"], int(label["number"])
        own = expected.pop((kind, number), None)
        # Instructions have bare numbers too, so those count only under a heading.
        heading = text[max(label.start() - _SHORT_LINE, 0) : label.start()]
        if own is None and number <= 1 and (kind or _LIST_HEADING.search(heading)):
            own = []
            series.append(own)
        if own is not None:
            own.append(label)
            expected[kind, number + 1] = own
    if not series:
        return []
    labels = max(series, key=lambda own: own[-1].end() - own[0].start())
    bodies = [text[one.end() : other.start()].rstrip() for one, other in pairwise(labels)]
    last = _AFTER_DOCUMENTS.split(text[labels[-1].end() :], maxsplit=1)[0]
    if bodies and not any("\n" in body for body in bodies):
        last = last.partition("\n")[0]
    if question.strip() and question.strip() in last:
        last = last.partition(question.strip())[0].rpartition("\n")[0]
    return [
        Span(label.start(), label.end() + len(body), Fact.passage(body, label["title"] or ""))
        for label, body in zip(labels, [*bodies, last.rstrip()], strict=True)
        if body
    ]
