"""Which nodes of a problem its question is about."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from whichfacts.core.text import STOP_WORDS, stem, words

_MOST_NAMED, _MOST_STATED = 4, 6
_LEAST_SURENESS = 0.4
_SCATTERED = 0.9  # the sureness of a name whose words are all there, but not in a row


class Mention(NamedTuple):
    """A node, the places of the question's words that name it, and how surely they do: 0 to 1."""

    node: str
    places: frozenset[int]
    sureness: float


class Echoes(dict[str, frozenset[int]]):
    """For any text, the places of the question's content words that it repeats."""

    def __init__(self, question: str) -> None:
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, word in enumerate(words(question)):
            if word not in STOP_WORDS:
                self._places[stem(word)].append(place)
        # Stemming every word of every fact would take longer than all the rest of a choice.
        self._openings = {word[:2] for word in (*words(question), *self._places)}

    def __missing__(self, text: str) -> frozenset[int]:
        alike = [stem(word) for word in words(text) if word[:2] in self._openings]
        found = self[text] = frozenset([p for own in alike for p in self._places.get(own, ())])
        return found


def mentions(
    question: str, nodes: Collection[str], stated: Sequence[str], echoes: Echoes
) -> list[Mention]:
    """The `stated` nodes or, if there is none such, those that the question names or half names."""
    asked = words(question)
    if found := list(dict.fromkeys(node for name in stated for node in _called(name, nodes))):
        return [Mention(n, _run(asked, n) or echoes[n], 1.0) for n in found[:_MOST_STATED]]
    touched = [node for node in nodes if echoes[node] or _is_quoted(node, question)]
    holders = Counter(place for node in touched for place in echoes[node])
    named = [_mention(asked, node, echoes[node], holders) for node in touched]
    named.sort(key=lambda mention: (-mention.sureness, -len(mention.places), mention.node))
    whole = [mention.places for mention in named if mention.sureness == 1]
    # A question about New York names neither York nor The New York Times.
    return [
        mention
        for mention in named
        if mention.sureness >= _LEAST_SURENESS
        and not any(mention.places < places for places in whole)
        and (mention.sureness == 1 or mention.places not in whole)
    ][:_MOST_NAMED]


def _called(name: str, nodes: Collection[str]) -> list[str]:
    return [name] if name in nodes else [n for n in nodes if words(n) == words(name) != ()]


def _is_quoted(node: str, question: str) -> bool:
    """Tells the band The Who from the words "the who", and from a question that starts so."""
    return not node.islower() and node in question[1:] and bool(_run(words(question), node))


def _run(asked: tuple[str, ...], node: str) -> frozenset[int]:
    """Where a name last stands in the question, whole; nowhere if it does not."""
    name = words(node)
    starts = (i for i in reversed(range(len(asked))) if asked[i : i + len(name)] == name)
    return frozenset(next((range(i, i + len(name)) for i in starts), ()))


def _mention(
    asked: tuple[str, ...], node: str, places: frozenset[int], holders: Counter[int]
) -> Mention:
    if run := _run(asked, node):
        return Mention(node, run, 1.0)
    # A word that many names share says little about which of them is meant.
    weights = {stem(asked[place]): holders[place] ** -0.25 for place in sorted(places)}
    content = {stem(word) for word in words(node) if word not in STOP_WORDS}
    share = sum(weights.values()) / max(len(content), len(weights))
    return Mention(node, places, _SCATTERED * share)
