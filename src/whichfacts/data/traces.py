"""From the messages that production sent, or their templates, to facts and a `Trace`.

The facts are found in a message and cut out, so that any can be withheld. With all of them back in
their places, the message is what it was, to the byte.

A context block, as LightRAG and GraphRAG write it, is a series of headings with a table under each:
JSON, CSV, or values between bars.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from whichfacts.core.errors import InputError
from whichfacts.core.facts import ESCAPES, Fact, Pieces, Problem, Trace, facts_places
from whichfacts.core.items import (
    DESCRIPTION,
    OBJECT,
    SUBJECT,
    TEXT,
    phrase,
    verbatim,
)
from whichfacts.data.graphs.edges import IS_A, NAME, RELATED, TYPE, key_of

_QUESTION = ("question", "query", "query_str", "user_query", "input", "user_input")
_FACTS = ("facts", "context", "contexts", "context_data", "context_str")
_PLACES = dict.fromkeys(_QUESTION, "question") | dict.fromkeys(_FACTS, "facts")
_ONLY_THE_QUESTION = ("", "question", "")

_LONGEST_GAP = 200  # more than this between two facts is the message's own text
_PARTS = ("description", "subject", "object", "relation")

_HEADING = re.compile(
    r"(?m)(?:-{5}(?P<name>[A-Za-z][\w ]*)(?:\(\w+\))?-{5}"
    r"|Knowledge Graph Data \((?P<kind>\w+)\):|(?P<chunks>Document Chunks) \(.*\):)[ \t]*\r?\n"
    r"\s*(?P<fence>```\w*\s*)?(?=[\[{]|\"?id\b|```)"
)
_SECTIONS = {"entity": "entities", "relationship": "relationships", "document chunks": "chunks"}
_BEFORE_OBJECT = re.compile(r"[\s\[,]*+(?=\{)")
_CLOSING_FENCE = re.compile(r"(?m)^[ \t]*```[ \t]*\r?$")
_PROMPT_HEADING = re.compile(r"(?m)^-{3,5}[A-Z][\w ]*-{3,5}\r?$")
_PROSE = [*DESCRIPTION, *TEXT, "summary"]
_DECODER = json.JSONDecoder(strict=False)

_BlockRow = tuple[int, int, Mapping[str, Any]]


class NoPlace(InputError):
    """The messages neither hold the facts nor have a place for them."""


class Span(NamedTuple):
    """Where a fact stands in a message."""

    start: int
    stop: int
    fact: Fact


def traced(problem: Problem, system: str, user: str, block: str, *, extracted: bool) -> Problem:
    """`problem` as production put it.

    Args:
        block: Its context, where that is one text with sections. Otherwise it is `problem.facts`.
        extracted: Whether its facts are yet to come from a graph.
    """
    cutter, texts, context = _Cutter(), (system, user), Pieces()
    facts = problem.facts
    if block:
        context = cutter.cut(block, block_spans(block, alone=True))
    names = {name: name for fact in facts for name in fact.sections} | _PLACES
    names |= {"triples": "triples", "passages": "passages"}
    quoted = "".join([block, problem.question, *(fact.description for fact in facts)])
    names = {name: place for name, place in names.items() if f"{{{name}}}" not in quoted}
    parts = [_pieces(text, names) for text in texts]
    places = facts_places(parts[0]) + facts_places(parts[1])
    if places:
        _check_places(places, facts, is_block=bool(block))
    elif block and any(block.strip() in text for text in texts):
        parts = _around(block, texts)
        context = (context[0].lstrip(), *context[1:-1], context[-1].rstrip())
    elif not (block or extracted) and (spans := _spans(texts, facts, bool(user))):
        parts = [cutter.cut(text, own) for text, own in zip(texts, spans, strict=True)]
    elif user:
        raise NoPlace("the prompt has no place for the context, such as {facts}, nor holds it.")
    asks = any(problem.question.strip() in text for text in texts)
    if not (places or asks):
        parts = [_with_question(pieces) for pieces in parts]
    if not user and facts_places(parts[0]):
        parts[1] = _ONLY_THE_QUESTION
    elif places and not asks and "question" not in parts[0][1::2] + parts[1][1::2]:
        raise InputError("the prompt lacks {question}. Add it where that text belongs.")
    trace = Trace(parts[0], parts[1], context, tuple(cutter.separators.items()))
    return replace(problem, facts=tuple(cutter.facts) or facts, trace=trace)


def has_places(text: str) -> bool:
    """Whether `text` is meant as a template."""
    return len(_pieces(text, _PLACES)) > 1


def _pieces(text: str, names: dict[str, str]) -> Pieces:
    pieces = re.split(rf"\{{({'|'.join(map(re.escape, names))})\}}", text) if text else []
    return tuple(names[piece] if i % 2 else piece for i, piece in enumerate(pieces))


def _with_question(pieces: Pieces) -> Pieces:
    """The pieces of a message that holds its facts, but only a place for its question."""
    names = dict.fromkeys(_QUESTION, "question")
    parts = ((p,) if i % 2 or not p else _pieces(p, names) for i, p in enumerate(pieces))
    return tuple(piece for part in parts for piece in part)


def _check_places(places: Sequence[str], facts: Sequence[Fact], *, is_block: bool) -> None:
    """Refuse a template that would leave out part of the context, or leave a place unfilled."""
    unplaced = [f.sections[0] for f in facts if not {*f.sections, "facts"} & {*places}]
    if is_block and set(places) != {"facts"}:
        raise InputError("a context block has one place in the prompt. Write it as {context}.")
    if unplaced:
        raise InputError(
            f"the prompt has no place for its {unplaced[0]}. Add {{{unplaced[0]}}} or {{facts}}."
        )


def _around(block: str, texts: Sequence[str]) -> list[Pieces]:
    parts: list[Pieces] = []
    for text in texts:
        before, held, after = text.partition(block.strip())
        if held:
            parts.append((before, "facts", after))
        else:
            parts.append((text,) if text else ())
    return parts


def _spans(texts: Sequence[str], facts: Sequence[Fact], needed: bool) -> list[list[Span]]:
    """For each message, the facts that stand in it; nothing if none has any.

    Without facts to look for, they are those of a block.
    """
    if not facts:
        blocks = [block_spans(text, alone=False) for text in texts]
        return blocks if any(blocks) else []
    missing, spans = list(facts), []
    for message in reversed(texts):
        found = _locate(message, missing)
        spans.append([span for span in found if span])
        missing = [fact for fact, span in zip(missing, found, strict=True) if not span]
    if not missing:
        return spans[::-1]
    if needed and any(spans):
        absent = " | ".join(
            filter(None, (missing[0].subject, missing[0].relation, missing[0].content))
        )
        raise NoPlace(
            f"the prompt holds only {len(facts) - len(missing)} of the {len(facts)} facts as they "
            f"are listed, and not {absent[:80]!r}."
        )
    return []


@dataclass
class _Cutter:
    """Cuts the messages of one problem, and gathers what it cuts out.

    Attributes:
        facts: In the order of the messages, each with its section and form.
        separators: What stands between the facts of each section.
    """

    facts: list[Fact] = field(default_factory=list)
    separators: dict[str, str] = field(default_factory=dict)
    _runs: Counter[str] = field(default_factory=Counter)

    def cut(self, text: str, spans: Sequence[Span]) -> Pieces:
        """`text`, with a place for each run of facts of one section."""
        pieces, done = list[str](), 0
        runs = list(_runs(sorted(spans, key=lambda span: span.start)))
        limits = [*(run[0].start for run in runs[1:]), len(text)]
        for run, following in zip(runs, limits, strict=False):
            section = run[0].fact.sections[0]
            self._runs[section] += 1
            name = section if self._runs[section] == 1 else f"{section}-{self._runs[section]}"
            self.separators[name], spans = _widened(text, run, done, following)
            self.facts += [
                replace(fact, section=name, form=_form(text[start:stop], fact))
                for start, stop, fact in spans
            ]
            pieces += [text[done : spans[0].start], name]
            done = spans[-1].stop
        return (*pieces, text[done:]) if text else ()


def _runs(spans: Sequence[Span]) -> Iterator[list[Span]]:
    for _, alike in groupby(spans, key=lambda span: span.fact.sections[0]):
        run: list[Span] = []
        for span in alike:
            if run and span.start - run[-1].stop > _LONGEST_GAP:
                yield run
                run = []
            run.append(span)
        yield run


def _widened(text: str, run: list[Span], low: int, high: int) -> tuple[str, list[Span]]:
    """The separator of a run, and its spans with what is each fact's own, such as a number."""
    gaps = [text[one.stop : other.start] for one, other in pairwise(run)]
    if len(set(gaps)) <= 1 and not re.search(r"\d", "".join(gaps)):
        return (gaps[0] if gaps else "\n"), run
    breaks = [_break_in(gap) for gap in gaps]
    spaces = [gap[start:stop] for gap, (start, stop) in zip(gaps, breaks, strict=True)]
    separator = min(spaces, key=len)
    if not all(space.startswith(separator) for space in spaces):
        separator = ""
    tails = [gap[:start] for gap, (start, _) in zip(gaps, breaks, strict=True)]
    heads = [gap[len(tail) + len(separator) :] for gap, tail in zip(gaps, tails, strict=True)]
    # The first has a head like the second's, and the last a tail like the one before.
    before = text[max(low, run[0].start - _LONGEST_GAP) : run[0].start]
    first = re.search(f"{_alike(heads[0])}\\Z", before)
    last = re.match(_alike(tails[-1]), text[run[-1].stop : high])
    heads, tails = [first[0] if first else "", *heads], [*tails, last[0] if last else ""]
    return separator, [
        Span(start - len(head), stop + len(tail), fact)
        for (start, stop, fact), head, tail in zip(run, heads, tails, strict=True)
    ]


