"""One problem from start to end: settle the target, search, verify, and give the verdicts."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from inspect import isawaitable
from itertools import combinations
from math import comb
from typing import TypeVar

from whichfacts.attribution.blocking import find_blocking
from whichfacts.attribution.calls import (
    MOST_REFERENCES,
    Answerer,
    CallFailed,
    Calls,
    Subset,
    shown_facts,
)
from whichfacts.attribution.likelihood import LikelihoodSignal, Scorer
from whichfacts.attribution.search import (
    Signal,
    StandIns,
    find_stand_ins,
    findings,
    hints,
    known_facts,
    shrink,
)
from whichfacts.attribution.target import (
    TargetAnswer,
    given_answer,
    gold_answer,
    named_answer,
    whole_answer,
)
from whichfacts.attribution.text_signal import TextSignal
from whichfacts.attribution.verification import FEWEST_ANSWERS, Verification, answers_needed, verify
from whichfacts.core.encoders import DEFAULT_ENCODER
from whichfacts.core.errors import InputError, whole_number
from whichfacts.core.explanation import Explanation, Finding
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest
from whichfacts.core.items import check_size, parse_items
from whichfacts.core.prompts import context_tokens
from whichfacts.core.text import vocabulary
from whichfacts.metrics.meaning import declines
from whichfacts.metrics.referee import Referee

FRESH_REFERENCES = 2
SEARCHES = 3
"""The most subgraphs that are put forward after a failure, since each is a chance to be fooled."""

TOO_NOISY = "the answers from the full graph agree on too little to judge a subgraph by"


@dataclass(frozen=True)
class VerifiedSubset:
    """The subset that was put forward, its verification, and what else `Explanation` keeps."""

    subset: Subset
    check: Verification
    target: tuple[str, ...] = ()
    facts: tuple[Finding, ...] = ()
    full_answer: str = ""
    pruned_answer: str = ""
    scored: bool = False
    exhaustive: bool = False


class SubsetSearch:
    """The search for one aim. `signal` is `text` once `likelihood` has been proved wrong.

    Args:
        agreement: The share of the full graph's replies that must give an aim which was taken
            from them. They are asked for afresh, since the first ones chose it.
    """

    def __init__(
        self, problem: Problem, text: TextSignal, scorer: Scorer | None, agreement: float = 0.0
    ) -> None:
        self.problem, self.text, self.scorer, self.agreement = problem, text, scorer, agreement
        self.calls = calls = text.calls
        self.likelihood: LikelihoodSignal | None = None
        self.signal: Signal = text
        references = calls.answers[calls.everything]
        self.full_answer = text.typical(references)
        self.hints = hints(problem, text.giving(references), calls.answers[frozenset()])
        self.to_verify = answers_needed(calls.budget)

    async def run(self) -> VerifiedSubset:
        """Put subsets forward until one is verified, then judge each fact."""
        calls, text = self.calls, self.text
        fresh = FRESH_REFERENCES if self.agreement else 0
        with calls.holding_back(self.to_verify):
            if not self._too_noisy():
                with calls.holding_back(fresh):
                    await self._choose_signal()
                    await self._search()
                await text.ask(calls.everything, fresh, fresh=True)
            if self._too_noisy():
                return await self._judge(calls.everything, Verification("inconclusive", TOO_NOISY))
            # The fresh references may have shown the subject erratic. What was asked is free.
            subset = await self._search()

        check = await self._verify(subset)
        for _ in range(SEARCHES - 1):
            if subset not in text.refuted or calls.left <= self.to_verify:
                break
            self.signal = text
            with calls.holding_back(self.to_verify):
                other = await self._search()
            if other == calls.everything:
                break
            subset, check = other, await self._verify(other)
        return await self._judge(subset, check)

    def _too_noisy(self) -> bool:
        return self.text.share(self.calls.everything) < self.agreement

    async def _choose_signal(self) -> None:
        if self.scorer:
            likelihood = LikelihoodSignal(self.calls, self.scorer, self.full_answer)
            if await likelihood.start():
                self.signal = self.likelihood = likelihood
                self.hints = likelihood.hints() or self.hints

    async def _search(self) -> Subset:
        return await shrink(self.signal.suffices, self.calls.everything, self.hints)

    async def _verify(self, subset: Subset) -> Verification:
        if subset == self.calls.everything:
            # That the whole graph suffices is a finding only if no fact could be spared.
            with self.calls.holding_back(self.to_verify):
                spared = [await self.signal.suffices(subset - {slot}) for slot in sorted(subset)]
            if any(outcome is not False for outcome in spared):
                return Verification(
                    "inconclusive", "the calls ended before a fact could be dropped"
                )
        return await verify(self.text, subset)

    async def _judge(self, subset: Subset, check: Verification) -> VerifiedSubset:
        """Find each fact's verdict. A smaller subset that turns up on the way is verified too."""
        calls, found = self.calls, StandIns(complete=False)
        if check.outcome == "verified":
            found = await self._stand_ins(subset)
            smaller = min(found.alternatives, key=len, default=subset)
            if len(smaller) < len(subset) and calls.left >= self.to_verify:
                second = await self._verify(smaller)
                if second.outcome == "verified":
                    return await self._judge(smaller, second)
            await self.signal.repeat([*dict.fromkeys(found.without.values()), *found.alternatives])
            found = await self._stand_ins(subset)
        known = known_facts(
            self.problem, calls.answers[calls.everything], calls.answers[frozenset()]
        )
        verified = subset if check.outcome == "verified" else None
        judged = findings(self.problem, self.likelihood or self.text, found, verified, known)
        return VerifiedSubset(
            subset,
            check,
            self.text.aim.answers,
            judged,
            self.full_answer,
            self.text.typical(check.answers),
            scored=bool(self.likelihood),
            exhaustive=verified is not None and await self._none_smaller(subset),
        )

    async def _stand_ins(self, subset: Subset) -> StandIns:
        facts, everything = self.problem.facts, self.calls.everything
        return await find_stand_ins(self.signal.suffices, facts, everything, subset, self.hints)

    async def _none_smaller(self, subset: Subset) -> bool:
        """Whether the calls so far have ruled out every subset with fewer facts."""
        size = len(self.problem.facts)
        if sum(comb(size, fewer) for fewer in range(len(subset))) > self.calls.made:
            return False
        smaller = (c for fewer in range(len(subset)) for c in combinations(range(size), fewer))
        with self.calls.holding_back(self.calls.left):
            return all([await self.signal.suffices(frozenset(c)) is False for c in smaller])


