"""The selector for open-ended generation: what the question does not already say."""

from collections.abc import Iterator

from whichfacts.core.text import terms
from whichfacts.selectors.candidates import Candidates


def novelty(candidates: Candidates) -> Iterator[int]:
    """Greedily, the fact that fits and adds most terms not in the question or the chosen.

    The gain is not divided by the cost: that fills a token budget with keywords and leaves no room
    for the one long clause that an answer is built on.
    """
    seen = set(terms(candidates.question))
    left = {index: terms(fact.content) for index, fact in enumerate(candidates.facts)}
    room = candidates.budget
    while fitting := [index for index in left if candidates.costs[index] <= room]:
        best = max(fitting, key=lambda index: len(left[index] - seen))
        seen |= left.pop(best)
        room -= candidates.costs[best]
        yield best
