"""One answer explained: search, verify, and spend what is left on the verdicts."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

from whichfacts.attribution.calls import Subset
from whichfacts.attribution.likelihood import LikelihoodSignal, Scorer
from whichfacts.attribution.overlap import hints
from whichfacts.attribution.search import StandIns, find_stand_ins, shrink
from whichfacts.attribution.text_signal import TextSignal
from whichfacts.attribution.verdicts import Signal, findings, known_facts
from whichfacts.attribution.verification import Verification, answers_needed, verify
from whichfacts.core.explanation import Finding
from whichfacts.core.facts import Problem

FRESH_REFERENCES = 2
SEARCHES = 3
"""The most subgraphs that are put forward after a failure, since each is a chance to be fooled."""

TOO_NOISY = "the answers from the full graph agree on too little to judge a subgraph by"


@dataclass(frozen=True)
class Result:
    """The subset that was put forward, its verification, and what else `Explanation` keeps."""

    subset: Subset
    check: Verification
    target: tuple[str, ...] = ()
    facts: tuple[Finding, ...] = ()
    full_answer: str = ""
    pruned_answer: str = ""
    scored: bool = False
    exhaustive: bool = False


class Inquiry:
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

    async def run(self) -> Result:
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

    async def _judge(self, subset: Subset, check: Verification) -> Result:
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
        return Result(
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
