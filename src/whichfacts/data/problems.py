"""From the rows of a table to problems, and from a problem back to a row."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from string import ascii_uppercase
from typing import Any
from urllib.parse import unquote

from whichfacts.core import upgrade
from whichfacts.core.domain import Domain, Relation
from whichfacts.core.errors import InputError, some
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.hashing import digest
from whichfacts.core.items import as_list, leaves, phrase, structure, text, with_facts, with_text
from whichfacts.core.prompts import render, turns
from whichfacts.core.text import is_short, terms
from whichfacts.data.contexts import Contexts, Entry, block_in, edge_in, entries, plain_entry
from whichfacts.data.fields import EDGE, REQUEST, Fields, flag
from whichfacts.data.graphs.edges import key_of
from whichfacts.data.messages import reply_in
from whichfacts.data.table import InputRow, InputTable, options_in, parsed
from whichfacts.data.traces import has_places

# Where an object keeps its words, most telling first.
_WORDS = ["en", "english", "string", "label", "entity_name", "friendly_name", "text", "value"]
_WORDS += ["answer", "answers", "answer_text", "results", "bindings", "boolean", "mention", "name"]
_WORDS += ["answer_argument", "ground_truth", "expected_output", "output", "question", "@value"]
_ALIASES = ["aliases", "alias", "answer_aliases"]
_NAMES = ["topic_entity_name", "label", "name", "entity_name", "friendly_name", "mention", "text"]
_ONE_FOR_EACH = re.compile(r"(?i)(?:scores|distances|metadatas|ids|titles|urls|sources)$")

Loaded = tuple[InputRow, Problem]
"""A problem and its row. Its id is empty if the row has none."""


def with_contexts(contexts: Contexts) -> Iterator[Loaded]:
    """The problems of a table that has a row for each, for each triple, or for each passage."""
    fields = contexts.fields
    if not fields.has("messages"):
        scores = "To score its texts, run `whichfacts score FILE`."
        fields.require("question", scores if fields.table.has(["text"]) else "")
    if fields.has("subject", "object"):
        return _grouped(contexts)
    if not contexts.extracted and _has_a_row_for_each_passage(fields):
        joined = "has one passage a row, so the rows of a question are one problem"
        contexts.note("passages", f"{joined}. To group them otherwise, add {flag('id', 'PATH')}")
        return _grouped(contexts)
    read = row_reader(fields, question_needed=not fields.has("messages"))
    return fields.table.each(fields.rows(), lambda row: contexts.read(read(row), row))


def _has_a_row_for_each_passage(fields: Fields) -> bool:
    """Whether most rows share their question with another, and no question has two answers."""
    if fields.has("triples", "sections", *REQUEST) or not fields.has("passages"):
        return False
    rows = list(fields.rows())
    if not all(isinstance(parsed(row["passages"]), str | None) for row in rows):
        return False
    key = "id" if fields.stated.get("id") else "question"
    asked = Counter(str(row[key] or "") for row in rows)
    answered = {(str(row[key]), str(row["answers"])) for row in rows if row["answers"]}
    shared = sum(count for question, count in asked.items() if count > 1 or not question)
    has_one_answer = len(answered) <= len(asked.keys() - {""})
    return 2 * shared >= len(rows) and has_one_answer and not block_in(rows[0])


def _grouped(contexts: Contexts) -> Iterator[Loaded]:
    """The rows grouped by problem. One without an id or question continues the row above."""
    fields, table = contexts.fields, contexts.fields.table
    rows = list(fields.rows())
    ids, questions = ({str(row[name]) for row in rows} for name in ("id", "question"))
    numbers_rows = len(ids) == len(rows) > len(questions) and "id" not in fields.stated
    read = row_reader(fields, question_needed=False)
    groups: dict[str, list[Loaded]] = {}
    name = ""

    def add(row: InputRow) -> None:
        nonlocal name
        problem = replace(read(row), id="") if numbers_rows else read(row)
        name = problem.id or problem.question or name
        group = groups.setdefault(name, [])
        group.append((replace(row, values={}), problem))  # its triple may be bad, its question not
        edges = [edge_in(row)] if fields.has("subject", "object") else None
        row = replace(
            row, values={"triples": edges, "passages": row["passages"], "gold": row["gold"]}
        )
        facts = tuple(entry.fact for entry in entries(row))
        gold = contexts.gold(replace(row, values={"gold": row["gold"]}))
        group[-1] = row, replace(problem, facts=facts, gold=gold)

    list(table.each(rows, add))
    for group in groups.values():
        asked = list(dict.fromkeys(problem.question for _, problem in group if problem.question))
        if len(asked) == 1:
            yield _merged_row([row for row, _ in group]), _merged([p for _, p in group], asked[0])
            continue
        cause = f"has {len(asked)} different questions" if asked else "has no question"
        fault = f"the problem that starts here {cause}. Give it exactly one."
        table.bad.add(table.error(group[0][0].number, fault))


def _merged(rows: list[Problem], question: str) -> Problem:
    answers = tuple(dict.fromkeys(answer for row in rows for answer in row.answers))
    anchors = tuple(dict.fromkeys(anchor for row in rows for anchor in row.anchors))
    gold = tuple(dict.fromkeys(fact for row in rows for fact in row.gold))
    response = next((row.response for row in rows if row.response), "")
    problem = Problem(rows[0].id, question, (), answers, anchors, gold, response)
    return with_facts(problem, tuple(dict.fromkeys(f for row in rows for f in row.facts)))


def _merged_row(rows: Sequence[InputRow]) -> InputRow:
    """One row for several. A column in which they differ becomes a field of each one's fact."""
    first = rows[0]
    of_facts = {path for name in (*EDGE, "passages") for path in first.sources.get(name, ())}
    columns = [column for column in first.given if column not in of_facts]
    differing = [
        c for c in columns if any(r.given[c] not in (first.given[c], "", None) for r in rows)
    ]
    triples, passages = [], []
    for row in rows:
        own = {column: row.given[column] for column in differing}
        triples += [own | edge for edge in row["triples"] or ()]
        passages += [own | {"text": row["passages"]}] if row["passages"] else []
    given = {column: first.given[column] for column in columns if column not in differing}
    return replace(first, given=given, values={"triples": triples, "passages": passages})