DEFAULT_BUDGET = 64
FIRST_REFERENCES = 3
AGREEMENT = 2 / 3
"""The share of the full graph's replies that must say the same for that to be its answer."""

_DECLINED = "with the full graph the model refuses, or says that it does not know"


def least_budget(size: int) -> int:
    """The calls for the noise floor, the no-graph answer, finding one fact, and verifying."""
    return FIRST_REFERENCES + FRESH_REFERENCES + 1 + size.bit_length() + FEWEST_ANSWERS


def most_rulings(budget: int) -> int:
    """The most questions to a referee: the references among themselves, each reply for two aims."""
    return comb(MOST_REFERENCES, 2) + 2 * budget


def hindrance(problem: Problem, budget: int, target: Sequence[str] | None = None) -> str:
    """Why no call would be made for `problem`, if so."""
    size = len(problem.facts)
    if not size:
        return "the problem has no facts"
    if target is not None and not target:
        return "the problem has no such answer as the target asks for"
    if budget < least_budget(size):
        return f"the budget is too small: {size} facts take at least {least_budget(size)} calls"
    return ""


async def explain_problem(
    problem: Problem,
    answerer: Answerer,
    budget: int = DEFAULT_BUDGET,
    scorer: Scorer | None = None,
    style: str = "plain",
    *,
    target: Sequence[str] | None = None,
    referee: Referee | None = None,
) -> Explanation:
    """Explain an answer to `problem` in at most `budget` calls of `answerer` and `scorer`.

    Args:
        scorer: With one, the signal is `likelihood`. Verification always uses generated answers.
        style: The verbalizer by which tokens are counted.
        target: The answer to explain, in any of these wordings. By default, the full graph's.
        referee: Says what replies mean. By default, words and the entailment model do.
    """
    calls = Calls(answerer, len(problem.facts), budget)
    referee = referee or Referee(problem, brief_only=False)
    if reason := hindrance(problem, budget, target) or await _start(problem, calls, target):
        result = VerifiedSubset(
            calls.everything, Verification("inconclusive", reason), tuple(target or ())
        )
    elif target:
        result = await _explain_target(problem, calls, scorer, target, referee)
    else:
        result = await _explain_own(problem, calls, scorer, referee)
    return _explanation(problem, result, style, calls)


