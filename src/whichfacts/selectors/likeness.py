"""How much each relation or description has of each word of a question, from 0 to 1."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from whichfacts.core.encoders import Encoder
from whichfacts.core.text import STOP_WORDS, stem, words
from whichfacts.selectors.retrieval import spelled_out
from whichfacts.selectors.routes import Scores, Step

_ROOT_LETTERS = 4
_SAME_ROOT = 0.7  # "writer" and "written", which have different stems
_PREFIX = 0.6  # for the "people.person" of "people.person.spouse"
_UNRELATED, _SYNONYMS = 0.1, 0.6  # cosines


@lru_cache(maxsize=16_384)
def wording(step: Step) -> dict[str, float]:
    """The content words of a step, and how much each counts."""
    whole = words(f"{spelled_out(step.relation)} {step.description}")
    own = words(f"{spelled_out(step.relation.rpartition('.')[2])} {step.description}")
    content = [word for word in whole if word not in STOP_WORDS] or whole or [""]
    return {word: 1.0 if word in own else _PREFIX for word in content}


def likeness(steps: Sequence[Step], asked: Sequence[str], encoder: Encoder | None) -> Scores:
    """A row per step and a column per word. Without an encoder, only spelling counts.

    Within a step, a word counts the less the more steps have it, as "has" or "film" may.
    """
    wordings = [wording(step) for step in steps]
    numbers: dict[str, int] = {}
    rows = [numbers.setdefault(word, len(numbers)) for own in wordings for word in own]
    alike = _by_spelling(list(numbers), asked)
    if encoder:
        cosines = encoder.word_vectors(list(numbers)) @ encoder.word_vectors(asked).T
        alike = np.maximum(alike, np.clip((cosines - _UNRELATED) / (_SYNONYMS - _UNRELATED), 0, 1))
    holders = Counter([word for own in wordings for word in own if own[word] == 1])
    weights = np.array([own[word] / max(holders[word], 1) for own in wordings for word in own])
    sizes = list(map(len, wordings))
    starts = np.cumsum([0, *sizes[:-1]])
    weights /= np.maximum.reduceat(weights, starts).repeat(sizes)
    return np.maximum.reduceat(alike[rows] * weights[:, None], starts)


def _by_spelling(known: Sequence[str], asked: Sequence[str]) -> Scores:
    stems = [np.array([stem(word) for word in some]) for some in (known, asked)]
    roots = [np.array([word[:_ROOT_LETTERS] for word in some]) for some in (known, asked)]
    return np.where(stems[0][:, None] == stems[1], 1, _SAME_ROOT * (roots[0][:, None] == roots[1]))