def from_fields(contexts: Contexts, domain: Domain) -> Iterator[Loaded]:
    """The problems of a table whose columns are the fields of `domain`."""
    fields, table = contexts.fields, contexts.fields.table
    fields.require("question")
    read, rows = row_reader(fields), list(fields.rows())
    columns = {r: table.columns[at] for r, at in field_columns(table, domain).items()}
    nothing = {"", *map(_placeholder_key, domain.placeholders)}
    marks = {
        relation: _separators(relation.separator, [row.given[column] for row in rows])
        for relation, column in columns.items()
    }

    def from_row(row: InputRow) -> Problem:
        objects = {}
        for relation, column in columns.items():
            heading = f"{column}:".casefold()
            objects[relation.label] = [
                entry
                for entry in _entries(row.given[column], marks[relation])
                if _placeholder_key(entry) not in nothing and entry.casefold() != heading
            ]
        problem = read(row)
        answers = tuple(
            answer for answer in problem.answers if _placeholder_key(answer) not in nothing
        )
        facts, gold = facts_from_fields(objects, domain), contexts.gold(row)
        return replace(problem, facts=facts, answers=answers, anchors=(ROOT,), gold=gold)

    return table.each(rows, from_row)


def field_columns(table: InputTable, domain: Domain) -> dict[Relation, int]:
    """The position of each of the domain's fields that `table` has."""
    found = {relation: table.find(relation.columns) for relation in domain.relations}
    return {relation: position for relation, position in found.items() if position is not None}


def absent_fields(table: InputTable, domain: Domain) -> list[str]:
    """A note on the fields of `domain` that `table` lacks, if it lacks any."""
    present = field_columns(table, domain)
    absent = [r.columns[0] for r in domain.relations if r.columns and r not in present]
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
    table: InputTable, loaded: Iterable[Loaded]
) -> tuple[list[Problem], dict[str, InputRow], list[str]]:
    """The problems with distinct ids, their rows by id, and notes. A missing id is a hash."""
    rows: dict[str, InputRow] = {}
    problems, repeats = [], []
    for row, problem in loaded:
        id_ = problem.id or digest(problem.identity())[:12]
        if id_ not in rows:
            rows[id_] = row
            problems.append(replace(problem, id=id_))
        elif problem.id:
            cause = f"duplicate id {id_!r}, also in {table.unit} {rows[id_].number}"
            remedy = f"Give each problem its own id, or add {flag('id', '')}."
            table.bad.add(table.error(row.number, f"{cause}. {remedy}"))
        else:
            repeats.append(f"{table.unit} {row.number}")
    if not problems:
        if table.bad.skipped:
            raise InputError(f"No row is left. {' '.join(table.bad.notes[:2])}")
        raise table.empty("problem")
    repeated = f"{table.source} repeats earlier rows, which count once: {some(repeats)}."
    return problems, rows, [repeated] if repeats else []


