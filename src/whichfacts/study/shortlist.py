"""Which candidates a budget search tests, in what order and on which problems."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from whichfacts.core.conditions import Budget, Condition
from whichfacts.core.facts import Problem
from whichfacts.core.search_plan import Candidate, place_in_order
from whichfacts.selectors.evidence import Row

MOST_PROBLEMS = 2000
"""A search that these cannot decide is too close to matter."""

FEWEST_HELD_OUT, MOST_HELD_OUT = 8, 64
FEWEST_TESTED = 76
"""What a flawless favourite takes at the default limit. None is held out below that."""

FAVOURITE = 0.7
"""The share of the error rate that goes to the first candidate, where held-out labels chose it."""

LIKELY = 0.975
"""A candidate is likely to suffice if it keeps this share of what the best one keeps."""


@dataclass(frozen=True)
class Split:
    """The problems to test on, in their order, and those whose labels order the candidates.

    Candidates that look best on some problems do better than they should on the same ones. So only
    an order from problems that are never tested, `held_out`, may earn a larger share of error.
    """

    tested: Sequence[Problem]
    ordering: Sequence[Problem]
    held_out: bool


def split(problems: Sequence[Problem], candidates: int) -> Split:
    """Shuffle `problems` by their ids, and hold an eighth out where that gains power."""
    order = sorted(problems, key=lambda problem: place_in_order(problem.id))[:MOST_PROBLEMS]
    labelled = 2 * sum(bool(problem.gold or problem.answers) for problem in order) >= len(order)
    n = to_hold_out(len(order), candidates)
    if labelled and n:
        return Split(order[:-n], order[-n:], held_out=True)
    return Split(order, order[-MOST_HELD_OUT:], held_out=False)


def to_hold_out(problems: int, candidates: int) -> int:
    """How many labelled problems to hold out."""
    if candidates <= 2 or problems < FEWEST_TESTED + FEWEST_HELD_OUT:
        return 0
    return min(max(problems // 8, FEWEST_HELD_OUT), MOST_HELD_OUT, problems - FEWEST_TESTED)


def shares(candidates: int, *, held_out: bool) -> list[float]:
    """Each place's share of the error rate. They add up to 1."""
    if not held_out or candidates == 1:
        return [1 / candidates] * candidates
    rest = [1 / place for place in range(2, candidates + 1)]
    return [FAVOURITE, *((1 - FAVOURITE) * part / sum(rest) for part in rest)]


def ranked(rows: Sequence[Row], *, held_out: bool) -> tuple[Candidate, ...]:
    """The likely candidates from the smallest up, and then the others by what they keep."""
    # An answer that is not in the context cannot be given, but one of several gold paths will do.
    by_answer = max(row.answer_present or 0 for row in rows) >= 0.5
    keeps = {row: (row.answer_present if by_answer else row.evidence) or 0 for row in rows}
    enough = LIKELY * max(keeps.values())
    cost = {
        _budget(row): fmean(other.tokens for other in rows if _budget(other) == _budget(row))
        for row in rows
    }

    def place(row: Row) -> tuple[float, ...]:
        lacks = max(enough - keeps[row], 0)
        return lacks, cost[_budget(row)], -keeps[row] - (row.evidence or 0)

    conditions = (Condition.of("keep", r.selector, _budget(r)) for r in sorted(rows, key=place))
    return tuple(map(Candidate, conditions, shares(len(rows), held_out=held_out)))


def _budget(row: Row) -> Budget:
    return Budget(row.size, in_tokens=row.unit == "tokens")
