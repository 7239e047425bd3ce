"""The text signal: a subset suffices when its replies give the target."""

from collections.abc import Collection, Sequence
from math import comb, sqrt
from statistics import fmean

from whichfacts.attribution.ablations import Ablations, Subset
from whichfacts.attribution.target import TargetAnswer
from whichfacts.core.explanation import Effect
from whichfacts.core.facts import Problem
from whichfacts.core.prompts import plain
from whichfacts.core.text import terms
from whichfacts.metrics.meaning import Sameness
from whichfacts.metrics.meaning.tokens import keys, read

CONFIRMATIONS = 3
"""The answers that it takes to trust an erratic model."""
LEAST_RATE = 0.875
"""How often a sufficient subset is expected to give the answer, however rarely the graph does."""

_CHANCE = {False: 0.1, True: 0.25}  # below which the answer counts as lost, by whether erratic


class TextSignal:
    """Judges subsets by generated answers alone.

    Attributes:
        refuted: Subsets that failed verification.
    """

    def __init__(self, problem: Problem, ablations: Ablations, target: TargetAnswer) -> None:
        self.problem = problem
        self.ablations = ablations
        self.target = target
        self.refuted: set[Subset] = set()
        self._outcomes: dict[str, Sameness] = {}

    async def ask(self, subset: Subset, count: int = 1, *, fresh: bool = False) -> list[str]:
        """As `Ablations.ask`. Every answer so far is then judged."""
        answers = await self.ablations.ask(subset, count, fresh=fresh)
        await self.judge_answers()
        return answers

    async def judge_answers(self) -> None:
        """Test each answer so far against the target, once."""
        for texts in list(self.ablations.answers.values()):
            for text in texts:
                if text not in self._outcomes:
                    self._outcomes[text] = await self.target.test(text)

    def outcomes(self, answers: Sequence[str]) -> list[Sameness]:
        """Whether each of `answers`, which have been judged, gives the target."""
        return [self._outcomes[text] for text in answers]

    def share(self, subset: Subset, outcome: Sameness = "same") -> float:
        """The share of the answers from `subset` with that outcome."""
        found = self.outcomes(self.ablations.answers[subset])
        return found.count(outcome) / (len(found) or 1)

    def giving(self, answers: Sequence[str]) -> list[str]:
        """Those of `answers` that give the target."""
        return [text for text in answers if self._outcomes[text] == "same"]

    def typical(self, answers: Sequence[str]) -> str:
        """The commonest of `answers` that gives the target, or else of all."""
        return max(self.giving(answers) or answers, key=answers.count, default="")

    @property
    def erratic(self) -> bool:
        """Whether adding facts, or asking again, has been seen to lose the answer."""
        asked = [subset for subset in self.ablations.answers if subset <= self.ablations.everything]
        gave = [subset for subset in asked if self.share(subset)]
        lost = [subset for subset in asked if self.share(subset, "different")]
        return bool(self.refuted) or any(few <= many for few in gave for many in lost)

    async def suffices(self, subset: Subset) -> bool | None:
        """Whether `subset` keeps the answer. None if calls failed, ran out or were unclear."""
        return subset == self.ablations.everything or await self.gives(subset)

    async def gives(self, subset: Subset) -> bool | None:
        """As `suffices`, but with nothing assumed of the full graph."""
        if subset in self.refuted:
            return False
        while (outcome := self._weigh(subset)) is None:
            if await self._asks_references_again(subset):
                continue
            unclear = self.outcomes(self.ablations.answers[subset]).count("unsure") > 1
            if unclear or not await self.ask(subset):
                break
        return outcome

    async def repeat(self, subsets: Collection[Subset]) -> None:
        """Ask once more where a verdict rests on a single answer."""
        for subset in subsets:
            if len(self.ablations.answers[subset]) == 1:
                await self.ask(subset)

    def effect(self, slot: int, without: Subset | None) -> Effect | None:
        """How much more often the answer is lost in `without` than with the full graph.

        `without` lacks the fact and its stand-ins. The interval comes from the spread between
        replicates, pooled over all subsets.
        """
        from scipy.special import stdtrit  # slow to import, and Inspect loads every plugin

        if without is None or not self.ablations.answers[without]:
            return None
        losses = {
            subset: [float(outcome != "same") for outcome in self.outcomes(texts)]
            for subset, texts in self.ablations.answers.items()
        }
        repeated = [group for group in losses.values() if len(group) > 1]
        freedom = sum(len(group) - 1 for group in repeated)
        variance = sum((x - fmean(group)) ** 2 for group in repeated for x in group) / freedom
        own, usual = losses[without], losses[self.ablations.everything]
        error = sqrt(variance * (1 / len(own) + 1 / len(usual)))
        return Effect.around(fmean(own) - fmean(usual), float(stdtrit(freedom, 0.975)) * error)

    def negligible(self, slot: int) -> bool:
        """Never: only the search can clear a fact."""
        return False

    async def _asks_references_again(self, subset: Subset) -> bool:
        """Ask the full graph again if `subset` said something new, in case that is only noise."""
        ablations, wanted = self.ablations, self.ablations.references_wanted
        if self.target.answers or not wanted:
            return False
        usual, answers = self.typical(ablations.references), ablations.answers[subset]
        others = set(answers).difference(self.giving(answers))
        if all(_only_omits(self.problem, usual, reply) for reply in others):
            return False
        return bool(await self.ask(ablations.everything, wanted))

    def _weigh(self, subset: Subset) -> bool | None:
        """Whether the answers from `subset` give the target; None if it takes another to tell."""
        found = self.outcomes(self.ablations.answers[subset])
        hits, tries = found.count("same"), len(found) - found.count("unsure")
        if not tries:
            return None
        usual = self.outcomes(self.ablations.references)
        rate = max(LEAST_RATE, (usual.count("same") + 0.5) / (len(usual) + 1))
        erratic = self.erratic
        if _binomial_cdf(hits, tries, rate) <= _CHANCE[erratic]:
            return False
        trusted = not erratic and tries == len(found)
        return True if hits and (trusted or tries >= CONFIRMATIONS) else None


def _only_omits(problem: Problem, answer: str, reply: str) -> bool:
    """Whether `reply` drops a name, number or word of the graph from `answer`, and adds none."""
    in_graph = frozenset[str]().union(*(terms(plain(fact)) for fact in problem.facts))

    def notable(text: str) -> frozenset[str]:
        return keys(
            token
            for place, token in enumerate(read(text))
            if token.kind in ("number", "negation")
            or token.key in in_graph
            or (token.kind == "name" and place > 0)
        )

    return bool(notable(answer) - keys(read(reply))) and notable(reply) <= keys(read(answer))


def _binomial_cdf(hits: int, tries: int, rate: float) -> float:
    return sum(comb(tries, k) * rate**k * (1 - rate) ** (tries - k) for k in range(hits + 1))
