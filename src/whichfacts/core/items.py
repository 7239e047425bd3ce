"""Values, triples and passages as people write them: cells, lists, objects and documents."""

import ast
import copy
import json
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import lru_cache
from itertools import pairwise
from typing import Any

from whichfacts.core.errors import InputError, NotApplicable
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.text import sentence_spans, split_sentences

MAX_DEPTH = 100
"""How deeply lists and objects may be nested."""

_BULLET = re.compile(r"^(?:[-*•\u2013]|\(?\d{1,2}[.)])\s+")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NUMPY_LIST = re.compile(rf"\[\s*{_QUOTED}(?:\s+{_QUOTED})+\s*\]")

# What each part of a triple may be called, most preferred first.
_ENDS = """
    subject/object head/tail source/target src/dst src/tgt src_id/tgt_id from/to start/end s/o h/t
    subj/obj head_entity/tail_entity source_entity/target_entity source_node/target_node
    entity1/entity2 node1/node2 x_name/y_name src_entity/tgt_entity start_node/end_node
    source_name/target_name from_id/to_id from_node/to_node source_node_uuid/target_node_uuid
    source_id/target_id source/destination
"""
SUBJECT = list(dict.fromkeys(pair.partition("/")[0] for pair in _ENDS.split()))
OBJECT = list(dict.fromkeys(pair.partition("/")[2] for pair in _ENDS.split()))
RELATION = ["relation", "predicate", "relationship", "rel", "relation_type", "relationship_type"]
RELATION += ["relationship_name", "relation_name"]
RELATION += ["edge_type", "edge", "property", "p", "r", "pred", "label", "type", "interaction"]
DESCRIPTION = ("description", "relationship_description", "entity_description", "fact")
TRIPLES = ("triples", "facts", "triplets", "graph", "subgraph", "edges")

# The same for a node, and the relations of what names none.
NAME = ["name", "title", "entity_name", "display_name", "full_name", "label", "entity"]
TYPE = ["labels", "entity_type", "node_type", "type", "kind"]
RELATED = "is related to"
IS_A = "is a"

_PARTS = {
    "subject": SUBJECT,
    "relation": RELATION,
    "object": OBJECT,
    "description": DESCRIPTION,
    "role": ["role"],
    "kind": ["kind"],
}
_STORED = ["subject", "relation", "object", "role", "description", "kind", "section", "form"]
_STORED += ["reference"]
_VAGUE_RELATIONS = {"type", "label", "p", "r", "property", "interaction"}

TEXT = ["text", "content", "page_content", "paragraph_text", "passage", "passage_text", "chunk"]
TEXT += ["contents", "sentences", "body"]
MAX_PASSAGES = 2_000
MAX_CHARACTERS = 5_000_000
"""In the passages of one problem."""


def name_key(name: object) -> str:
    """A column name or key without its case, spaces and punctuation."""
    return _name_key(str(name))


@lru_cache(maxsize=4096)
def _name_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


_KEYS = {part: [name_key(name) for name in names] for part, names in _PARTS.items()}
_PART_KEYS = {key for keys in _KEYS.values() for key in keys}
_PAIRS = [tuple(map(name_key, pair.split("/"))) for pair in _ENDS.split()]

_TEXT_KEYS = [name_key(name) for name in TEXT]


@dataclass(frozen=True)
class Unreadable:
    """A cell without a usable value. It is an error only if its column is read."""

    message: str


def parse_items(items: Iterable[Any]) -> dict[int, Fact]:
    """The facts of a list of triples and passages, by their index. Blank passages are left out.

    Strings are triples only if all of them are, since a retrieved text can look like anything.
    """
    listed = dict(enumerate(items))
    facts = {}
    spelled = _spelled_triples({i: item for i, item in listed.items() if isinstance(item, str)})
    for index, item in listed.items():
        fact = spelled.get(index) or parse_item(item, index + 1)
        if fact:
            facts[index] = fact
    return facts


def parse_item(item: Any, number: int) -> Fact | None:
    """The `number`-th fact of a list, where a string is a passage. None for a blank one."""
    if item is None or isinstance(item, Fact):
        return item
    if isinstance(item, Mapping):
        is_passage = is_passage_record(item)
    elif isinstance(item, list | tuple):
        is_passage = len(item) == 2 and isinstance(item[1], list | tuple)
    else:
        is_passage = isinstance(item, str) or any(hasattr(item, name) for name in TEXT)
    return _parse_passage(item, number) if is_passage else parse_triple(item, number)


