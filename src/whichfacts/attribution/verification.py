"""Whether a subset keeps the answer on replicates that played no part in choosing it.

This is Wald's sequential test: does the subset give the answer nine times in ten, or at most half
as often? It is verified when the replies favour the first by as much as eight straight answers do
(256 to 1; five, or 32 to 1, on a small budget). A reply that is unsure counts against it.
"""

from dataclasses import dataclass
from math import log2

from whichfacts.attribution.ablations import Subset
from whichfacts.attribution.text_signal import TextSignal
from whichfacts.core.explanation import Outcome

RATE = 0.9
ODDS_TO_FAIL = 20
FEWEST_ANSWERS = 5
USUAL_ANSWERS = 8
MOST_ANSWERS = 16
ROOMY_BUDGET = 48

ASK_A_JUDGE = "; --judge MODEL may tell"

_MISS = log2((1 - RATE) / (1 - RATE / 2))  # in bits, where a hit is worth one


@dataclass(frozen=True)
class Verification:
    """The outcome for a subset, why, and the fresh answers behind it."""

    outcome: Outcome
    reason: str
    answers: tuple[str, ...] = ()

    @property
    def verified(self) -> bool:
        """Whether the subset keeps the answer."""
        return self.outcome == "verified"


def answers_needed(budget: int) -> int:
    """How many straight answers verify a subset."""
    return USUAL_ANSWERS if budget >= ROOMY_BUDGET else FEWEST_ANSWERS


async def verify(text: TextSignal, subset: Subset) -> Verification:
    """Ask on fresh replicates until the evidence is enough, or the calls end.

    A subset that they speak against is added to `text.refuted`.
    """
    needed = USUAL_ANSWERS if text.erratic else answers_needed(text.ablations.budget)
    answers: list[str] = []
    # Two answers can refute a subset, so the others wait for them.
    for count in (2, needed - 2, *[1] * (MOST_ANSWERS - needed)):
        more = await text.ask(subset, count, fresh=True)
        if not more:
            break
        answers += more
        decided = _decide(text, answers, needed)
        if decided:
            verification = Verification(*decided, tuple(answers))
            if not verification.verified:
                text.refuted.add(subset)
            return verification
    reason = f"{len(answers)} fresh answers were too few to confirm or refute the subgraph"
    return Verification("inconclusive", reason, tuple(answers))


def _decide(text: TextSignal, answers: list[str], needed: int) -> tuple[Outcome, str] | None:
    found, tries = text.outcomes(answers), len(answers)
    hits, lost = found.count("same"), found.count("different")
    evidence = hits + (tries - hits) * _MISS
    if evidence >= needed:
        if text.target.answers:
            return "verified", f"{hits} of {tries} fresh answers give the target"
        return "verified", f"{tries} fresh answers match the full graph's within its noise"
    if evidence > -log2(ODDS_TO_FAIL):
        return None
    if 2 * lost >= tries - hits:
        return "failed", f"{lost} of {tries} fresh answers from the subgraph say something else"
    return (
        "inconclusive",
        f"it cannot be told whether the subgraph's answers say the same{ASK_A_JUDGE}",
    )