def unexplained(problem: Problem, reason: str, style: str = "plain") -> Explanation:
    """The record of a problem that was never finished, which keeps its whole graph."""
    everything = frozenset(range(len(problem.facts)))
    return _explanation(
        problem, VerifiedSubset(everything, Verification("inconclusive", reason)), style
    )


def _explanation(
    problem: Problem, result: VerifiedSubset, style: str, calls: Calls | None = None
) -> Explanation:
    references = calls.answers[calls.everything] if calls else []
    check = result.check
    kept = [problem.facts[slot] for slot in result.subset]
    return Explanation(
        id=problem.id,
        question=problem.question,
        signal="likelihood" if result.scored else "text",
        verdict=check.outcome,
        reason=check.reason,
        candidate=tuple(sorted(result.subset)),
        exhaustive=result.exhaustive,
        facts=result.facts or tuple(map(Finding, problem.facts)),
        calls=calls.made if calls else 0,
        failed_calls=len(calls.failures) if calls else 0,
        full_answer=result.full_answer or next(iter(references), ""),
        pruned_answer=result.pruned_answer,
        full_tokens=context_tokens(problem.facts, style),
        kept_tokens=context_tokens(kept if check.outcome == "verified" else problem.facts, style),
        target=result.target,
    )


async def _start(problem: Problem, calls: Calls, target: Sequence[str] | None) -> str:
    """Ask with the full graph and with none, or say why there is nothing to explain."""
    references = await calls.ask(calls.everything, FIRST_REFERENCES)
    if len(references) < FIRST_REFERENCES:
        return f"calls with the full graph failed: {calls.failures[-1]}"
    if not target and all(declines(problem.question, reply) for reply in references):
        return _DECLINED
    if len(set(map(vocabulary, references))) > 1:
        await calls.ask(calls.everything, calls.references_wanted)
    await calls.ask(frozenset())
    return ""


async def _explain_own(
    problem: Problem, calls: Calls, scorer: Scorer | None, referee: Referee
) -> VerifiedSubset:
    """Explain all that the full graph's replies say or, failing that, the answer within them."""
    question, references = problem.question, calls.answers[calls.everything]
    whole = await _judged(problem, calls, await whole_answer(problem, references, referee))
    if any(declines(question, reply) for reply in whole.giving(references)):
        return VerifiedSubset(calls.everything, Verification("inconclusive", _DECLINED))
    result = await SubsetSearch(problem, whole, scorer, AGREEMENT).run()
    if result.check.outcome == "verified" or calls.left <= answers_needed(calls.budget):
        return result
    if problem.answers:
        gold = await _judged(problem, calls, gold_answer(problem, problem.answers, referee))
        if gold.share(calls.everything) >= 0.5:
            return await SubsetSearch(problem, gold, scorer).run()
    if result.check.reason == TOO_NOISY and (named := named_answer(problem, references, referee)):
        return await SubsetSearch(
            problem, await _judged(problem, calls, named), scorer, AGREEMENT
        ).run()
    return result


