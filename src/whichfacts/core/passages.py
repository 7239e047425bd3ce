"""Passages as people write them: texts, objects, or the documents of a retrieval library."""

from collections.abc import Iterable, Mapping
from typing import Any

from whichfacts.core.cells import name_key, phrase, structure
from whichfacts.core.errors import InputError, NotApplicable
from whichfacts.core.facts import Fact
from whichfacts.core.triples import OBJECT, SUBJECT, parse_triple

TEXT = ["text", "content", "page_content", "paragraph_text", "passage", "passage_text", "chunk"]
TEXT += ["contents", "sentences", "body"]
MAX_PASSAGES = 2_000
MAX_CHARACTERS = 5_000_000
"""In the passages of one problem."""

_ENDS = [set(map(name_key, names)) for names in (SUBJECT, OBJECT)]


def parse_item(item: Any, number: int) -> Fact:
    """The `number`-th fact of a list that may hold triples and passages."""
    if isinstance(item, Fact):
        return item
    if isinstance(item, str):
        spelled = structure(item)
        is_triple = spelled is not item or (item.count("|") == 2 and "\n" not in item.strip())
    elif isinstance(item, Mapping):
        keys = set(map(name_key, item))
        is_triple = all(keys & names for names in _ENDS) or not keys & {*map(name_key, TEXT)}
    elif isinstance(item, list | tuple):
        is_triple = len(item) != 2 or not isinstance(item[1], list | tuple)
    else:
        is_triple = not any(hasattr(item, name) for name in TEXT)
    return parse_triple(item, number) if is_triple else parse_passage(item, number)


def parse_passage(passage: Any, number: int) -> Fact:
    """The `number`-th passage of a list. Its text is kept exactly as it was written."""
    fields: Mapping[str, Any]
    if isinstance(passage, Mapping):
        fields = {name_key(key): value for key, value in passage.items()}
    elif isinstance(passage, list | tuple) and len(passage) == 2:  # as HotpotQA has them
        fields = dict(zip(("title", "sentences"), passage, strict=True))
        fields = fields if isinstance(passage[1], list | tuple) else {}
    elif isinstance(passage, str):
        fields = {"text": passage}
    else:
        fields = {name_key(n): getattr(passage, n, None) for n in (*TEXT, "metadata")}
    text = next((fields[key] for key in map(name_key, TEXT) if fields.get(key)), None)
    if isinstance(text, list | tuple):
        text = " ".join(map(phrase, text))
    if not isinstance(text, str) or not text.strip():
        raise InputError(
            f"passage {number} is {str(passage)[:80]!r}. Write it as a text, or as an object with "
            "a title and a text."
        )
    about = fields.get("metadata")
    title = fields.get("title") or (about.get("title") if isinstance(about, Mapping) else "")
    return Fact.passage(verbatim(text), phrase(title))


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
