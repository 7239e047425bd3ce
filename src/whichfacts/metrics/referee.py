"""Who decides whether a reply is right, and whether two replies say the same.

Words decide what they can, and the entailment model reads what they leave open. A judge, where
there is one, takes the place of both. Scorers, `score`, `explain` and reports all ask here.
"""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import permutations
from typing import Any, Literal, Protocol

import regex

from whichfacts.core.encoders import load_model
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.text import contains, is_short, words
from whichfacts.metrics.meaning.correctness import Attempt, grade, open_pairs
from whichfacts.metrics.meaning.sameness import ReplyPair, Sameness, as_compared, compare

BRIEF = 20
"""The most words of a reply that is an answer, as against a piece of writing."""

ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-small"
_MOST_WORDS = 120  # in a premise and its hypothesis together; it learned from single sentences
_CONFIDENCE = 0.9
_PADDING_STEP = 16
_BATCH = 16
_REMEMBERED = 100_000
_COMMON_RANK = 20_000  # the vocabulary is sorted by how often a piece occurs in English
_COMMON_SHARE = 0.7

Entailment = Literal["entailment", "contradiction", "neutral"]

Test = Callable[..., list[Sameness]]
"""`grade_all` or `compare_all`."""

logger = logging.getLogger(__name__)
_known: dict[tuple[str, str], Entailment] = {}
_lock = threading.Lock()  # one forward pass at a time: it takes every core, and the tokenizer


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
    forth = dict(zip(texts, _relations([*texts.values()]), strict=True))
    hopeful = [pair for pair, relation in forth.items() if relation != "neutral"]
    back = _relations([(texts[pair][1], texts[pair][0]) for pair in hopeful])
    found: dict[ReplyPair, Sameness] = {}
    for pair, relation in zip(hopeful, back, strict=True):
        if relation == forth[pair] == "contradiction":
            found[pair] = "different"
        elif relation == forth[pair] and _is_english(pair.one) and _is_english(pair.other):
            found[pair] = "same"
    return found


def _relations(pairs: Sequence[tuple[str, str]]) -> list[Entailment]:
    """What each premise does to its hypothesis. It is `neutral` unless the model is confident."""
    if not pairs:
        return []
    with _lock:
        if len(_known) > _REMEMBERED:
            _known.clear()
        new = [pair for pair in dict.fromkeys(pairs) if pair not in _known]
        if new:
            _known.update(_predict(new))
        return [_known[pair] for pair in pairs]


def _predict(pairs: list[tuple[str, str]]) -> dict[tuple[str, str], Entailment]:
    """A pair's own length fixes its padding, so its neighbours in a batch do not matter."""
    found: dict[tuple[str, str], Entailment] = dict.fromkeys(pairs, "neutral")
    model = _entailment_model()
    if model is None:
        return found
    buckets = defaultdict(list)
    for pair in pairs:
        buckets[(len(model.tokenizer(*pair)["input_ids"]) - 1) // _PADDING_STEP].append(pair)
    for bucket in buckets.values():
        chances = model.predict(
            bucket,
            batch_size=_BATCH,
            apply_softmax=True,
            show_progress_bar=False,
            processing_kwargs={"text": {"pad_to_multiple_of": _PADDING_STEP}},
        )
        for pair, row in zip(bucket, chances, strict=True):
            if row.max() >= _CONFIDENCE:
                found[pair] = model.config.id2label[int(row.argmax())]
    return found


def _is_english(text: str) -> bool:
    """In other languages the model overlooks a negation."""
    lower = regex.findall(r"\b[\p{Ll}\p{Lo}][\p{L}\p{M}]*", text) or text.lower().split()
    with _lock:
        model = _entailment_model()
        if model is None:
            return False
        pieces = model.tokenizer(lower or [""], add_special_tokens=False)["input_ids"]
    common = [len(ids) == 1 and ids[0] < _COMMON_RANK for ids in pieces]
    return sum(common) >= _COMMON_SHARE * len(common)


@cache
def _entailment_model() -> Any:
    try:
        return load_model(ENTAILMENT_MODEL, cross=True)
    except InputError as error:
        logger.warning("%s Without it, what words cannot tell is unsure.", error)
        return None
