"""What a table's row holds beside its question: facts, recorded messages and gold evidence."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from whichfacts.core.context_blocks import block_spans
from whichfacts.core.domain import Domain
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem, Trace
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
from whichfacts.core.layouts import NoPlace
from whichfacts.data.table import InputTable, cell
from whichfacts.data.traces import has_places, traced

# What was retrieved comes before what should have been.
CONTEXTS = ["retrieved_contexts", "retrieval_context", "contexts", "context", "context_text"]
CONTEXTS += ["context_data", "paragraphs", "documents", "ctxs", "chunks", "reference_contexts"]
PASSAGES = ("passages", "sections")
SYSTEM = ("system_prompt", "system_message", "system")
USER = ("prompt", "user_prompt", "prompt_template")

GOLD = ("gold", "gold_triples", "gold_facts")
_INDICES = re.compile(r"[0-9]+(?:[,;\s]+[0-9]+)*")

Golds = dict[int, tuple[Fact, ...]]
"""By the number of the row."""
Written = Callable[[Sequence[Any]], Sequence[Fact]]
"""A row's own facts, as its indices count them: triples, then passages, repeats included."""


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
        positions = (table.find([name]) for name in PASSAGES)
        self._lists = [at for at in positions if at is not None]
        retrieved, self._system = table.find(CONTEXTS), table.find(SYSTEM)
        if retrieved is not None and (extracted or self._lists or self._triples is not None):
            self._note(retrieved, "is not read, since the facts come from elsewhere", "passages")
        elif retrieved is not None:
            self._lists.append(retrieved)
        self._user = table.find(n for n in USER if table.find([n]) != self._question)
        self._messages = table.find(["messages"])
        self._trace = table.find(["trace"]) if table.has(["anchors"]) else None
        self._reference = table.find(["reference_contexts", "context"])
        # DeepEval's CSV and JSON Lines join a list with bars.
        self._barred = table.has(["expected_output", "actual_output"])

    @property
    def present(self) -> bool:
        """Whether the table has passages, or questions with messages that may hold some."""
        messages = (self._system, self._user, self._messages)
        return bool(self._lists) or (self._question is not None and messages != (None,) * 3)

    def _note(self, column: int, what: str, name: str = "") -> None:
        note = f"{self.table.source}: the column {self.table.columns[column]} {what}."
        self.notes[f"{note} To have it read, call it {name}." if name else note] = None

    def written(self, values: Sequence[Any]) -> list[Fact]:
        """A row's triples and then its passages, as they are listed, repeats included."""
        facts: list[Fact | None] = []
        triples = cell(values, self._triples)
        if self._triples is not None and (triples not in (None, "") or not self.present):
            for number, entry in enumerate(listed_triples(triples), 1):
                parse = parse_item if isinstance(entry, Mapping) else parse_triple
                facts.append(parse(entry, number))
        for at in self._lists:
            facts += self._listed(values[at])
        return list(filter(None, facts))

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
        system, user, reply = self._messages_of(values)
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

    def _messages_of(self, values: Sequence[Any]) -> tuple[str, str, str]:
        """The system message, the user message, and the reply if it stands with them."""
        if listed := structure(cell(values, self._messages)):
            return _conversation(listed)
        system, user = (_exact(cell(values, at)) for at in (self._system, self._user))
        # In a table of results, `system` names the program that was tested.
        at = self._system
        is_vague = at is not None and name_key(self.table.columns[at]) == "system"
        if is_vague and _is_name(system) and not has_places(user):
            self._note(at or 0, "holds names, which are not sent", "system_prompt")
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
        cells = (structure(values[at]) for at in self._lists)
        entries = (entry for listed in cells if isinstance(listed, list) for entry in listed)
        marked = (e for e in entries if isinstance(e, Mapping) and e.get("is_supporting"))
        right = list(parse_items(marked).values())
        if self._lists and self._reference is not None and self._reference not in self._lists:
            listed = structure(values[self._reference])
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
        listed = entries if isinstance(entries, list | tuple) else [entries or None]
        facts += [replace(fact, section=phrase(name)) for fact in parse_items(listed).values()]
    return facts


