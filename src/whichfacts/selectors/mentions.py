"""Which nodes of a problem its question is about."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from whichfacts.core.text import STOP_WORDS, stem, stems, terms, words

_MOST_ENTITIES = 4
_LEAST_SHARE = 0.4


class Mention(NamedTuple):
    """A node, the places of the question's words that name it, and how surely they do: 0 to 1."""

    node: str
    places: frozenset[int]
    sureness: float


def mentions(question: str, nodes: Iterable[str], stated: Sequence[str] = ()) -> list[Mention]:
    """The `stated` nodes or, if there is none such, those that the question names or half names."""
    asked, names = stems(question), list(nodes)
    found = [node for name in stated for node in _called(name, names)]
    if found:
        once = list(dict.fromkeys(found))[: 2 * _MOST_ENTITIES]
        return [Mention(node, _places(asked, node), 1.0) for node in once]
    vocabulary = frozenset(asked)
    touched = [node for node in names if not vocabulary.isdisjoint(terms(node))]
    holders = Counter(term for node in touched for term in terms(node))
    named = [_mention(question, node, holders) for node in touched]
    named.sort(key=lambda m: (-m.sureness, -len(m.places), m.node))
    kept: list[Mention] = []
    for mention in named:
        # "York" is not named by a question about New York, nor "New Yorker".
        sure = (other for other in named if other.sureness == 1 and other is not mention)
        if len(kept) == _MOST_ENTITIES or mention.sureness < _LEAST_SHARE:
            break
        if not any(
            mention.places < other.places
            or (mention.places == other.places and mention.sureness < 1)
            for other in sure
        ):
            kept.append(mention)
    return kept


def _called(name: str, nodes: list[str]) -> list[str]:
    return [name] if name in nodes else [n for n in nodes if words(n) == words(name) != ()]


def _run(asked: Sequence[str], name: tuple[str, ...]) -> range:
    """Where `name` stands in the question, whole; an empty range if it does not."""
    starts = (i for i in range(len(asked)) if asked[i : i + len(name)] == name)
    return next((range(i, i + len(name)) for i in starts), range(0))


def _places(asked: Sequence[str], node: str) -> frozenset[int]:
    return frozenset(
        _run(asked, stems(node)) or (i for i, word in enumerate(asked) if word in terms(node))
    )


def _mention(question: str, node: str, holders: Counter[str]) -> Mention:
    """A word that many names share says little about which of them is meant."""
    asked = stems(question)
    if all(word in STOP_WORDS for word in words(node)):  # the band The Who, if it is so written
        return Mention(node, _places(asked, node), float(node in question and not node.islower()))
    if run := _run(words(question), words(node)):
        return Mention(node, frozenset(run), 1.0)
    own = {stem(word) for word in words(node) if word not in STOP_WORDS}
    share = sum(holders[term] ** -0.25 for term in own if term in asked) / len(own)
    return Mention(node, _places(asked, node), 0.9 * share)
