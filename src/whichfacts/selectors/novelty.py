"""The selector for open-ended generation: what the question does not already say."""

from collections.abc import Iterator
from heapq import heappop, heappush

from whichfacts.core.text import terms
from whichfacts.selectors.candidates import Candidates


def novelty(candidates: Candidates) -> Iterator[int]:
    """Greedily, the fact that fits and adds most terms not in the question or the chosen.

    The gain is not divided by the cost: that fills a token budget with keywords and leaves no room
    for the one long clause that an answer is built on.
    """
    seen = set(terms(candidates.question))
    own = [terms(fact.content) for fact in candidates.facts]
    # A gain only ever falls, so the head of the queue is the best fact if its gain still holds.
    queue = sorted((-len(found - seen), index) for index, found in enumerate(own))
    room = candidates.budget
    while queue:
        promised, index = heappop(queue)
        if candidates.costs[index] > room:
            continue
        if (gain := len(own[index] - seen)) < -promised:
            heappush(queue, (-gain, index))
            continue
        seen |= own[index]
        room -= candidates.costs[index]
        yield index
