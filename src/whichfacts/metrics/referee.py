"""Who decides whether a reply is right, and whether two replies say the same.

Words decide what they can, and the entailment model reads what they leave open. A judge, where
there is one, takes the place of both. Studies, searches, `score` and `explain` all ask here.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations
from typing import Any, Protocol

from whichfacts.core.facts import Problem
from whichfacts.core.text import contains, is_short, words
from whichfacts.metrics.meaning import Attempt, ReplyPair, Sameness, compare_all, grade_all

BRIEF = 20
"""The most words of a reply that is an answer, as against a piece of writing."""

Test = Callable[..., list[Sameness]]
"""`grade_all` or `compare_all`."""


class Judge(Protocol):
    """A language model that is asked about replies."""

    async def correct(self, question: str, reply: str, answers: Sequence[str]) -> Sameness: ...
    async def same(self, question: str, one: str, other: str) -> Sameness: ...


async def _in_a_thread(test: Test, case: Attempt | ReplyPair) -> Sameness:
    return (await asyncio.to_thread(test, [case]))[0]


@dataclass(frozen=True)
class Referee:
    """Decides about the replies to one problem.

    Attributes:
        entailment: Whether the entailment model may be asked. Without it, what words leave open
            is `unsure`.
        brief_only: Whether it is kept from long replies, on which it is slow.
        offload: Runs it off the event loop. An eval's batches the cases of its samples.
    """

    problem: Problem
    judge: Judge | None = None
    entailment: bool = True
    brief_only: bool = True
    offload: Callable[[Test, Any], Awaitable[Sameness]] = _in_a_thread

    async def right(self, reply: str, answers: Sequence[str] | None = None) -> Sameness:
        """`same` if `reply` gives one of `answers`, by default the gold ones that can be graded."""
        if answers is None:
            answers = gradable(self.problem, judged=bool(self.judge))
        if self.judge and answers:
            return await self.judge.correct(self.problem.question, reply, answers)
        return await self._decide(grade_all, self._attempt(reply, tuple(answers)), reply)

    async def same(self, one: str, other: str) -> Sameness:
        """Whether two replies say the same."""
        if self.judge:
            return await self.judge.same(self.problem.question, one, other)
        return await self._decide(compare_all, pair_of(self.problem, one, other), one, other)

    def right_offline(self, reply: str) -> Sameness:
        """As `right`, where there is no event loop and so no judge."""
        attempt = self._attempt(reply, gradable(self.problem, judged=False))
        return grade_all([attempt], entailment=self._may_entail(reply))[0]

    def same_offline(self, one: str, other: str) -> Sameness:
        """As `same`, where there is no event loop and so no judge."""
        pair = pair_of(self.problem, one, other)
        return compare_all([pair], entailment=self._may_entail(one, other))[0]

    async def _decide(self, test: Test, case: Attempt | ReplyPair, *replies: str) -> Sameness:
        (by_words,) = test([case], entailment=False)
        if by_words == "unsure" and self._may_entail(*replies):
            return await self.offload(test, case)
        return by_words

    def _may_entail(self, *replies: str) -> bool:
        return self.entailment and (is_brief(*replies) or not self.brief_only)

    def _attempt(self, reply: str, answers: tuple[str, ...]) -> Attempt:
        return Attempt(self.problem.question, reply, answers, rivals(self.problem, answers))


def gradable(problem: Problem, *, judged: bool) -> tuple[str, ...]:
    """The gold answers that a reply can be graded on. Long ones take a judge."""
    return tuple(answer for answer in problem.answers if judged or is_short(answer))


def is_brief(*texts: str) -> bool:
    """Whether the entailment model suits these. It learned from sentences, and is slow on more."""
    return all(len(text.split()) <= BRIEF for text in texts)


def pair_of(problem: Problem, one: str, other: str) -> ReplyPair:
    """Two replies to `problem`, with the names that its graph knows."""
    return ReplyPair(problem.question, one, other, entities(problem))


@lru_cache(maxsize=4096)
def entities(problem: Problem) -> tuple[str, ...]:
    """The subjects and objects that are short enough to be an answer."""
    ends = (end for fact in problem.facts for end in (fact.subject, fact.object))
    return tuple(filter(is_short, dict.fromkeys(ends)))


@lru_cache(maxsize=4096)
def rivals(problem: Problem, answers: tuple[str, ...]) -> tuple[str, ...]:
    """The graph's entities that could be taken for one of `answers`.

    They stand where a gold answer stands in some relation, or are written like one. A neighbour of
    the answer is not among the latter, since a reply may name it on the way there.
    """
    gold = set(map(words, answers))
    ends = [
        (name, (fact.relation, side), other)
        for fact in problem.facts
        if not fact.is_passage
        for side, (name, other) in enumerate(permutations((fact.subject, fact.object)))
        if is_short(name)
    ]
    roles = {role for name, role, _ in ends if words(name) in gold}
    neighbours = {other for name, _, other in ends if words(name) in gold}
    shapes = set(map(_shape, answers))
    alike = {
        name
        for name, role, _ in ends
        if role in roles or (_shape(name) in shapes and name not in neighbours)
    }
    return tuple(
        sorted(n for n in alike if words(n) not in gold and not contains(problem.question, n))
    )


def _shape(name: str) -> tuple[int, bool, bool]:
    return len(words(name)), name[:1].isupper(), name[:1].isdigit()
