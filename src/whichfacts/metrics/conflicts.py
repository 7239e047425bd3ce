"""Signs of a reversal between replies that are too varied to be called the same or different."""

import re
from collections.abc import Sequence
from functools import lru_cache

import regex

from whichfacts.core.facts import Problem
from whichfacts.metrics.judgements import pair_of
from whichfacts.metrics.meaning import compare_all

_ALIKE = 0.4
_WEIGHTS = {"same": 0.0, "unsure": 0.5, "different": 1.0}
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=\u3002)|\n")
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{S}-]|[^\W\p{Han}\p{Hiragana}]+")


def conflicts(problem: Problem, text: str, other: str) -> float:
    """How many sentences of `text` are like one of `other` and do not say the same as it.

    One of which words cannot tell counts half.
    """
    theirs, pairs = _sentences(other), []
    for sentence, own in _sentences(text).items():
        likeness = {
            s: 2 * len(own & grams) / (len(own) + len(grams)) for s, grams in theirs.items()
        }
        nearest = max(likeness, key=likeness.__getitem__, default="")
        if likeness.get(nearest, 0) >= _ALIKE:
            pairs.append(pair_of(problem, sentence, nearest))
    return sum(_WEIGHTS[found] for found in compare_all(pairs, entailment=False))


def separating_words(ours: Sequence[str], theirs: Sequence[str]) -> float:
    """How many more words tell two replies from two others than do when the four are regrouped.

    Every word and symbol counts, in any language. Wording that varies by chance gives 0 on average.
    """
    a, b, c, d = (set(_WORD.findall(text.casefold())) for text in (*ours, *theirs))

    def between(one: set[str], partner: set[str], other: set[str], its: set[str]) -> int:
        return len((one & partner) - other - its) + len((other & its) - one - partner)

    return between(a, b, c, d) - between(a, d, c, b)


@lru_cache(maxsize=4096)
def _sentences(text: str) -> dict[str, frozenset[str]]:
    """Each sentence, with its runs of three characters, which need no spaces between words."""
    parts = filter(None, map(str.strip, _SENTENCE_END.split(text)))
    return {s: frozenset(s[i : i + 3].lower() for i in range(max(len(s) - 2, 1))) for s in parts}