def parse_triples(value: Any) -> tuple[Fact, ...]:
    """The distinct facts of a list of triples, which may be spelled out in a cell."""
    triples = enumerate(listed_triples(value), 1)
    return tuple(dict.fromkeys(parse_triple(triple, number) for number, triple in triples))


def listed_triples(value: Any) -> Sequence[Any]:
    """The entries of a list of triples, as yet unparsed."""
    value = structure(value)
    if isinstance(value, str) and "|" in value:
        value = [line for line in value.split("\n") if line.strip()]
    if not isinstance(value, list | tuple):
        found = f"{phrase(value)[:60]!r}" if phrase(value) else "missing"
        raise InputError(f"the triples are {found}. Write them as [[subject, relation, object]].")
    return value


def parse_triple(triple: Any, number: int) -> Fact:
    """The `number`-th fact of a list, from three values, an object, or `a | b | c`."""
    triple = structure(triple)
    parts = triple.split("|") if isinstance(triple, str) else triple
    if isinstance(parts, Mapping):
        if stored := _stored(parts):
            return stored
        keyed = {name_key(key): value for key, value in parts.items()}
        named: dict[str, Any] = {
            part: phrase(next((keyed[key] for key in keys if key in keyed), None))
            for part, keys in _KEYS.items()
        }
        fact = Fact(**named, slot=number - 1)
    elif isinstance(parts, list | tuple) and len(parts) == 3:
        if any(isinstance(part, list | tuple | Mapping) for part in parts if type(part) is not str):
            raise InputError(f"triple {number} has a list or object inside. Use three texts.")
        fact = Fact(phrase(parts[0]), phrase(parts[1]), phrase(parts[2]), slot=number - 1)
    else:
        raise InputError(
            f"triple {number} is {str(triple)[:80]}. Write it as [subject, relation, object]."
        )
    if gap := missing_part(fact):
        raise InputError(f"triple {number}, {str(triple)[:80]}, has no {gap}. Fill it in.")
    return fact


def missing_part(fact: Fact) -> str:
    """What keeps `fact` from being a statement, if anything."""
    parts = {
        "subject": fact.subject,
        "object": fact.object,
        "relation or description": fact.relation or fact.description,
    }
    return next((name for name, value in parts.items() if not value), "")


def is_passage_record(record: Mapping[Any, Any]) -> bool:
    """Whether `record` has a text, and is not an edge that carries one."""
    fields = {name_key(key): value for key, value in record.items()}
    if fields.keys().isdisjoint(_TEXT_KEYS):
        return False
    return not _is_edge(fields, has_text=any(fields.get(key) for key in _TEXT_KEYS))


def _is_edge(fields: Mapping[str, Any], *, has_text: bool) -> bool:
    """Whether a record with a key for a text is an edge. Its keys are as `name_key` gives them.

    Ends and a type do not show it: a chunk has a start and an end, and a mail a sender.
    """
    parts = {key: phrase(fields[key]) for key in fields.keys() & _PART_KEYS}
    filled = {key for key, value in parts.items() if value}
    if filled.isdisjoint(_KEYS["subject"]) or filled.isdisjoint(_KEYS["object"]):
        return False
    if (filled - _VAGUE_RELATIONS).intersection(_KEYS["relation"]):
        return True
    if parts.get("start", "")[:1].isdigit():  # an offset or a time
        filled.remove("start")
    if has_text:
        filled.discard("from")
    has_ends = any(start in filled and end in filled for start, end in _PAIRS)
    return has_ends and not filled.isdisjoint(_KEYS["relation"] + _KEYS["description"])


def _spelled_triples(strings: Mapping[int, str]) -> dict[int, Fact]:
    """The triple that each string spells out, or nothing if any is other text."""
    triples = {}
    for index, string in strings.items():
        if not verbatim(string).strip():
            continue
        spelled = structure(string)
        is_lines = isinstance(spelled, str) and "\n" in string.strip()
        if is_lines or (isinstance(spelled, Mapping) and is_passage_record(spelled)):
            return {}
        try:
            triples[index] = parse_triple(spelled, index + 1)
        except InputError:
            return {}
    return triples


