"""What a table's row holds beside its question: facts, recorded messages and gold evidence."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from whichfacts.core.context_blocks import block_spans, entry_fact
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem, Trace
from whichfacts.core.items import (
    TEXT,
    check_size,
    is_passage_record,
    listed_triples,
    parse_item,
    parse_items,
    parse_triple,
    phrase,
    text,
    verbatim,
    with_facts,
)
from whichfacts.core.layouts import NoPlace, spans_in
from whichfacts.core.prompts import Turn
from whichfacts.core.text import is_short
from whichfacts.data.fields import CONTEXT, EDGE, REQUEST, Fields, flag
from whichfacts.data.graphs.edges import key_of
from whichfacts.data.messages import Conversation, conversation, role_of, unwrapped
from whichfacts.data.table import InputRow, is_printed, parsed
from whichfacts.data.traces import QUESTION, has_places, question_in, searched_texts, traced

_INDICES = re.compile(r"[0-9]+(?:[,;\s]+[0-9]+)*")
_SHORTEST_DOCUMENT = 20  # characters; a bare id or score may well be found in a prompt


class Entry(NamedTuple):
    """A fact, the name of the field that lists it, and how it is written there."""

    fact: Fact
    field: str
    written: Any


class Contexts:
    """Gives each problem of a table the context in its row.

    Attributes:
        extracted: Whether the facts are to come from a graph.
        notes: What a user should be told. They are complete once the rows have been read.
    """

    def __init__(self, fields: Fields, *, extracted: bool = False) -> None:
        self.fields, self.extracted, self.notes = fields, extracted, dict[str, None]()
        self._only_triples = not fields.has("passages", "sections", *REQUEST)

    def note(self, name: str, what: str) -> None:
        """Tell the user something about the field that `name` is read from."""
        path = self.fields.paths[name][0]
        self.notes[f"{self.fields.table.source}: the field {path} {what}."] = None

    def read(self, problem: Problem, row: InputRow) -> Problem:
        """`problem` with its row's facts, and with its messages if it has any."""
        if self._only_triples and row.sources.get("triples"):
            listed_triples(row["triples"])  # with nothing else to go on, they may not be missing
        block = block_in(row)
        facts = [] if block else [entry.fact for entry in entries(row)]
        if block and (self.extracted or sum(bool(row[name]) for name in CONTEXT) > 1):
            raise InputError("a context block is the whole context. Give it alone.")
        problem = replace(problem, gold=self.gold(row))
        if row["trace"]:
            return replace(problem, facts=tuple(facts), trace=_stored_trace(row["trace"]))
        check_size(facts)
        plain = with_facts(problem, tuple(dict.fromkeys(facts)))
        request = self._request(row)
        if request.results:
            self.note("messages", "has results of tools, which are sent in the user's turn")
            found = documents_in(request.results, searched_texts(request.turns)) or request.results
            facts = facts or list(parse_items(found).values())
        if not problem.question:
            asked = question_in(request, facts, block)
            plain = replace(plain, question=text(asked))
        elif isinstance(row["question"], str) and request.said and not row["options"]:
            asked = verbatim(row["question"])
        else:
            asked = problem.question
        # As a data set has them, messages only ask. A pipeline's hold its context.
        is_sample = not (set(QUESTION).isdisjoint(row.sources["messages"]) or problem.response)
        only_asks = request.said.strip() == asked.strip() and not request.results
        if only_asks and (self.extracted or (facts and (is_sample or not request.earlier))):
            request = replace(request, said="")
        if not (request.earlier or request.said or block):
            return plain
        reply = problem.response or request.reply
        own = replace(plain, question=asked, facts=tuple(facts), response=reply)
        try:
            own = traced(own, request.turns, block, extracted=self.extracted)
        except NoPlace as fault:
            if not (facts or self.extracted):
                remedy = f"If the row lists it, add {flag('passages', 'PATH')}."
                raise InputError(f"no context is found in the messages. {remedy}") from None
            if request.earlier or has_places(request.said) or row["messages"]:
                raise InputError(f"{fault} Write it with {{facts}} and {{question}}.") from None
            self.note("prompt", f"is not sent in every row: {str(fault).rstrip('.')}")
            return plain
        check_size(own.facts)
        return own

    def _request(self, row: InputRow) -> Conversation:
        request = Conversation([], _exact(row["prompt"]), [])
        if row["messages"]:
            request = conversation(row["messages"])
        system = _exact(row["system"])
        if not system or any(turn.role == "system" for turn in request.earlier):
            return request
        return replace(request, earlier=[Turn("system", system), *request.earlier])

    def gold(self, row: InputRow) -> tuple[Fact, ...]:
        """The facts that a row's answer rests on.

        Only selectors use them. So a cell that cannot be read gives a note and stops nothing, since
        a field of this name may well hold something else.
        """
        listed = [] if block_in(row) else entries(row)
        own = [entry.fact for entry in listed]
        gold = [fact for fact, _, e in listed if isinstance(e, Mapping) and e.get("is_supporting")]
        right = parsed(row["right_passages"])
        right = set(map(phrase, right if isinstance(right, list) else text(right).split("|")))
        if any(right):
            gold += [fact for fact in own if fact.is_passage and phrase(fact.description) in right]
        # In the `explanations.jsonl` of `explain`, the evidence is what a verified one kept.
        if row.sources.get("gold") == ["kept"] and row.given["verdict"] != "verified":
            return ()
        try:
            gold = _gold_facts(parsed(row["gold"]), own) or gold
        except InputError as error:
            if not any("is no evidence" in note for note in self.notes):
                where = f"{self.fields.table.unit} {row.number}"
                remedy = f"If it holds the answers, add {flag('answers', row.sources['gold'][0])}"
                self.note("gold", f"is no evidence in some rows, as in {where}: {error} {remedy}")
        return tuple(dict.fromkeys(gold))