def _break_in(gap: str) -> tuple[int, int]:
    """The white space that parts two facts: of that with most line ends, the middle one."""
    spaces = list(re.finditer(r"\s+", gap))
    most = max((space[0].count("\n") for space in spaces), default=0)
    widest = [space.span() for space in spaces if space[0].count("\n") == most]
    return widest[(len(widest) - 1) // 2] if widest else (0, 0)


def _alike(label: str) -> str:
    """A pattern for `label` with other numbers and file names."""
    return r"[\w./-]+".join(map(re.escape, re.split(r"[\w/-]*(?:\d|\w\.\w)[\w/-]*", label)))


def _form(written: str, fact: Fact) -> str:
    """`written`, with a place for each part of `fact` that it spells out."""
    places: list[tuple[int, int, str]] = []
    for part in _PARTS:
        found = _occurrences(written, getattr(fact, part))
        # In JSON, a key may be spelled like a value.
        values = (at for at in found if not written.startswith('":', at[1]))
        free = (at for at in values if all(at[1] <= a or b <= at[0] for a, b, _ in places))
        place = next(free, None)
        if place:
            places.append((*place[:2], f"{{{part}{place[2]}}}"))
    form, done = "", 0
    for start, stop, name in sorted(places):
        form += written[done:start].replace("{", "{{") + name
        done = stop
    return form + written[done:].replace("{", "{{")


def _occurrences(text: str, value: str, start: int = 0) -> Iterator[tuple[int, int, str]]:
    """Where `value` stands in `text` from `start` on, not inside a word, and how it is spelled."""
    if not value:
        return
    spellings = {spell(value): escape for escape, spell in reversed(ESCAPES.items())}
    for spelled, escape in sorted(spellings.items(), key=lambda pair: pair[1]):
        at = text.find(spelled, start)
        while at >= 0:
            stop = at + len(spelled)
            if not any(_in_a_word(text, edge) for edge in (at, stop)):
                yield at, stop, escape
            at = text.find(spelled, at + 1)


def _in_a_word(text: str, at: int) -> bool:
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def _locate(text: str, facts: Sequence[Fact]) -> list[Span | None]:
    """Where each of `facts` stands in `text`, if it does. No two share a place."""
    taken = bytearray(len(text))
    spans: list[Span | None] = [None] * len(facts)
    done = 0
    # Passages go first, since one may well hold the words of a triple.
    for index in sorted(range(len(facts)), key=lambda i: not facts[i].is_passage):
        fact = facts[index]
        finder = _passage_spans if fact.is_passage else _triple_spans
        found = (span for start in (done, 0) for span in finder(text, fact, start, taken))
        span = next((s for s in found if taken.find(1, s.start, s.stop) < 0), None)
        if span:
            taken[span.start : span.stop] = b"\1" * (span.stop - span.start)
            spans[index], done = span, span.stop
    return spans


def _passage_spans(text: str, fact: Fact, start: int, taken: bytearray) -> Iterator[Span]:
    fact = replace(fact, description=fact.description.strip())
    for at, stop, _ in _occurrences(text, fact.description, start):
        low = max(at - len(fact.subject) - _LONGEST_GAP // 4, taken.rfind(1, 0, at) + 1)
        title = text.rfind(fact.subject, low, at) if fact.subject else -1
        yield Span(at if title < 0 else title, stop, fact)


def _triple_spans(text: str, fact: Fact, start: int, taken: bytearray) -> Iterator[Span]:
    """The shortest stretches of one line that hold all its parts."""
    others = [part for part in (fact.relation, fact.object, fact.description) if part]
    for at, stop, _ in _occurrences(text, fact.subject, start):
        low = max(text.rfind("\n", 0, at), taken.rfind(1, 0, at)) + 1
        line = text[low : text.find("\n", stop) % (len(text) + 1)]
        ends = [at - low, stop - low]
        for part in others:
            found = [(a, b) for a, b, _ in _occurrences(line, part) if a != ends[0]]
            if not found:
                break
            ends += min(found, key=lambda span: (span[0] < ends[0], abs(span[0] - ends[0])))
        else:
            yield Span(low + min(ends), low + max(ends), fact)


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
