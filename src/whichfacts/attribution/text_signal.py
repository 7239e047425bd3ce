"""The text signal: a subset suffices when its answers make the full graph's claims."""

from collections.abc import Collection, Sequence
from math import comb, sqrt
from statistics import fmean

from whichfacts.attribution.calls import Calls, Subset
from whichfacts.attribution.claims import Claims, Reader, coverage
from whichfacts.core import graph
from whichfacts.core.explanation import Effect
from whichfacts.core.facts import Problem
from whichfacts.core.text import terms

FIRST_REFERENCES = 3
MOST_REFERENCES = 6
CONFIRMATIONS = 3
"""The answers that it takes to trust an erratic subject, or a difference that may be wording."""

_CHANCE = {False: 0.1, True: 0.25}  # below which a claim counts as lost, by whether erratic
_PATH_ENDS = 6


class TextSignal:
    """Judges subsets by generated answers alone.

    Attributes:
        refuted: Subsets that failed verification.
    """

    def __init__(self, problem: Problem, calls: Calls) -> None:
        self.problem = problem
        self.calls = calls
        self.refuted: set[Subset] = set()
        self._read = Reader(problem)
        self._most_references = min(MOST_REFERENCES, calls.budget // 5)
        self._claims: tuple[int, Claims] | None = None

    @property
    def references(self) -> list[str]:
        """The answers from the full graph."""
        return self.calls.answers[self.calls.everything]

    @property
    def claims(self) -> Claims:
        """The claims, as the calls so far show them."""
        if not self._claims or self._claims[0] != self.calls.made:
            found = Claims(self._read, self.calls.answers, self.calls.everything)
            self._claims = self.calls.made, found
        return self._claims[1]

    @property
    def erratic(self) -> bool:
        """Whether the subject has shown that one good answer proves little."""
        return self.claims.erratic or bool(self.refuted)

    async def start(self) -> bool:
        """Ask with the full graph and with none. False if the full graph is not answered."""
        await self.calls.ask(self.calls.everything, FIRST_REFERENCES)
        if len(self.references) < FIRST_REFERENCES:
            return False
        if self.claims.varies:
            await self._more_references()
        await self.calls.ask(frozenset())
        return True

    async def suffices(self, subset: Subset) -> bool | None:
        """Whether `subset` keeps the answer. None if calls failed or ran out before that showed."""
        if subset == self.calls.everything:
            return True
        if subset in self.refuted:
            return False
        while (outcome := await self._weigh(self.calls.answers[subset])) is None:
            if not await self.calls.ask(subset):
                break
        return outcome

    async def repeat(self, subsets: Collection[Subset]) -> None:
        """Ask once more where a verdict rests on a single answer."""
        for subset in subsets:
            if len(self.calls.answers[subset]) == 1:
                await self.calls.ask(subset)

    def hints(self) -> list[float]:
        """How promising each fact is: the answer names it, or it leads to one that is named."""
        facts, claims = self.problem.facts, self.claims
        owed = claims.rates.keys() - claims.tally(self.calls.answers[frozenset()]).keys()
        named = [
            coverage(fact.content, claims.rates) ** 2 if owed & terms(fact.content) else 0.0
            for fact in facts
        ]
        best = sorted((f for f in facts if named[f.slot] > 0.5), key=lambda f: -named[f.slot])
        ends = [*graph.anchors(self.problem)[:_PATH_ENDS], *(f.node for f in best[:_PATH_ENDS])]
        linking = {fact.slot for fact in graph.on_paths(facts, ends)}
        return [max(share, 0.5 * (slot in linking)) for slot, share in enumerate(named)]

    def effect(self, slot: int, without: Subset | None) -> Effect | None:
        """The share of claims lost in `without`, a subset that lacks the fact and its stand-ins.

        Only claims that some answer lacked are counted. The interval comes from the spread between
        replicates, pooled over all subsets.
        """
        from scipy.special import stdtrit  # slow to import, and Inspect loads every plugin

        if without is None or not self.calls.answers[without]:
            return None
        claims, groups = self.claims, self.calls.answers
        hits = claims.tally(text for texts in groups.values() for text in texts)
        added = claims.added_by(groups[without])
        movable = {c for c in claims.rates if hits[c] < sum(map(len, groups.values()))}

        def losses(texts: Sequence[str]) -> list[float]:
            changed = (
                len(movable - claims.made_by(text)) or len(added & self._read(text).marks)
                for text in texts
            )
            return [min(1, count / (len(movable) or 1)) for count in changed]

        repeated = [losses(texts) for texts in groups.values() if len(texts) > 1]
        freedom = sum(len(group) - 1 for group in repeated)
        variance = sum((x - fmean(group)) ** 2 for group in repeated for x in group) / freedom
        own, usual = losses(groups[without]), losses(self.references)
        error = sqrt(variance * (1 / len(own) + 1 / len(usual)))
        return Effect.around(fmean(own) - fmean(usual), float(stdtrit(freedom, 0.975)) * error)

    def negligible(self, slot: int) -> bool:
        """Never: only the search can clear a fact."""
        return False

    async def _weigh(self, answers: Sequence[str]) -> bool | None:
        """Whether `answers` make the claims, or None if it takes another answer to tell."""
        if not answers:
            return None
        claims, tries = self.claims, len(answers)
        hits, chance = claims.tally(answers), _CHANCE[self.erratic]
        lost = {c for c, rate in claims.rates.items() if _at_most(hits[c], tries, rate) <= chance}
        if lost - claims.soft:
            return False
        if lost or claims.added_by(answers):
            # It may be wording: then more references, or more answers, will not bear it out.
            if await self._more_references():
                return await self._weigh(answers)
            return None if claims.varies and tries < CONFIRMATIONS else False
        confirmed = tries >= CONFIRMATIONS or not self.erratic
        return True if confirmed and len(hits) == len(claims.rates) else None

    async def _more_references(self) -> bool:
        wanted = self._most_references - len(self.references)
        return wanted > 0 and bool(await self.calls.ask(self.calls.everything, wanted))


def _at_most(hits: int, tries: int, rate: float) -> float:
    return sum(comb(tries, k) * rate**k * (1 - rate) ** (tries - k) for k in range(hits + 1))