def entries(row: InputRow) -> list[Entry]:
    """A row's triples and then its passages, as they are listed, repeats included."""
    found = []
    triples = listed_triples(parsed(row["triples"])) if row["triples"] not in (None, "") else ()
    for number, written in enumerate(triples, 1):
        parse = parse_item if isinstance(written, Mapping) else parse_triple
        if fact := parse(written, number):
            found.append(Entry(fact, "triples", written))
    # DeepEval's CSV and JSON Lines join a list with bars.
    is_barred = not {"expected_output", "actual_output"}.isdisjoint(row.given)
    for name in ("passages", "sections"):
        value = parsed(row[name])
        if is_printed(value):
            raise InputError(
                f"the {name} are printed objects that cannot be read. Save them as JSON."
            )
        listed = value.split("|") if is_barred and isinstance(value, str) else value
        found += [Entry(fact, name, written) for fact, written in _listed(listed) if fact]
    return found


def edge_in(row: InputRow) -> dict[str, Any]:
    """The triple of a row that has one in its columns, or the passage that stands in its place."""
    if is_passage_record(row.given) and not row["passages"]:
        return dict(row.given)
    return {name: phrase(row[name]) for name in EDGE if name in row.values}


def _listed(value: Any, section: str = "") -> Iterator[tuple[Fact | None, Any]]:
    """The facts in a list, in columns, or in lists by section, each as it is written."""
    if isinstance(value, Mapping):
        yield from _of_mapping(value, section)
        return
    listed = value if isinstance(value, list | tuple) else [_exact(value)]
    spelled = parse_items(listed) if section and all(isinstance(e, str) for e in listed) else {}
    for at, entry in enumerate(listed):
        if isinstance(entry, Mapping) and "name" in entry and "items" in entry:
            yield from _of_mapping({entry["name"]: entry["items"]})
        elif isinstance(entry, list | tuple) and not _is_one_fact(entry):
            yield from _listed(entry, section)
        elif fact := spelled.get(at) or _fact(entry, at + 1):
            yield (replace(fact, section=section) if section else fact), entry


def _of_mapping(value: Mapping[Any, Any], section: str = "") -> Iterator[tuple[Fact | None, Any]]:
    words = key_of(value, [*TEXT, "title"])
    if words and isinstance(value[words], list) and not isinstance(value.get("title"), str):
        columns = {key: own for key, own in value.items() if isinstance(own, list)}
        rows = zip(*columns.values(), strict=False)
        yield from _listed([dict(zip(columns, own, strict=True)) for own in rows], section)
    elif words or section:
        yield from _listed([value], section)
    else:
        for name, own in value.items():
            if phrase(name) in ("", "question"):
                raise InputError(f"a section cannot be called {phrase(name)!r}. Rename it.")
            if name != "references" or not str(own).startswith("[{"):  # the files of the chunks
                yield from _listed(parsed(own), phrase(name))


def _is_one_fact(entry: Sequence[Any]) -> bool:
    """Whether a list is a triple, a title and its text, or a passage and its score."""
    if len(entry) == 2 and isinstance(entry[1], list | tuple | float):
        return True
    if len(entry) not in (2, 3) or isinstance(entry[-2], Mapping):
        return False
    label = text(entry[-2])  # the relation, or the title
    is_sentence = label.endswith(tuple(".?!。")) and (" " in label or not label.isascii())
    return not label or (is_short(label) and not is_sentence)


