"""One problem from start to end: search, verify, and spend what is left on the verdicts."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

from whichfacts.attribution.calls import Answerer, Calls, Subset
from whichfacts.attribution.likelihood import LikelihoodSignal, Scorer
from whichfacts.attribution.search import StandIns, find_stand_ins, shrink
from whichfacts.attribution.text_signal import FIRST_REFERENCES, TextSignal
from whichfacts.attribution.verdicts import Signal, findings, known_facts
from whichfacts.attribution.verification import FEWEST_ANSWERS, Verification, answers_needed, verify
from whichfacts.core.explanation import Explanation, Finding
from whichfacts.core.facts import Problem
from whichfacts.core.prompts import context_tokens

DEFAULT_BUDGET = 64
FRESH_REFERENCES = 2
SEARCHES = 3
"""The most subgraphs that are put forward after a failure, since each is a chance to be fooled."""

_TOO_NOISY = "the answers from the full graph agree on too little to judge a subgraph by"


def least_budget(size: int) -> int:
    """The calls for the noise floor, the no-graph answer, finding one fact, and verifying."""
    return FIRST_REFERENCES + FRESH_REFERENCES + 1 + size.bit_length() + FEWEST_ANSWERS


async def explain_problem(
    problem: Problem,
    answerer: Answerer,
    budget: int = DEFAULT_BUDGET,
    scorer: Scorer | None = None,
    style: str = "plain",
) -> Explanation:
    """Explain the answer to `problem` in at most `budget` calls of `answerer` and `scorer`.

    Args:
        scorer: With one, the signal is `likelihood`. Verification always uses generated answers.
        style: The verbalizer by which tokens are counted.
    """
    calls = Calls(answerer, len(problem.facts), budget)
    inquiry = _Inquiry(problem, calls, scorer)
    result = await inquiry.run()
    subset, check = result.subset, result.check
    kept = subset if check.outcome == "verified" else calls.everything
    return Explanation(
        id=problem.id,
        question=problem.question,
        signal="likelihood" if inquiry.likelihood else "text",
        verdict=check.outcome,
        reason=check.reason,
        candidate=tuple(sorted(subset)),
        exhaustive=check.outcome == "verified" and await inquiry.none_smaller(subset),
        facts=result.facts or tuple(map(Finding, problem.facts)),
        calls=calls.made,
        failed_calls=len(calls.failures),
        full_answer=inquiry.full_answer,
        pruned_answer=inquiry.typical(check.answers),
        full_tokens=context_tokens(problem.facts, style),
        kept_tokens=context_tokens([problem.facts[slot] for slot in kept], style),
    )


@dataclass(frozen=True)
class _Result:
    subset: Subset
    check: Verification
    facts: tuple[Finding, ...] = ()


class _Inquiry:
    """The state of one explanation. `signal` is `text` once `likelihood` has been proved wrong."""

    def __init__(self, problem: Problem, calls: Calls, scorer: Scorer | None) -> None:
        self.problem, self.calls, self.scorer = problem, calls, scorer
        self.text = TextSignal(problem, calls)
        self.likelihood: LikelihoodSignal | None = None
        self.signal: Signal = self.text
        self.hints: list[float] = []
        self.full_answer = ""
        self.to_verify = answers_needed(calls.budget)

    async def run(self) -> _Result:
        calls, text = self.calls, self.text
        if obstacle := await self._start():
            return _Result(calls.everything, Verification("inconclusive", obstacle))
        with calls.holding_back(self.to_verify):
            with calls.holding_back(FRESH_REFERENCES):
                await self._choose_signal()
                await self._search()
            await calls.ask(calls.everything, FRESH_REFERENCES, fresh=True)
            if text.claims.too_noisy:
                return await self._judge(calls.everything, Verification("inconclusive", _TOO_NOISY))
            # The fresh references may have changed the claims. What was asked before is free.
            subset = await self._search()

        check = await self._verify(subset)
        for _ in range(SEARCHES - 1):
            if check.outcome != "failed" or calls.left <= self.to_verify:
                break
            self.signal = text
            with calls.holding_back(self.to_verify):
                other = await self._search()
            if other == calls.everything:
                break
            subset, check = other, await self._verify(other)
        return await self._judge(subset, check)

    async def _start(self) -> str:
        """Obtain the reference answers, or say why the problem cannot be explained."""
        size = len(self.problem.facts)
        if not size:
            return "the problem has no facts"
        if self.calls.budget < least_budget(size):
            return f"the budget is too small: {size} facts take at least {least_budget(size)} calls"
        if not await self.text.start():
            return f"calls with the full graph failed: {self.calls.failures[-1]}"
        self.full_answer = self.typical(tuple(self.text.references))
        return ""

    async def _choose_signal(self) -> None:
        self.hints = self.text.hints()
        if self.scorer:
            likelihood = LikelihoodSignal(self.calls, self.scorer, self.full_answer)
            if await likelihood.start():
                self.signal = self.likelihood = likelihood
                self.hints = likelihood.hints() or self.hints

    async def _search(self) -> Subset:
        if self.signal is self.text and self.text.claims.too_noisy:
            return self.calls.everything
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
        check = await verify(self.text, subset)
        if check.outcome == "failed":
            self.text.refuted.add(subset)
        return check

    async def _judge(self, subset: Subset, check: Verification) -> _Result:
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
        known = known_facts(self.problem, self.text.references, calls.answers[frozenset()])
        verified = subset if check.outcome == "verified" else None
        judged = findings(self.problem, self.likelihood or self.text, found, verified, known)
        return _Result(subset, check, judged)

    async def _stand_ins(self, subset: Subset) -> StandIns:
        return await find_stand_ins(self.signal.suffices, self.problem.facts, subset, self.hints)

    async def none_smaller(self, subset: Subset) -> bool:
        """Whether the calls so far have ruled out every subset with fewer facts."""
        size = len(self.problem.facts)
        if sum(comb(size, fewer) for fewer in range(len(subset))) > self.calls.made:
            return False
        smaller = (c for fewer in range(len(subset)) for c in combinations(range(size), fewer))
        with self.calls.holding_back(self.calls.left):
            return all([await self.signal.suffices(frozenset(c)) is False for c in smaller])

    def typical(self, answers: tuple[str, ...]) -> str:
        """The one of `answers` that is most like the full graph's."""
        return max(answers, key=lambda answer: self.text.claims.similarity(answer), default="")