def _stored(record: Mapping[str, Any]) -> Fact | None:
    """A passage or a trace's fact that `Fact.to_json` wrote, whose texts must not be tidied."""
    parts = {name: record[name] for name in _STORED if name in record}
    if set(_STORED[:4]) <= parts.keys() and all(isinstance(part, str) for part in parts.values()):
        fact = Fact(**parts)
        return fact if fact.section or fact.form or fact.is_passage else None
    return None


def _parse_passage(passage: Any, number: int) -> Fact | None:
    """Its text is kept exactly as it was written."""
    fields: Mapping[str, Any]
    if isinstance(passage, Mapping):
        fields = {name_key(key): value for key, value in passage.items()}
    elif isinstance(passage, list | tuple):  # as HotpotQA has them
        fields = dict(zip(("title", "sentences"), passage, strict=True))
    elif isinstance(passage, str):
        fields = {"text": passage}
    else:
        fields = {name_key(n): getattr(passage, n, None) for n in (*TEXT, "metadata")}
    found = [fields[key] for key in _TEXT_KEYS if fields.get(key)]
    # `chunk` may hold a number, and `body` the text.
    written = next(filter(_is_text, found), None)
    if found and written is None:
        raise InputError(
            f"passage {number} is {str(passage)[:80]!r}. Write it as a text, or as an object with "
            "a title and a text."
        )
    if not isinstance(written, str):
        written = " ".join(map(phrase, written or ()))
    written = verbatim(written)
    if not written.strip():
        return None
    about = fields.get("metadata")
    title = fields.get("title") or (about.get("title") if isinstance(about, Mapping) else "")
    return Fact.passage(written, phrase(title))


def shortened(fact: Fact, places: Sequence[int]) -> Fact:
    """`fact` with only the sentences at `places`, parted as they were from their neighbours."""
    text, spans = fact.description, sentence_spans(fact.description)
    if len(places) >= len(spans):
        return fact
    parts = [text[slice(*spans[places[0]])]]
    for previous, place in pairwise(places):
        after = text[spans[previous][1] : spans[previous + 1][0]]
        before = text[spans[place - 1][1] : spans[place][0]]
        gap = max(before, after, key=lambda own: (own.count("\n"), bool(own)))
        parts += [gap, text[slice(*spans[place])]]
    return replace(fact, description="".join(parts), edit="shortened")


def as_given(item: Any, fact: Fact) -> Any:
    """The user's own `item` that `fact` was read from, or a copy of it if `fact` was shortened."""
    return with_text(item, fact.description) if fact.edit == "shortened" else item


def with_text(item: Any, shorter: str, attribute: str = "") -> Any:
    """A copy of a user's passage, or of a triple with a description, that has another text.

    Args:
        attribute: Where an object has it, if that is known.
    """
    if isinstance(item, Fact):
        return replace(item, description=shorter)
    if isinstance(item, str):
        return shorter
    if isinstance(item, list | tuple):
        return type(item)([item[0], split_sentences(shorter)])
    if isinstance(item, Mapping):
        keys = {name_key(key): key for key in item}
        names = _TEXT_KEYS if is_passage_record(item) else _KEYS["description"]
        key = next(keys[name] for name in names if name in keys and _is_text(item[keys[name]]))
        record = copy.copy(item) if isinstance(item, dict) else dict(item)
        record[key] = shorter if isinstance(item[key], str) else split_sentences(shorter)
        return record
    name = attribute or next(name for name in TEXT if _is_text(getattr(item, name, None)))
    value = shorter if isinstance(getattr(item, name), str) else split_sentences(shorter)
    if not isinstance(getattr(type(item), name, None), property):
        document = copy.copy(item)
        object.__setattr__(document, name, value)  # which a frozen class allows too
        return document
    # The text is held further in. LlamaIndex has it in a node, perhaps inside one with a score.
    document = copy.deepcopy(item)
    node = getattr(document, "node", document)
    if hasattr(node, "set_content"):
        node.set_content(value)
    elif getattr(type(item), name).fset:
        setattr(document, name, value)
    else:
        raise InputError(f"A {type(item).__name__} cannot be given a shorter {name}. Pass texts.")
    return document


def _is_text(value: object) -> bool:
    return isinstance(value, str | list | tuple) and bool(value)


