"""A long answer as the target: which of its claims to explain, and the facts behind each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from whichfacts.attribution.ablations import Subset
from whichfacts.attribution.target import new_entities
from whichfacts.attribution.text_signal import TextSignal
from whichfacts.core.claim import Claims
from whichfacts.core.explanation import ClaimFinding
from whichfacts.core.text import contains, terms, vocabulary
from whichfacts.metrics.meaning import Sameness
from whichfacts.metrics.referee import Referee


@dataclass
class LongAnswer:
    """A text of several claims. A reply gives it if it keeps the `wanted` and contradicts none.

    Attributes:
        wanted: The claims, by their place, that every reply to the full graph keeps.
        wavering: Those that such a reply contradicts, so that a subgraph's reply may too.
    """

    text: str
    referee: Referee
    wanted: set[int] = field(default_factory=set)
    wavering: set[int] = field(default_factory=set)
    _compared: dict[str, Claims] = field(default_factory=dict)

    @classmethod
    async def of(cls, text: str, references: Sequence[str], referee: Referee) -> Self:
        """`text` as the full graph's replies have it.

        A text from elsewhere is also wanted where most of them contradict it, and is wanted whole
        if they keep none of it. The full graph then misses it.
        """
        answer = cls(text, referee)
        compared = [await answer._compare(reply) for reply in references]
        is_own, places = text in references, range(len(compared[0]))
        for place in places:
            against = sum(bool(claims[place].contradicted) for claims in compared)
            denied = not is_own and 2 * against > len(references)
            if denied or all(answer._keeps(reply, place) for reply in references):
                answer.wanted.add(place)
            elif against:
                answer.wavering.add(place)
        answer.wanted = answer.wanted or set(places)
        return answer

    async def test(self, reply: str) -> Sameness:
        """Whether `reply` gives this answer."""
        claims = await self._compare(reply)
        against = [c.contradicted for place, c in enumerate(claims) if place not in self.wavering]
        kept = [self._keeps(reply, place) for place in self.wanted]
        if True in against or False in kept:
            return "different"
        return "unsure" if None in (*against, *kept) else "same"

    async def findings(self, text: TextSignal, facts: Sequence[int]) -> tuple[ClaimFinding, ...]:
        """For each claim, those of `facts` without which the others lose it.

        Args:
            facts: Enough to give the answer, the likeliest first. Each is withheld in turn, as far
                as the calls go, unless the search has already shown what is lost without it.
        """
        lost = {}
        for slot in facts:
            others = frozenset(facts) - {slot}
            if not self._lost_without(text, slot, others):
                await text.ask(others, max(_needed(text) - len(text.ablations.answers[others]), 0))
            lost[slot] = self._lost_without(text, slot, others)
        return tuple(
            ClaimFinding(
                claim.text,
                explained=place in self.wanted,
                facts=tuple(slot for slot in sorted(facts) if place in lost[slot]),
                known=any(self._keeps(reply, place) for reply in text.ablations.unaided),
            )
            for place, claim in enumerate(await self._compare(self.text))
        )

    def _lost_without(self, text: TextSignal, slot: int, others: Subset) -> set[int]:
        """The claims that no reply keeps, from some subset that has `others` and lacks `slot`."""
        lost, needed = set[int](), _needed(text)
        for subset, replies in text.ablations.answers.items():
            comparable = others <= subset and slot not in subset
            if comparable and len(replies) >= needed:
                lost |= {p for p in self.wanted if all(self._keeps(r, p) is False for r in replies)}
        return lost

    async def _compare(self, reply: str) -> Claims:
        if reply not in self._compared:
            self._compared[reply], _ = await self.referee.claims(self.text, reply)
        return self._compared[reply]

    def _keeps(self, reply: str, place: int) -> bool | None:
        """A claim that has lost one of the graph's entities is not kept, however much is left."""
        claim = self._compared[reply][place]
        if claim.kept is None:
            return None
        named = (name for name in new_entities(self.referee.problem) if contains(claim.text, name))
        return claim.is_kept and not any(terms(n).isdisjoint(vocabulary(reply)) for n in named)


def _needed(text: TextSignal) -> int:
    """How many replies must lose a claim for that to be no accident."""
    return 2 if text.erratic else 1