async def _explain_target(
    problem: Problem, calls: Calls, scorer: Scorer | None, target: Sequence[str], referee: Referee
) -> VerifiedSubset:
    """Explain `target` in the full graph or, if that does not give it, in the most that does."""
    is_gold = tuple(target) == problem.answers
    aim = (gold_answer if is_gold else given_answer)(problem, target, referee)
    text, everything = await _judged(problem, calls, aim), calls.everything
    if text.share(everything) >= 0.5:
        return await SubsetSearch(problem, text, scorer).run()
    if text.share(everything, "different") < 0.5:
        reason = "it cannot be told whether the full graph's answers give the target"
        return VerifiedSubset(everything, Verification("inconclusive", reason), aim.answers)

    references = calls.answers[everything]
    wrong = references[text.outcomes(references).index("different")]
    found = await find_blocking(problem, text)
    rest = everything - found.withheld
    result = VerifiedSubset(
        rest, found.check, aim.answers, pruned_answer=text.typical(found.check.answers)
    )
    if found.check.outcome != "verified":
        return replace(result, full_answer=wrong)
    with calls.within(rest):
        if rest and calls.left >= least_budget(len(rest)):
            narrowed = await SubsetSearch(problem, text, None).run()
            result = narrowed if narrowed.check.outcome == "verified" else result
    facts = list(result.facts or map(Finding, problem.facts))
    for slot in found.withheld:
        facts[slot] = Finding(
            problem.facts[slot], "blocking" if slot in found.blocking else "undecided"
        )
    return replace(result, facts=tuple(facts), full_answer=wrong, exhaustive=False)


async def _judged(problem: Problem, calls: Calls, aim: TargetAnswer) -> TextSignal:
    text = TextSignal(problem, calls, aim)
    await text.ask(calls.everything, 0)
    return text


T = TypeVar("T")


async def explain(
    question: str,
    triples: Iterable[T],
    answer: Callable[[list[T]], Awaitable[str]],
    *,
    budget: int = DEFAULT_BUDGET,
    target: str | Iterable[str] | None = None,
    encoder: str | None = DEFAULT_ENCODER,
) -> Explanation:
    """Find which of `triples` the answer to `question` depends on, by withholding them.

    Args:
        question: Read only to tell what an answer could have taken from it.
        triples: Each is `(subject, relation, object)`, a mapping with those keys (and perhaps
            `description` and `role`), a `Fact`, or a passage as `prune` takes it.
            The result's indices refer to their order.
        answer: Your model or pipeline. It gets some of the triples, as they were given and in
            varying order, and may be awaited several times at once. An exception or an empty
            answer is a failed call: it is counted and tried again, and is never evidence.
        budget: The most calls of `answer`.
        target: The answer to explain in place of the full graph's: a text, such as a recorded
            reply, or several of which any will do, such as the gold answers. If the full graph
            does not give it, the result says which facts are `blocking`.
        encoder: `none` loads no entailment model, and compares answers by their words alone.

    Raises:
        InputError: A triple is malformed, `budget` is not positive, `target` is blank, or
            `answer` is not async.
    """
    budget = whole_number("budget", budget)
    if not callable(answer):
        raise InputError(f"answer must be an async function of a list of triples; got {answer!r}.")
    wordings = None if target is None else _wordings(target)
    items = list(triples)
    parsed = parse_items(items)
    given, facts = [items[index] for index in parsed], list(parsed.values())
    check_size(facts)
    problem = Problem(digest(question)[:12], question, tuple(facts))

    async def answerer(subset: Subset, replicate: int) -> str:
        shown = [given[fact.slot] for fact in shown_facts(problem, subset, replicate)]
        try:
            pending = answer(shown)
            text = await pending if isawaitable(pending) else None
        except Exception as error:
            raise CallFailed(f"{type(error).__name__}: {error}") from error
        if not isawaitable(pending):
            raise InputError("answer must be an async function. Define it with `async def`.")
        if text is None or not str(text).strip():
            raise CallFailed("the answer is empty")
        return str(text)

    referee = Referee(problem, entailment=encoder not in (None, "none"), brief_only=False)
    return await explain_problem(problem, answerer, budget, target=wordings, referee=referee)


def _wordings(target: str | Iterable[str]) -> tuple[str, ...]:
    single = isinstance(target, str) or not isinstance(target, Iterable)
    wordings = tuple(str(text).strip() for text in ([target] if single else target))
    if not (wordings and all(wordings)):
        raise InputError(f"target must be an answer, or a list of answers; got {target!r}.")
    return wordings
