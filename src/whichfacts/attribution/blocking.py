"""The facts that keep a model from an answer which the full graph does not give."""

from collections.abc import Iterator
from dataclasses import dataclass

from whichfacts.attribution.calls import Subset
from whichfacts.attribution.search import hints, shrink
from whichfacts.attribution.text_signal import TextSignal
from whichfacts.attribution.verification import Verification, answers_needed, verify
from whichfacts.core.facts import Problem

ATTEMPTS = 2

_NOT_FOUND = "neither the full graph nor any subgraph that was tried gives the target"


@dataclass(frozen=True)
class Blocking:
    """What had to be withheld for the rest of the graph to give the answer.

    Attributes:
        check: Whether the rest does give it.
        blocking: Those of `withheld` that were seen to lose the answer when put back.
    """

    check: Verification
    withheld: Subset = frozenset()
    blocking: Subset = frozenset()


async def find_blocking(problem: Problem, text: TextSignal) -> Blocking:
    """Find any subset that gives the answer, then put back as many facts as it can bear."""
    calls = text.calls
    everything = calls.everything
    suspects = hints(problem, calls.answers[everything])

    async def enough(withheld: Subset) -> bool | None:
        return bool(withheld) and await text.gives(everything - withheld)

    found = Blocking(Verification("inconclusive", _NOT_FOUND))
    for _ in range(ATTEMPTS):
        with calls.holding_back(answers_needed(calls.budget)):
            for start in _starts(problem, text, suspects):
                if start != everything and await text.gives(start):
                    break
            else:
                return found
            withheld = await shrink(enough, everything - start, suspects)
        check = await verify(text, everything - withheld)
        if check.outcome == "verified":
            blocking = [slot for slot in withheld if await enough(withheld - {slot}) is False]
            return Blocking(check, withheld, frozenset(blocking))
        found = Blocking(check, withheld)
    return found


def _starts(problem: Problem, text: TextSignal, suspects: list[float]) -> Iterator[Subset]:
    """Subsets that may give the answer, the likeliest first."""
    everything = text.calls.everything
    support = [
        max(own) for own in zip(*(hints(problem, [a]) for a in text.aim.answers), strict=True)
    ]
    helpful = frozenset(slot for slot in everything if support[slot] >= 0.5)
    yield helpful
    yield everything - {slot for slot in everything if suspects[slot] > max(support[slot], 0.5)}
    yield frozenset()
    # A block is a fact or a few, so some half, quarter or single fact is likely to hold them all.
    row = sorted(everything, key=lambda slot: (support[slot] - suspects[slot], slot))
    size = len(row)
    while size > 1:
        size = (size + 1) // 2
        for start in range(0, len(row), size):
            yield everything.difference(row[start : start + size])
    for slot in reversed(row):
        yield frozenset([slot])