def with_facts(problem: Problem, facts: tuple[Fact, ...]) -> Problem:
    """`problem` with `facts`, which may be table fields that an earlier command wrote out."""
    of_fields = any(fact.subject == ROOT or fact.kind for fact in facts)
    return replace(problem, facts=facts, anchors=(ROOT,) if of_fields else problem.anchors)


def check_size(facts: Iterable[Fact]) -> None:
    """Refuse a context beyond the limits."""
    sizes = [len(fact.description) for fact in facts if fact.is_passage]
    if len(sizes) > MAX_PASSAGES or sum(sizes) > MAX_CHARACTERS:
        raise InputError(
            f"the context has {len(sizes):,} passages of {sum(sizes):,} characters in all, and "
            f"the limits are {MAX_PASSAGES:,} and {MAX_CHARACTERS:,}. Give what your retriever "
            "returns for the question, not the whole collection."
        )


def need_triples(facts: Iterable[Fact], what: str) -> None:
    """Turn down `what`, which works on the edges of a graph, if there is a passage."""
    if any(fact.is_passage for fact in facts):
        raise NotApplicable(
            f"{what} works on triples and has no meaning for passages (a condition that starts "
            "with only:triples+ leaves them out)"
        )


def text(value: Any) -> str:
    """`value` as a person would write it; empty for a missing one."""
    if isinstance(value, str):
        if value.isascii():
            return value.strip()
        # JSON escapes can spell half a character, which nothing downstream could encode.
        whole = value.encode(errors="replace").decode().replace("\xa0", " ")
        return unicodedata.normalize("NFC", whole).strip()
    if isinstance(value, Unreadable):
        raise InputError(value.message)
    if value is None or value != value:  # NaN differs from itself
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bytes):
        return text(value.decode(errors="replace"))
    if isinstance(value, list | tuple | Mapping):
        return "; ".join(leaves(value))
    return str(value)


def phrase(value: Any) -> str:
    """`text` on one line."""
    return " ".join(text(value).split())


def verbatim(text: str) -> str:
    """`text` unchanged, but for what no request can carry: half a character, or a NUL."""
    return text.encode(errors="replace").decode().replace("\0", "")


def structure(value: Any) -> Any:
    """The list or object that a cell spells out in JSON or Python; any other value as it is."""
    if not isinstance(value, str):
        return value
    spelled = value.strip()
    if spelled[:1] + spelled[-1:] not in ("[]", "{}", "()"):
        return value
    if _NUMPY_LIST.fullmatch(spelled):  # Python would join these strings into one
        spelled = f"[{', '.join(re.findall(_QUOTED, spelled))}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = parse(spelled)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(parsed, list | tuple | dict) and not too_deep(parsed):
            return parsed
    # A cell that was pasted from a page has no-break spaces, between its entries too.
    retried = structure(spelled.replace("\xa0", " ")) if "\xa0" in spelled else value
    return value if isinstance(retried, str) else retried


def too_deep(value: Any) -> bool:
    """Whether lists and objects are nested in `value` beyond `MAX_DEPTH`."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = (
            entry.values() if isinstance(entry, dict) else entry
            for entry in level
            if isinstance(entry, list | tuple | dict)
        )
        level = [inner for container in containers for inner in container]
        if not level:
            return False
    return True


def as_list(value: Any, separator: str = "") -> list[str]:
    """The entries of a cell that holds a list, be it a real one, spelled out, or separated."""
    value = structure(value)
    if isinstance(value, list | tuple | Mapping):
        return list(leaves(value))
    whole = text(value)
    if separator == ",":  # not the commas of "1,3-dioxolane" or "(Ni, Co)"
        parts = re.split(r"(?:(?<!\d),|,(?!\d))(?![^()]*\))", whole)
    else:
        parts = whole.split(separator) if separator else [whole]
    if separator == "\n":
        parts = [_BULLET.sub("", part.strip()) for part in parts]
    return list(filter(None, map(phrase, parts)))


def leaves(value: Any, name: str = "") -> Iterator[str]:
    """The plain values inside nested lists and objects, as `key: value` where they have a key."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from leaves(inner, phrase(key))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from leaves(inner, name)
    elif leaf := phrase(value):
        yield f"{name}: {leaf}" if name else leaf