def plain_entry(entry: Any) -> Any:
    """An entry of a list of facts, out of any pair or object that wraps it."""
    if isinstance(entry, list | tuple) and len(entry) == 2:
        title, words = entry
        entry = title if isinstance(words, float) else {"title": title, "text": words}
    return unwrapped(entry) if isinstance(entry, Mapping) and not key_of(entry, TEXT) else entry


def _fact(entry: Any, number: int) -> Fact | None:
    record = plain_entry(entry)
    if not isinstance(record, Mapping):
        return parse_item(record, number)
    with suppress(InputError):
        return entry_fact(record, number)
    raise InputError(
        f"entry {number} of the context is no triple, and has no text. Its fields: "
        f"{', '.join(map(str, record))}. Name the text, as in {flag('passages', 'hits[].snippet')}."
    )


def documents_in(value: Any, sent: Sequence[str], *, bare: bool = False) -> list[dict[str, Any]]:
    """The documents anywhere in `value` that the messages hold, each with its `text`.

    Args:
        bare: Whether a text counts that is no object's.
    """
    found = {own["text"].strip(): own for own in _documents(value, bare)}
    held: list[str] = []
    for words in sorted(filter(None, found), key=len, reverse=True):
        is_new = not any(words in longer for longer in held)
        if is_new and spans_in(sent, "", [Fact.passage(words)], needed=False):
            held.append(words)
    return [found[words] | {"text": words} for words in found if words in held]


def _documents(value: Any, bare: bool) -> Iterator[dict[str, Any]]:
    value = parsed(value)
    if isinstance(value, Mapping) and not role_of(value):
        record = unwrapped(value)
        key = key_of(record, [*TEXT, "snippet"])
        if key and isinstance(record[key], str):
            yield {"text": record.pop(key)} | record
        else:
            yield from _documents(list(value.values()), bare)
    elif isinstance(value, list | tuple):
        for entry in value:
            yield from _documents(entry, bare)
    elif bare and isinstance(value, str) and len(value) >= _SHORTEST_DOCUMENT:
        yield {"text": value}


def block_in(row: InputRow) -> str:
    """The text of a cell that holds a context block, be it as the one entry of a list."""
    value = parsed(row["passages"] or row["sections"])
    whole = value[0] if isinstance(value, list) and len(value) == 1 else value
    is_block = isinstance(whole, str) and block_spans(verbatim(whole), alone=True)
    return verbatim(whole) if is_block else ""


def _exact(value: Any) -> str:
    return verbatim(value) if isinstance(value, str) and value.strip() else text(value)


def _stored_trace(record: Any) -> Trace:
    try:
        return Trace.from_json(parsed(record))
    except (KeyError, TypeError, AttributeError):
        raise InputError("the trace is not as whichfacts wrote it. Write it again.") from None


def _gold_facts(value: Any, own: Sequence[Fact]) -> list[Fact]:
    written = text(value)
    if not written:
        return []
    # Triples of numbered nodes are not indices.
    is_nested = isinstance(value, list | tuple) and isinstance(value[0], list | tuple)
    if _INDICES.fullmatch(written) and not is_nested:
        return [_indexed(int(index), own) for index in re.findall(r"[0-9]{1,18}", written)]
    titles = value.get("title") if isinstance(value, Mapping) else None
    if is_nested and len(value[0]) == 2:  # a passage's title, and the number of its sentence
        titles = [pair[0] for pair in value]
    if isinstance(titles, list):
        return [fact for fact in own if fact.is_passage and fact.subject in map(phrase, titles)]
    gold = (_gold_fact(entry, number, own) for number, entry in enumerate(listed_triples(value), 1))
    return list(filter(None, gold))


def _gold_fact(entry: Any, number: int, own: Sequence[Fact]) -> Fact | None:
    if isinstance(entry, str) and not any(phrase(entry) in phrase(f.description) for f in own):
        with suppress(InputError):
            return parse_triple(entry, number)
        raise InputError("it has a text that is in no passage. Give sentences, triples or indices.")
    return parse_item(entry, number)


def _indexed(index: int, facts: Sequence[Fact]) -> Fact:
    if not facts:
        raise InputError("an index needs the row's own triples. Write the gold as triples.")
    if index >= len(facts):
        raise InputError(f"index {index} is beyond the {len(facts)} facts. The first is 0.")
    return facts[index]