def _block(value: Any) -> str:
    """The text of a cell that holds a context block, be it as the one entry of a list."""
    value = structure(value)
    whole = value[0] if isinstance(value, list) and len(value) == 1 else value
    is_block = isinstance(whole, str) and block_spans(verbatim(whole), alone=True)
    return verbatim(whole) if is_block else ""


def _is_name(system: str) -> bool:
    is_sentence = system.rstrip().endswith(".") or bool(set(system) & set("{!:"))
    return 0 < len(system.split()) < 4 and system.isascii() and not is_sentence


def _exact(value: Any) -> str:
    return verbatim(value) if isinstance(value, str) and value.strip() else text(value)


def _conversation(listed: Any) -> tuple[str, str, str]:
    entries = listed if isinstance(listed, list) else []
    turns = [turn for turn in entries if isinstance(turn, Mapping)]
    roles = [text(turn.get("role")) for turn in turns]
    contents = dict(zip(roles, (turn.get("content") for turn in turns), strict=True))
    expected = [role for role in ("system", "user", "assistant") if role in contents]
    all_text = all(isinstance(content, str) for content in contents.values())
    if roles != expected or "user" not in contents or not all_text:
        raise InputError(
            f"the messages are of {', '.join(roles) or 'nobody'}. Give one text of the user, "
            "perhaps after one of the system and before the reply."
        )
    return _exact(contents.get("system")), _exact(contents["user"]), text(contents.get("assistant"))


def _stored_trace(record: Any) -> Trace:
    try:
        return Trace.from_json(structure(record))
    except (KeyError, TypeError, AttributeError):
        raise InputError("the trace is not as `whichfacts prune` wrote it. Prune again.") from None


def read_gold(table: InputTable, written: Written) -> tuple[InputTable, Golds]:
    """`table`, still unread and perhaps with a note, and the facts that each answer rests on.

    Only selectors use them. So a cell that cannot be read gives a note and stops nothing, since a
    column of this name may well hold something else.

    In the `explanations.jsonl` of `explain`, the evidence is what a verified explanation kept.
    """
    columns = {name_key(name): position for position, name in enumerate(table.columns)}
    explained = {"kept", "verdict", "signal"} <= columns.keys()
    keys = map(name_key, ["kept"] if explained else GOLD)
    gold = next((columns[key] for key in keys if key in columns), None)
    if gold is None:
        return table, {}
    rows = list(table.rows)
    golds, faults = {}, []
    for number, values in rows:
        try:
            if not explained or values[columns["verdict"]] == "verified":
                golds[number] = _gold_facts(values[gold], partial(written, values))
        except InputError as error:
            faults.append(table.error(number, str(error)))
    notes = table.notes
    if faults:
        notes += (
            f"The column {table.columns[gold]} is no evidence in {len(faults)} of {len(rows)} "
            f"rows, and is ignored there. {faults[0]}",
        )
    return replace(table, rows=iter(rows), notes=notes), golds


def _gold_facts(value: Any, own: Callable[[], Sequence[Fact]]) -> tuple[Fact, ...]:
    entries: Sequence[Any]
    written = text(structure(value))
    if not written:
        return ()
    if _INDICES.fullmatch(written) and not _is_nested(value):
        facts = own()
        entries = [_indexed(int(index), facts) for index in re.findall(r"[0-9]{1,18}", written)]
    else:
        entries = listed_triples(value)
    if not any(isinstance(entry, str) for entry in entries):
        return tuple(dict.fromkeys(parse_items(entries).values()))
    passages = "\n".join(phrase(fact.description) for fact in own())
    gold = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, str) and phrase(entry) not in passages:
            try:
                gold.append(parse_triple(entry, number))
            except InputError:
                raise InputError(
                    "it has a text that is in no passage of the row. Give sentences word for word, "
                    "triples or indices."
                ) from None
        elif fact := parse_item(entry, number):
            gold.append(fact)
    return tuple(dict.fromkeys(gold))


def _is_nested(value: Any) -> bool:
    """Triples of numbered nodes are not indices."""
    value = structure(value)
    return isinstance(value, list | tuple) and isinstance(value[0], list | tuple)


def _indexed(index: int, facts: Sequence[Fact]) -> Fact:
    if not facts:
        raise InputError("an index needs the row's own triples. Write the gold as triples.")
    if index >= len(facts):
        raise InputError(f"index {index} is beyond the {len(facts)} facts. The first is 0.")
    return facts[index]
