"""From the context and the messages that a row records to facts and a `Trace`.

They are templates, with places such as `{context}`, or the very text that was sent.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from whichfacts.core.domain import Domain
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Pieces, Problem, Trace, facts_places
from whichfacts.core.items import (
    TEXT,
    TRIPLES,
    check_size,
    listed_triples,
    name_key,
    parse_item,
    parse_items,
    parse_triple,
    phrase,
    structure,
    text,
    verbatim,
    with_facts,
)
from whichfacts.data.table import InputTable, cell
from whichfacts.data.traces.spans import Cutter, Span, block_spans, locate

_QUESTION = ("question", "query", "query_str", "user_query", "input", "user_input")
_FACTS = ("facts", "context", "contexts", "context_data", "context_str")
_PLACES = dict.fromkeys(_QUESTION, "question") | dict.fromkeys(_FACTS, "facts")
_ONLY_THE_QUESTION = ("", "question", "")


class NoPlace(InputError):
    """The messages neither hold the facts nor have a place for them."""


def traced(problem: Problem, system: str, user: str, block: str, *, extracted: bool) -> Problem:
    """`problem` as production put it.

    Args:
        block: Its context, where that is one text with sections. Otherwise it is `problem.facts`.
        extracted: Whether its facts are yet to come from a graph.
    """
    cutter, texts, context = Cutter(), (system, user), Pieces()
    facts = problem.facts
    if block:
        context = cutter.cut(block, block_spans(block, alone=True))
    names = {name: name for fact in facts for name in fact.sections} | _PLACES
    names |= {"triples": "triples", "passages": "passages"}
    quoted = "".join([block, problem.question, *(fact.description for fact in facts)])
    names = {name: place for name, place in names.items() if f"{{{name}}}" not in quoted}
    parts = [_pieces(text, names) for text in texts]
    if places := facts_places(parts[0]) + facts_places(parts[1]):
        _check_places(places, ["facts"] if block else [], facts)
    elif block and any(block.strip() in text for text in texts):
        parts = _around(block, texts)
        context = _stripped(context)
    elif not (block or extracted) and any(spans := _spans(texts, facts, bool(user))):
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


def _check_places(places: Sequence[str], needed: list[str], facts: Sequence[Fact]) -> None:
    """Refuse a template that would leave out part of the context, or leave a place unfilled."""
    homeless = [f.sections[0] for f in facts if not {*f.sections, "facts"} & {*places}]
    if needed and set(places) != set(needed):
        raise InputError("a context block has one place in the prompt. Write it as {context}.")
    if homeless:
        raise InputError(
            f"the prompt has no place for its {homeless[0]}. Add {{{homeless[0]}}} or {{facts}}."
        )


def _around(block: str, texts: Sequence[str]) -> list[Pieces]:
    parted = (text.partition(block.strip()) for text in texts)
    return [
        (before, "facts", after) if held else (before,) * bool(before)
        for before, held, after in parted
    ]


def _stripped(pieces: Pieces) -> Pieces:
    return (pieces[0].lstrip(), *pieces[1:-1], pieces[-1].rstrip())


def _spans(texts: Sequence[str], facts: Sequence[Fact], needed: bool) -> list[list[Span]]:
    """For each message, the facts that stand in it. Without any to look for, those of a block."""
    if not facts:
        return [block_spans(text, alone=False) for text in texts]
    missing, spans = list(facts), []
    for message in reversed(texts):
        found = locate(message, missing)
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


# What was retrieved comes before what should have been.
CONTEXTS = ["retrieved_contexts", "retrieval_context", "contexts", "context", "context_text"]
CONTEXTS += ["context_data", "paragraphs", "documents", "ctxs", "chunks", "reference_contexts"]
PASSAGES = ("passages", "sections")
SYSTEM = ("system_prompt", "system_message", "system")
USER = ("prompt", "user_prompt", "prompt_template")


class Contexts:
    """Gives each problem of a table the context in its row.

    Attributes:
        extracted: Whether the facts are to come from a graph.
        notes: What a user should be told. They are complete once the rows have been read.
    """

    def __init__(self, table: InputTable, domain: Domain, *, extracted: bool = False) -> None:
        self.table, self.extracted, self.notes = table, extracted, dict[str, None]()
        self._question = table.find(domain.question_columns)
        self._triples = None if extracted else table.find(TRIPLES)
        self._lists = [at for name in PASSAGES if (at := table.find([name])) is not None]
        retrieved, self._system = table.find(CONTEXTS), table.find(SYSTEM)
        if retrieved is not None and (extracted or self._lists or self._triples is not None):
            self._note(retrieved, "is not read, since the facts come from elsewhere", "passages")
        elif retrieved is not None:
            self._lists.append(retrieved)
        self._user = table.find(n for n in USER if table.find([n]) != self._question)
        self._messages = table.find(["messages"])
        self._trace = None if table.find(["anchors"]) is None else table.find(["trace"])
        self._wanted = table.find(["reference_contexts", "context"])
        # DeepEval's CSV and JSON Lines join a list with bars.
        self._barred = table.find(["expected_output", "actual_output"]) is not None

    @property
    def present(self) -> bool:
        """Whether the table has passages, or questions with messages that may hold some."""
        messages = (self._system, self._user, self._messages)
        return bool(self._lists) or (self._question is not None and messages != (None,) * 3)

    def _note(self, column: int, what: str, name: str = "") -> None:
        remedy = f" To have it read, call it {name}." * bool(name)
        self.notes[
            f"{self.table.source}: the column {self.table.columns[column]} {what}.{remedy}"
        ] = None

    def written(self, values: Sequence[Any]) -> list[Fact]:
        """A row's triples and then its passages, as they are listed, repeats included."""
        facts = []
        triples = cell(values, self._triples)
        if self._triples is not None and (triples not in (None, "") or not self.present):
            for number, entry in enumerate(listed_triples(triples), 1):
                parse = parse_item if isinstance(entry, Mapping) else parse_triple
                if fact := parse(entry, number):
                    facts.append(fact)
        for at in self._lists:
            facts += self._listed(values[at])
        return facts

    def read(self, problem: Problem, values: Sequence[Any]) -> Problem:
        """`problem` with its row's facts, and with its messages if it has any."""
        block = next(filter(None, (_block(values[at]) for at in self._lists)), "")
        facts = [] if block else self.written(values)
        if block and (self.extracted or len(self._lists) > 1 or cell(values, self._triples)):
            raise InputError("a context block is the whole context. Give it alone.")
        problem = replace(problem, gold=self._evidence(values, facts))
        if stored := cell(values, self._trace):
            return replace(problem, facts=tuple(facts), trace=_stored_trace(stored))
        plain = with_facts(problem, tuple(dict.fromkeys(facts)))
        system, user, reply = self._said(values)
        if not (system or user or block):
            check_size(plain.facts)
            return plain
        asked = cell(values, self._question)
        question = verbatim(asked) if isinstance(asked, str) and user else problem.question
        own = replace(
            plain, question=question, facts=tuple(facts), response=plain.response or reply
        )
        try:
            check_size(own.facts)
            own = traced(own, system, user, block, extracted=self.extracted)
            check_size(own.facts)
        except NoPlace as fault:
            if system or has_places(user) or self._user is None or not (facts or self.extracted):
                raise InputError(f"{fault} Write it with {{facts}} and {{question}}.") from None
            self._note(self._user, f"is not sent in every row: {str(fault).rstrip('.')}")
            return plain
        return own

    def _said(self, values: Sequence[Any]) -> tuple[str, str, str]:
        """The system message, the user message, and the reply if it stands with them."""
        if listed := structure(cell(values, self._messages)):
            return _conversation(listed)
        system, user = (_exact(cell(values, at)) for at in (self._system, self._user))
        # In a table of results, `system` names the program that was tested.
        is_name = len(system.split()) < 4 and system.isascii() and not set(system) & set("{!:")
        named = self._system is not None and name_key(self.table.columns[self._system]) == "system"
        if (
            system
            and is_name
            and named
            and not system.rstrip().endswith(".")
            and not has_places(user)
        ):
            self._note(self._system or 0, "holds names, which are not sent", "system_prompt")
            system = ""
        return system, user, ""

    def _listed(self, value: Any) -> list[Fact]:
        value = structure(value)
        if isinstance(value, Mapping):
            return _of_mapping(value)
        if not isinstance(value, list | tuple):
            whole = _exact(value)
            value = whole.split("|") if self._barred else [whole]
        facts = []
        for number, entry in enumerate(value, 1):
            if isinstance(entry, Mapping) and "name" in entry and "items" in entry:
                facts += _of_mapping({entry["name"]: entry["items"]})
            elif fact := parse_item(entry, number):
                facts.append(fact)
        return facts

    def _evidence(self, values: Sequence[Any], facts: Sequence[Fact]) -> tuple[Fact, ...]:
        """The passages that the row marks as supporting, or lists again as the right ones."""
        entries = (
            e for at in self._lists if isinstance(own := structure(values[at]), list) for e in own
        )
        marked = (e for e in entries if isinstance(e, Mapping) and e.get("is_supporting"))
        right = list(parse_items(marked).values())
        if self._lists and self._wanted is not None and self._wanted not in self._lists:
            listed = structure(values[self._wanted])
            listed = listed if isinstance(listed, list) else text(listed).split("|")
            texts = set(map(phrase, listed))
            right += [
                fact for fact in facts if fact.is_passage and phrase(fact.description) in texts
            ]
        return tuple(dict.fromkeys(right))


