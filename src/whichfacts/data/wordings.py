"""Questions, answers and entities that come as objects, as in QALD, WebQSP, Mintaka and SQuAD."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from whichfacts.core.cells import items, leaves, phrase, structure, text
from whichfacts.core.text import is_short
from whichfacts.data.graphs.synonyms import key_of

# Where an object keeps its words, most telling first.
_WORDS = ["en", "english", "string", "label", "entity_name", "friendly_name", "text", "value"]
_WORDS += ["answer", "answers", "answer_text", "results", "bindings", "boolean", "mention", "name"]
_WORDS += ["answer_argument", "question", "@value"]
_ALSO = ["aliases", "alias", "answer_aliases"]
_ENTITIES = [
    "topic_entity_name",
    "label",
    "name",
    "entity_name",
    "friendly_name",
    "mention",
    "text",
]


def question_in(value: Any) -> str:
    """The text of a question. Of one in several languages, the English, or else the first."""
    entries = structure(value)
    if isinstance(entries, list) and entries and all(isinstance(e, Mapping) for e in entries):
        entries = next((e for e in entries if text(e.get("language")).startswith("en")), entries[0])
    if isinstance(entries, Mapping) and (key := key_of(entries, _WORDS)):
        return text(entries[key])
    return text(value)


def answers_in(value: Any) -> tuple[str, ...]:
    """A bar separates short answers; in a sentence it is notation, as in "a Li|Cu cell"."""
    if _has_objects(value := structure(value)):
        return tuple(dict.fromkeys(_named(value)))
    parts = items(value, "|")
    return tuple(parts if all(map(is_short, parts)) else items(value))


def entities_in(value: Any) -> tuple[str, ...]:
    """The names in a list, in objects, or in a map from id to name."""
    if not _has_objects(value := structure(value)):
        return tuple(items(value, "|"))
    names: list[Any] = []
    for entry in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(entry, Mapping):
            names.append(entry)
        elif key := key_of(entry, _ENTITIES):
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
        held = (list(_named(value[key])) for name in _WORDS if (key := key_of(value, [name])))
        if words := next(filter(None, held), None):
            yield from words
            yield from _named(value.get(key_of(value, _ALSO) or ""))
        elif all(isinstance(term, Mapping) and "type" in term for term in value.values()):
            yield from _named(list(value.values()))  # a binding of SPARQL, by its variables
        elif key_of(dict.fromkeys(value, True), _WORDS) is None:
            yield from leaves(value)
