"""Passages as people write them: texts, objects, or the documents of a retrieval library."""

from collections.abc import Iterable, Mapping
from typing import Any

from whichfacts.core.cells import name_key, phrase, structure
from whichfacts.core.errors import InputError, NotApplicable
from whichfacts.core.facts import Fact
from whichfacts.core.triples import is_edge, parse_triple

TEXT = ["text", "content", "page_content", "paragraph_text", "passage", "passage_text", "chunk"]
TEXT += ["contents", "sentences", "body"]
MAX_PASSAGES = 2_000
MAX_CHARACTERS = 5_000_000
"""In the passages of one problem."""

_TEXT_KEYS = [name_key(name) for name in TEXT]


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


def is_passage_record(record: Mapping[Any, Any]) -> bool:
    """Whether `record` has a text, and is not an edge that carries one."""
    fields = {name_key(key): value for key, value in record.items()}
    if fields.keys().isdisjoint(_TEXT_KEYS):
        return False
    return not is_edge(fields, has_text=any(fields.get(key) for key in _TEXT_KEYS))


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
    text = next((own for own in found if isinstance(own, str | list | tuple)), None)
    if found and text is None:
        raise InputError(
            f"passage {number} is {str(passage)[:80]!r}. Write it as a text, or as an object with "
            "a title and a text."
        )
    text = verbatim(text if isinstance(text, str) else " ".join(map(phrase, text or ())))
    if not text.strip():
        return None
    about = fields.get("metadata")
    title = fields.get("title") or (about.get("title") if isinstance(about, Mapping) else "")
    return Fact.passage(text, phrase(title))


def verbatim(text: str) -> str:
    """`text` unchanged, but for what no request can carry: half a character, or a NUL."""
    return text.encode(errors="replace").decode().replace("\0", "")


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
