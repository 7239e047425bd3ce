"""The text signal: a subset suffices when its replies give the answer that is being explained."""

from collections.abc import Collection, Sequence
from math import comb, sqrt
from statistics import fmean

from whichfacts.attribution.calls import Calls, Subset
from whichfacts.attribution.search import only_omits
from whichfacts.attribution.target import TargetAnswer
from whichfacts.core.explanation import Effect
from whichfacts.core.facts import Problem
from whichfacts.metrics.meaning import Sameness

CONFIRMATIONS = 3
"""The answers that it takes to trust an erratic subject."""
LEAST_RATE = 0.875
"""How often a sufficient subset is expected to give the answer, however rarely the graph does."""

_CHANCE = {False: 0.1, True: 0.25}  # below which the answer counts as lost, by whether erratic


class TextSignal:
    """Judges subsets by generated answers alone.

    Attributes:
        refuted: Subsets that failed verification.
    """

    def __init__(self, problem: Problem, calls: Calls, aim: TargetAnswer) -> None:
        self.problem = problem
        self.calls = calls
        self.aim = aim
        self.refuted: set[Subset] = set()
        self._outcomes: dict[str, Sameness] = {}

    async def ask(self, subset: Subset, count: int = 1, *, fresh: bool = False) -> list[str]:
        """As `Calls.ask`. Every answer so far is then judged."""
        answers = await self.calls.ask(subset, count, fresh=fresh)
        for texts in list(self.calls.answers.values()):
            for text in texts:
                if text not in self._outcomes:
                    self._outcomes[text] = await self.aim.test(text)
        return answers

    def outcomes(self, answers: Sequence[str]) -> list[Sameness]:
        """Whether each of `answers`, which `ask` has seen, gives the aim."""
        return [self._outcomes[text] for text in answers]

    def share(self, subset: Subset, outcome: Sameness = "same") -> float:
        """The share of the answers from `subset` with that outcome."""
        found = self.outcomes(self.calls.answers[subset])
        return found.count(outcome) / (len(found) or 1)

    def giving(self, answers: Sequence[str]) -> list[str]:
        """Those of `answers` that give the aim."""
        return [text for text in answers if self._outcomes[text] == "same"]

    def typical(self, answers: Sequence[str]) -> str:
        """The commonest of `answers` that gives the aim, or else of all."""
        return max(self.giving(answers) or answers, key=answers.count, default="")

    @property
    def erratic(self) -> bool:
        """Whether adding facts, or asking again, has been seen to lose the answer."""
        asked = [subset for subset in self.calls.answers if subset <= self.calls.everything]
        gave = [subset for subset in asked if self.share(subset)]
        lost = [subset for subset in asked if self.share(subset, "different")]
        return bool(self.refuted) or any(few <= many for few in gave for many in lost)

    async def suffices(self, subset: Subset) -> bool | None:
        """Whether `subset` keeps the answer. None if calls failed, ran out or were unclear."""
        return subset == self.calls.everything or await self.gives(subset)

    async def gives(self, subset: Subset) -> bool | None:
        """As `suffices`, but with nothing assumed of the full graph."""
        if subset in self.refuted:
            return False
        while (outcome := self._weigh(subset)) is None:
            if await self._doubts_references(subset):
                continue
            unclear = self.outcomes(self.calls.answers[subset]).count("unsure") > 1
            if unclear or not await self.ask(subset):
                break
        return outcome

    async def repeat(self, subsets: Collection[Subset]) -> None:
        """Ask once more where a verdict rests on a single answer."""
        for subset in subsets:
            if len(self.calls.answers[subset]) == 1:
                await self.ask(subset)

    def effect(self, slot: int, without: Subset | None) -> Effect | None:
        """How much more often the answer is lost in `without` than with the full graph.

        `without` lacks the fact and its stand-ins. The interval comes from the spread between
        replicates, pooled over all subsets.
        """
        from scipy.special import stdtrit  # slow to import, and Inspect loads every plugin

        if without is None or not self.calls.answers[without]:
            return None
        losses = {
            subset: [float(outcome != "same") for outcome in self.outcomes(texts)]
            for subset, texts in self.calls.answers.items()
        }
        repeated = [group for group in losses.values() if len(group) > 1]
        freedom = sum(len(group) - 1 for group in repeated)
        variance = sum((x - fmean(group)) ** 2 for group in repeated for x in group) / freedom
        own, usual = losses[without], losses[self.calls.everything]
        error = sqrt(variance * (1 / len(own) + 1 / len(usual)))
        return Effect.around(fmean(own) - fmean(usual), float(stdtrit(freedom, 0.975)) * error)

    def negligible(self, slot: int) -> bool:
        """Never: only the search can clear a fact."""
        return False

    async def _doubts_references(self, subset: Subset) -> bool:
        """Ask the full graph again if `subset` said something new, in case that is only noise."""
        calls = self.calls
        if self.aim.answers or not (wanted := calls.references_wanted):
            return False
        usual = self.typical(calls.answers[calls.everything])
        others = set(calls.answers[subset]).difference(self.giving(calls.answers[subset]))
        if all(only_omits(self.problem, usual, reply) for reply in others):
            return False
        return bool(await self.ask(calls.everything, wanted))

    def _weigh(self, subset: Subset) -> bool | None:
        """Whether the answers from `subset` give the aim, or None if it takes another to tell."""
        found = self.outcomes(self.calls.answers[subset])
        hits, tries = found.count("same"), len(found) - found.count("unsure")
        if not tries:
            return None
        usual = self.outcomes(self.calls.answers[self.calls.everything])
        rate = max(LEAST_RATE, (usual.count("same") + 0.5) / (len(usual) + 1))
        erratic = self.erratic
        if _at_most(hits, tries, rate) <= _CHANCE[erratic]:
            return False
        trusted = not erratic and tries == len(found)
        return True if hits and (trusted or tries >= CONFIRMATIONS) else None


def _at_most(hits: int, tries: int, rate: float) -> float:
    return sum(comb(tries, k) * rate**k * (1 - rate) ** (tries - k) for k in range(hits + 1))