def _of_mapping(value: Mapping[Any, Any]) -> list[Fact]:
    """One passage, the columns of several, or lists of facts by the name of their section."""
    if isinstance(value.get("title"), list) and len(value) == 2:
        (texts,) = (column for name, column in value.items() if name != "title")
        rows = zip(value["title"], texts if isinstance(texts, list) else (), strict=False)
        return list(parse_items({"title": title, "text": words} for title, words in rows).values())
    if any(isinstance(value.get(name), str) for name in TEXT):
        return list(parse_items([value]).values())
    facts = []
    for name, entries in value.items():
        if phrase(name) in ("", "question"):
            raise InputError(f"a section cannot be called {phrase(name)!r}. Rename it.")
        listed = entries if isinstance(entries, list | tuple) else [entries] * bool(entries)
        facts += [replace(fact, section=phrase(name)) for fact in parse_items(listed).values()]
    return facts


def _block(value: Any) -> str:
    """The text of a cell that holds a context block, be it as the one entry of a list."""
    value = structure(value)
    whole = value[0] if isinstance(value, list) and len(value) == 1 else value
    is_block = isinstance(whole, str) and block_spans(verbatim(whole), alone=True)
    return verbatim(whole) if is_block else ""


def _exact(value: Any) -> str:
    return verbatim(value) if isinstance(value, str) and value.strip() else text(value)


def _conversation(listed: Any) -> tuple[str, str, str]:
    turns = (
        [turn for turn in listed if isinstance(turn, Mapping)] if isinstance(listed, list) else []
    )
    roles = [text(turn.get("role")) for turn in turns]
    said = dict(zip(roles, (turn.get("content") for turn in turns), strict=True))
    expected = [role for role in ("system", "user", "assistant") if role in said]
    if (
        roles != expected
        or "user" not in said
        or not all(isinstance(t, str) for t in said.values())
    ):
        raise InputError(
            f"the messages are of {', '.join(roles) or 'nobody'}. Give one text of the user, "
            "perhaps after one of the system and before the reply."
        )
    return _exact(said.get("system")), _exact(said["user"]), text(said.get("assistant"))


def _stored_trace(record: Any) -> Trace:
    try:
        return Trace.from_json(structure(record))
    except (KeyError, TypeError, AttributeError):
        raise InputError("the trace is not as `whichfacts prune` wrote it. Prune again.") from None