def row_reader(fields: Fields, *, question_needed: bool = True) -> Callable[[InputRow], Problem]:
    """A function from a row to its problem, as yet without facts."""
    first_option = _first_option(fields) if fields.has("options") else None

    def read(row: InputRow) -> Problem:
        asked = _question_in(row["question"])
        if question_needed and not asked:
            raise InputError("the question is empty. Fill it in, or delete the row.")
        answers = _answers_in(row["answers"]) + _answers_in(row["aliases"])
        if asked and (options := options_in(row["options"])):
            asked, answers = _multiple_choice(asked, answers, options, first_option)
        anchors, recorded = _entities_in(row["entities"]), reply_in(row["response"])
        return Problem(phrase(row["id"]), asked, (), answers, anchors, response=recorded)

    return read


def _first_option(fields: Fields) -> int | None:
    """The number of the first option, if the answers number options: 0 unless they show it is 1."""
    rows = [(str(row["answers"]), options_in(row["options"])) for row in fields.rows()]
    numbered = [(answer, options) for answer, options in rows if answer.isdecimal() and options]
    if all(answer in [*options, *options.values()] for answer, options in numbered):
        return None
    has_zero = any(int(answer) == 0 for answer, _ in numbered)
    return int(not has_zero and any(int(answer) == len(options) for answer, options in numbered))


def _multiple_choice(
    asked: str, answers: Sequence[str], options: Mapping[str, str], first: int | None
) -> tuple[str, tuple[str, ...]]:
    """The question with a lettered line for each option, and the letters of the answers."""
    lettered = dict(zip(ascii_uppercase, options.values(), strict=False))
    letters = {words.casefold(): letter for letter, words in lettered.items()}
    letters |= {label.casefold(): letter for label, letter in zip(options, lettered, strict=False)}
    if first is not None:
        letters |= {str(number): letter for number, letter in enumerate(lettered, first)}
    if not all(re.search(rf"\b{k}\W+{re.escape(own)}", asked) for k, own in lettered.items()):
        asked += "".join(f"\n{letter}. {words}" for letter, words in lettered.items())
    return asked, tuple(dict.fromkeys(letters.get(own.casefold(), own) for own in answers))


def _question_in(value: Any) -> str:
    """The text of a question. Of one in several languages, the English, or else the first."""
    entries = structure(value)
    if isinstance(entries, list) and entries and all(isinstance(e, Mapping) for e in entries):
        entries = next((e for e in entries if text(e.get("language")).startswith("en")), entries[0])
    if not isinstance(entries, Mapping):
        return text(value)
    key = key_of(entries, _WORDS)
    if key is None:
        raise InputError(
            f"the question is an object with {some(list(map(str, entries)))}. Name the one that "
            f"asks with {flag('question', 'PATH')}, as in input.{next(iter(entries), 'query')}."
        )
    return text(entries[key])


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
            yield from leaves(value if len(value) > 1 else list(value.values()))


def problem_line(problem: Problem, domain: Domain) -> str:
    """A problem as a line of the general JSON Lines format, with the name of its domain."""
    return json.dumps(_record(problem, domain)) + "\n"


def pruned_line(
    row: InputRow | None, problem: Problem, kept: Sequence[Fact], domain: Domain
) -> str:
    """The row of `problem` as it was given, with only the `kept` facts, and what it lacked."""
    if row is None:  # a stand-in question about a graph
        return problem_line(replace(problem, facts=tuple(kept)), domain)
    given = deepcopy(dict(row.given))
    for column in row.sources["fields"]:
        del given[column]
    unplaced = {_identity(problem.facts[fact.slot]): fact for fact in kept}
    listed = [] if block_in(row) else entries(row)
    for name in dict.fromkeys(entry.field for entry in listed):
        own = [entry for entry in listed if entry.field == name]
        _cut_list(given, row.sources.get(name) or [name], own, unplaced)
    if problem.trace and not row["trace"]:
        _cut_messages(given, row, problem, kept, domain)
    rest = tuple(fact for fact in unplaced.values() if not fact.form)
    ours = _record(replace(problem, facts=rest, trace=None), domain)
    if "anchors" not in given and given.keys() & {"version", "domain"}:  # those are the user's
        del ours["version"], ours["domain"]
        ours["entities"] = ours.pop("anchors")
    if row.sources.get("triples") and not ours["triples"]:  # they stay under their own name
        del ours["triples"]
    if problem.gold:
        given.pop("gold", None)  # its indices would count the facts of before
    return json.dumps(ours | given, default=str) + "\n"


