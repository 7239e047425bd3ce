"""Ablations: the model is asked with a subset of the facts. Each call is counted, and kept."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager

from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import in_replicate_order

Subset = frozenset[int]
"""Facts, by their place in the problem's graph."""

Answerer = Callable[[Subset, int], Awaitable[str]]
"""The answer from a subset in a replicate. It raises `CallFailed` when there is none."""

MOST_REFERENCES = 6
ATTEMPTS = 3
"""Calls spent on one answer before it is given up."""


class CallFailed(Exception):
    """A call gave nothing to judge. That is never evidence about the facts."""


class Ablations:
    """The only way in which an explanation reaches the model.

    Attributes:
        everything: The full graph. Its answers are the references.
        answers: What each subset was answered with, in the order asked.
        failures: Why each failed call failed.
    """

    def __init__(self, answerer: Answerer, size: int, budget: int) -> None:
        self.everything: Subset = frozenset(range(size))
        self.budget = budget
        self.calls_made = 0
        self.answers: defaultdict[Subset, list[str]] = defaultdict(list)
        self.failures: list[str] = []
        self._answerer = answerer
        self._last_replicate: Counter[Subset] = Counter()
        self._held = 0

    @property
    def references(self) -> list[str]:
        """The answers from the full graph."""
        return self.answers[self.everything]

    @property
    def unaided(self) -> list[str]:
        """The answers from no facts."""
        return self.answers[frozenset()]

    @property
    def calls_left(self) -> int:
        """The calls that may still be made."""
        return max(0, self.budget - self.calls_made - self._held)

    @property
    def references_wanted(self) -> int:
        """The further answers from the full graph that it takes to know how they vary."""
        most = min(MOST_REFERENCES, self.budget // 5)
        return max(0, most - len(self.references))

    @contextmanager
    def holding_back(self, count: int) -> Iterator[None]:
        """Keep `count` calls for later."""
        self._held += count
        try:
            yield
        finally:
            self._held -= count

    @contextmanager
    def within(self, facts: Subset) -> Iterator[None]:
        """Take `facts` for the full graph."""
        whole, self.everything = self.everything, facts
        try:
            yield
        finally:
            self.everything = whole

    def spend(self, count: int) -> bool:
        """Take `count` calls from the budget, if it has them."""
        if count > self.calls_left:
            return False
        self.calls_made += count
        return True

    async def ask(self, subset: Subset, count: int = 1, *, fresh: bool = False) -> list[str]:
        """Up to `count` further answers: fewer if calls keep failing or the budget ends.

        Args:
            fresh: Use replicates, and so orders of facts, that no subset has had.
        """
        found: list[str] = []
        for _ in range(ATTEMPTS):
            wanted = min(count - len(found), self.calls_left)
            if not (wanted and self.spend(wanted)):
                break
            used = self._last_replicate
            last = max(used.values(), default=0) if fresh else used[subset]
            used[subset] = last + wanted
            found += await self._together(subset, range(last + 1, last + wanted + 1))
        self.answers[subset] += found
        return found

    async def _together(self, subset: Subset, replicates: Sequence[int]) -> list[str]:
        pending = (self._answerer(subset, replicate) for replicate in replicates)
        found = []
        for result in await asyncio.gather(*pending, return_exceptions=True):
            if isinstance(result, CallFailed):
                self.failures.append(str(result))
            elif isinstance(result, BaseException):
                raise result
            else:
                found.append(result)
        return found


def shown_facts(problem: Problem, subset: Subset, replicate: int) -> list[Fact]:
    """The facts of `subset`, in the order in which a replicate shows them."""
    return in_replicate_order([problem.facts[slot] for slot in sorted(subset)], problem, replicate)
