"""Sentences that two pieces of writing nearly share. A reversal hides in one of those."""

import re
from functools import lru_cache

from whichfacts.core.facts import Problem
from whichfacts.metrics.judgements import pair_of
from whichfacts.metrics.meaning import compare_all

_ALIKE = 0.4
_WEIGHTS = {"same": 0.0, "unsure": 0.5, "different": 1.0}
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=\u3002)|\n")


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


@lru_cache(maxsize=4096)
def _sentences(text: str) -> dict[str, frozenset[str]]:
    """Each sentence, with its runs of three characters, which need no spaces between words."""
    parts = filter(None, map(str.strip, _SENTENCE_END.split(text)))
    return {s: frozenset(s[i : i + 3].lower() for i in range(max(len(s) - 2, 1))) for s in parts}
