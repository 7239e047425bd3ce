"""Who decides whether a reply is right, and whether two replies say the same.

Words decide what they can, and the entailment model reads what they leave open. A judge, where
there is one, takes the place of both. Long replies are compared claim by claim.
Scorers, `score`, `explain` and reports all ask here.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations
from typing import Any, Protocol

from whichfacts.core.claim import Claim, Claims
from whichfacts.core.facts import Problem
from whichfacts.core.text import contains, is_short, words
from whichfacts.metrics.alignment import compare_claims
from whichfacts.metrics.claims import BRIEF, claims_of, closest, is_long
from whichfacts.metrics.entailment import chances, knows_the_words
from whichfacts.metrics.meaning.correctness import Attempt, grade, open_pairs
from whichfacts.metrics.meaning.sameness import ReplyPair, Sameness, as_compared, compare

_MOST_WORDS = 120  # in a premise and its hypothesis together; it learned from single sentences

Test = Callable[..., list[Sameness]]
"""`grade_all` or `compare_all`."""


class Judge(Protocol):
    """A language model that is asked about replies."""

    async def correct(self, question: str, reply: str, answers: Sequence[str]) -> Sameness: ...
    async def same(self, question: str, one: str, other: str) -> Sameness: ...
    async def claims(
        self, question: str, claims: Sequence[str], reply: str
    ) -> tuple[Claims, Sameness]: ...


async def _in_a_thread(test: Test, case: Attempt | ReplyPair) -> Sameness:
    return (await asyncio.to_thread(test, [case]))[0]


@dataclass(frozen=True)
class Referee:
    """Decides about the replies to one problem.

    Attributes:
        entailment: Whether the entailment model may be asked. Without it, what words leave open
            is `unsure`.
        brief_only: Whether it is kept from long replies, on which it is slow.
        offload: Runs it off the event loop. In an eval, it batches the cases of all samples.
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
        return await self._decide(compare_all, self._pair(one, other), one, other)

    async def claims(self, reference: str, reply: str) -> tuple[Claims, Sameness]:
        """Each claim of `reference` as `reply` has it, and a judge's ruling on the whole."""
        if not self.judge:
            return await asyncio.to_thread(self.claims_offline, reference, reply), "unsure"
        claims = claims_of(self.problem.question, reference)
        if reference.split() == reply.split():
            return tuple(Claim(claim, 1.0) for claim in claims), "same"
        return await self.judge.claims(self.problem.question, claims, reply)

    async def against_gold(self, reply: str) -> tuple[Claims, Sameness]:
        """The claims of a long gold answer, if there is one, and whether `reply` is right."""
        long = long_gold(self.problem, judged=bool(self.judge))
        if long:
            return await self.claims(closest(long, reply), reply)
        return (), await self.right(reply)

    async def against(self, reference: str, reply: str, *, long: bool) -> tuple[Claims, Sameness]:
        """The claims of a `long` reference, and whether `reply` says the same, in one ruling."""
        claims, ruling = await self.claims(reference, reply) if long else ((), "unsure")
        return claims, ruling if long and self.judge else await self.same(reply, reference)

    def claims_offline(self, reference: str, reply: str) -> Claims:
        """As `claims`, where there is no event loop and so no judge."""
        question, names = self.problem.question, entities(self.problem)
        return compare_claims(question, reference, reply, names, neural=self.entailment)

    def right_offline(self, reply: str) -> Sameness:
        """As `right`, where there is no event loop and so no judge."""
        attempt = self._attempt(reply, gradable(self.problem, judged=False))
        return grade_all([attempt], entailment=self._may_entail(reply))[0]

    def same_offline(self, one: str, other: str) -> Sameness:
        """As `same`, where there is no event loop and so no judge."""
        return compare_all([self._pair(one, other)], entailment=self._may_entail(one, other))[0]

    async def _decide(self, test: Test, case: Attempt | ReplyPair, *replies: str) -> Sameness:
        (by_words,) = test([case], entailment=False)
        if by_words == "unsure" and self._may_entail(*replies):
            return await self.offload(test, case)
        return by_words

    def _may_entail(self, *replies: str) -> bool:
        brief = all(len(reply.split()) <= BRIEF for reply in replies)
        return self.entailment and (brief or not self.brief_only)

    def _attempt(self, reply: str, answers: tuple[str, ...]) -> Attempt:
        return Attempt(self.problem.question, reply, answers, rivals(self.problem, answers))

    def _pair(self, one: str, other: str) -> ReplyPair:
        return ReplyPair(self.problem.question, one, other, entities(self.problem))


def grade_all(attempts: Sequence[Attempt], *, entailment: bool = True) -> list[Sameness]:
    """For each attempt, `same` if the reply is right and `different` if it is wrong."""
    by_attempt = list(map(open_pairs, attempts))
    outcomes = iter(
        compare_all([pair for own in by_attempt for pair in own], entailment=entailment)
    )
    return [
        grade(attempt, {pair: next(outcomes) for pair in own})
        for attempt, own in zip(attempts, by_attempt, strict=True)
    ]


def compare_all(pairs: Sequence[ReplyPair], *, entailment: bool = True) -> list[Sameness]:
    """Whether the replies of each pair say the same. Their order does not matter."""
    pairs = list(map(as_compared, pairs))
    found = {pair: compare(pair) for pair in pairs}
    if entailment:
        found |= _by_entailment([pair for pair, outcome in found.items() if outcome is None])
    return [found[pair] or "unsure" for pair in pairs]


def gradable(problem: Problem, *, judged: bool) -> tuple[str, ...]:
    """The gold answers that a reply can be graded on. Long ones take a judge."""
    return tuple(answer for answer in problem.answers if judged or is_short(answer))


def has_gold(problem: Problem, *, reads_claims: bool) -> bool:
    """Whether replies are scored against its answers. Long ones take a judge or an encoder."""
    return any(reads_claims or is_short(answer) for answer in problem.answers)


def long_gold(problem: Problem, *, judged: bool) -> tuple[str, ...]:
    """The gold answers, if a reply is held against their claims: where none is short.

    A judge grades a reply on one that is a single sentence, as on a short one.
    """
    graded = [a for a in problem.answers if is_short(a) or (judged and not is_long(a))]
    return () if graded else problem.answers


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


def _by_entailment(pairs: list[ReplyPair]) -> dict[ReplyPair, Sameness]:
    """`same` when each reply entails the other, `different` when each contradicts the other."""
    texts = {
        pair: (f"{pair.question} {pair.one}", f"{pair.question} {pair.other}")
        for pair in pairs
        if len(f"{pair.question} {pair.one} {pair.other}".split()) <= _MOST_WORDS
    }
    forth = dict(zip(texts, chances([*texts.values()]), strict=True))
    hopeful = [pair for pair, own in forth.items() if own.entails or own.contradicts]
    back = chances([(texts[pair][1], texts[pair][0]) for pair in hopeful])
    found: dict[ReplyPair, Sameness] = {}
    for pair, reverse in zip(hopeful, back, strict=True):
        english = knows_the_words(pair.one) and knows_the_words(pair.other)
        if forth[pair].contradicts and reverse.contradicts:
            found[pair] = "different"
        elif forth[pair].entails and reverse.entails and english:
            found[pair] = "same"
    return found