def _cut_list(
    given: dict[str, Any],
    paths: Sequence[str],
    listed: Sequence[Entry],
    unplaced: dict[tuple[str, ...], Fact],
) -> None:
    """Leave in a field only the `unplaced` facts that it lists, which are then placed."""
    holder, key = _place(given, paths[0])
    originals = _in_step(holder.get(key), listed) or [entry.written for entry in listed]
    sections: dict[str, list[Any]] = {entry.fact.section: [] for entry in listed}
    staying = []
    for at, (whole, _, written) in enumerate(listed):
        if fact := unplaced.pop(_identity(whole), None):
            is_whole = _identity(fact) == _identity(whole)
            cut = originals[at] if is_whole else with_text(plain_entry(written), fact.description)
            sections[whole.section].append(cut)
            staying.append(at)
    for name in filter(_ONE_FOR_EACH.search, holder):
        if values := _in_step(holder[name], listed):
            holder[name] = [values[at] for at in staying]
    if len(paths) == 1:
        holder[key] = sections.get("", sections)
        return
    for holder, key in (_place(given, path) for path in paths):
        holder[key] = sections.pop(key, None) or sections.pop("", [])


def _in_step(value: Any, listed: Sequence[Entry]) -> Sequence[Any]:
    """The entries of a list that has one for each fact, perhaps inside a list of one query."""
    value = parsed(value)
    for own in (value, value[0]) if isinstance(value, list) and value else ():
        if isinstance(own, list) and len(own) == len(listed) > 1 and not listed[0].fact.section:
            return own
    return ()


def _record(problem: Problem, domain: Domain) -> dict[str, Any]:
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
        "passages": [_passage(fact) for fact in problem.facts if fact.is_passage],
        "gold": [_triple(fact) for fact in problem.gold],
        "response": problem.response,
        "trace": problem.trace and problem.trace.to_json(),
    }
    return record | {name: value for name, value in optional.items() if value}


def _identity(fact: Fact) -> tuple[str, ...]:
    return fact.subject, fact.relation, fact.object, fact.description.strip()


def _place(record: dict[str, Any], path: str) -> tuple[dict[str, Any], str]:
    """The object in `record` that has the field at `path`, and its key there."""
    outer, _, inner = path.partition(".")
    if path in record or not isinstance(parsed(record.get(outer)), dict):
        return record, path
    record[outer] = parsed(record[outer])
    return _place(record[outer], inner)


def _cut_messages(
    given: dict[str, Any], row: InputRow, problem: Problem, kept: Sequence[Fact], domain: Domain
) -> None:
    """Put the shorter messages, or block, in the place of those that hold the facts."""
    if not (problem.trace and any(fact.form for fact in problem.facts)):
        return
    sent = turns(render(domain.prompt, problem, kept))
    shorter: dict[str, Any] = {"system": sent[0].text, "prompt": sent[-1].text}
    own = sent[1:] if row["system"] else sent
    shorter["messages"] = [{"role": role, "content": words} for role, words in own]
    if problem.trace.context:
        alone = replace(problem.trace, system=(), user=("", "facts", ""))
        shorter["passages"] = render("", replace(problem, trace=alone), kept)
    for name, value in shorter.items():
        is_template = has_places(str(row[name])) and not has_places(str(problem.facts))
        if row[name] and not is_template:
            holder, key = _place(given, row.sources[name][0])
            holder[key] = value


def _passage(fact: Fact) -> dict[str, Any]:
    return fact.to_json() if fact.section else {"title": fact.subject, "text": fact.description}


def _triple(fact: Fact) -> Any:
    triple = [fact.subject, fact.relation, fact.object]
    return triple if fact == Fact(fact.subject, fact.relation, fact.object) else fact.to_json()


def written_domain(table: InputTable) -> tuple[InputTable, str]:
    """`table`, still unread, and the domain that it names if whichfacts wrote it."""
    version, domain, anchors = (table.find([name]) for name in ("version", "domain", "anchors"))
    if version is None or domain is None or anchors is None:
        return table, ""
    table, head = table.peek(1)
    for _, values in head:
        upgrade.PRUNED.version_of({"version": values[version]}, table.source)
    return table, str(head[0][1][domain]) if head else ""
