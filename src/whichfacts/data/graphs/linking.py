"""Finding the nodes that a question names."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

import regex

from whichfacts.core.text import STOP_WORDS, UNSPACED
from whichfacts.data.graphs.store import KnowledgeGraph

MAX_NAME_WORDS = 24
_MAX_NAMESAKES = 3

# A trailing + or # belongs to its word: C, C++ and C# differ, as do Li and Li+.
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:[+#]+(?![A-Za-z0-9]))?")
_WORD = regex.compile(
    rf"[{UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+(?:[+#]+(?!\w))?", regex.V1
)
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_PLURALS = (("s", ""), ("es", ""), ("ies", "y"))


def split(text: str) -> list[str]:
    """The words of `text` in their own case, without accents; an unspaced script's characters."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return list(_WORD.findall(unicodedata.normalize("NFC", plain)))


def _key(text: str) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(split(text)).casefold()


class Linker:
    """Looks up the names and aliases of a graph's nodes."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        self.graph = graph
        self._first: dict[str, int] = {}
        self._more: dict[str, list[int]] = {}  # a list for every name would triple the memory
        names = graph.names
        aliases = ((bisect_left(names, name), alias, name) for alias, name in graph.found.aliases)
        known = [(at, alias) for at, alias, name in aliases if names[at : at + 1] == [name]]
        for entries in (enumerate(names), known):
            for node, name in entries:
                if self._first.setdefault(key := _key(name), node) != node:
                    self._more.setdefault(key, []).append(node)
        self._first.pop("", None)

    def named(self, name: str) -> list[int]:
        """The nodes called `name`; of several, the one spelled just so."""
        nodes = self._nodes(_key(name))
        return [node for node in nodes if self.graph.names[node] == name] or nodes

    def link(self, question: str) -> list[int]:
        """The nodes that `question` names. Of names that overlap, the longest counts."""
        words = split(question)
        free = [True] * len(words)
        nodes: list[int] = []
        values: list[int] = []
        for start, stop, found in sorted(self._mentions(words), key=lambda m: m[0] - m[1]):
            if all(free[start:stop]):
                # A value counts if it is written as a name ("Neo"), or if nothing else is found.
                written_as_name = start > 0 and _is_proper(words[start])
                values += filter(self.graph.is_value, found)
                if entities := [n for n in found if written_as_name or not self.graph.is_value(n)]:
                    free[start:stop] = [False] * (stop - start)
                    nodes += entities
        # A capitalised run that is no whole name may be part of one: "Scrooge".
        proper = (free[i] and i > 0 and _is_proper(word) for i, word in enumerate(words))
        for is_proper, run in groupby(zip(proper, words, strict=True), key=lambda pair: pair[0]):
            if is_proper:
                nodes += self._containing([word for _, word in run])
        return list(dict.fromkeys(nodes or values))

    def _nodes(self, key: str) -> list[int]:
        return (
            list(dict.fromkeys([self._first[key], *self._more.get(key, ())]))
            if key in self._first
            else []
        )

    def _mentions(self, words: Sequence[str]) -> Iterator[tuple[int, int, list[int]]]:
        folded = [word.casefold() for word in words]
        for start in range(len(words)):
            key = ""
            for stop in range(start + 1, min(start + MAX_NAME_WORDS, len(words)) + 1):
                key += folded[stop - 1]
                nodes = self._nodes(key)
                if not nodes and key.endswith("s") and len(folded[stop - 1]) > 3:
                    singulars = (
                        key[: -len(end)] + new for end, new in _PLURALS if key.endswith(end)
                    )
                    nodes = [node for singular in singulars for node in self._nodes(singular)]
                if nodes := [n for n in nodes if self._is_meant(n, words[start:stop], start)]:
                    yield start, stop, nodes

    def _is_meant(self, node: int, words: Sequence[str], start: int) -> bool:
        """Tells the band "The Who" from the words "the who", and the name Ina from "in a"."""
        common = [word.casefold() in STOP_WORDS for word in words]
        if not common[0] and not common[-1]:
            return True
        own = split(self.graph.names[node])
        if all(common):
            return own == list(words) and own[-1][0].isupper() and (start > 0 or len(own) > 1)
        return len(own) == len(words)

    def _containing(self, words: Sequence[str]) -> list[int]:
        """The best-connected node whose name has all of `words`, unless many names do."""
        nodes = set.intersection(*(set(self._by_word.get(word.casefold(), ())) for word in words))
        if len(nodes) > _MAX_NAMESAKES:
            return []
        return sorted(nodes, key=lambda node: (-self.graph.degrees[node], node))[:1]

    @cached_property
    def _by_word(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for node, name in enumerate(self.graph.names):
            if not self.graph.is_value(node):
                for word in split(name.casefold()):
                    index.setdefault(word, []).append(node)
        return index


def _is_proper(word: str) -> bool:
    return word[0].isupper() and len(word) > 2 and word.casefold() not in STOP_WORDS
