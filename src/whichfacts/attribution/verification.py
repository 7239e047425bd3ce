"""Whether a subset keeps the answer on replicates that played no part in choosing it.

Each firm claim gets Wald's sequential test: is it made as often as with the full graph, or at most
half as often? A subset is verified when every claim favours the first by as much as eight
straight answers do (256 to 1; five, or 32 to 1, on a small budget), no usual claim is gone, and
its answers are as close to the full graph's as those are to one another.
"""

from dataclasses import dataclass
from math import log2, sqrt
from statistics import fmean, stdev

from whichfacts.attribution.calls import Subset
from whichfacts.attribution.claims import Claims
from whichfacts.attribution.text_signal import TextSignal
from whichfacts.core.explanation import Outcome

ODDS_TO_FAIL = 20
FEWEST_ANSWERS = 5
USUAL_ANSWERS = 8
MOST_ANSWERS = 16
ROOMY_BUDGET = 48

MARGIN = 0.2
"""The share of the way from the noise floor to the no-graph answer that a subset may go."""
LEAST_MARGIN = 0.1


@dataclass(frozen=True)
class Verification:
    """The outcome for a subset, why, and the fresh answers behind it."""

    outcome: Outcome
    reason: str
    answers: tuple[str, ...] = ()


def answers_needed(budget: int) -> int:
    """How many straight answers verify a subset."""
    return USUAL_ANSWERS if budget >= ROOMY_BUDGET else FEWEST_ANSWERS


async def verify(text: TextSignal, subset: Subset) -> Verification:
    """Ask on fresh replicates until the evidence is enough, or the calls end."""
    calls = text.calls
    needed = USUAL_ANSWERS if text.erratic else answers_needed(calls.budget)
    answers: list[str] = []
    # Two answers can refute a subset, so the others wait for them.
    for count in (2, needed - 2, *[1] * (MOST_ANSWERS - needed)):
        if not (more := await calls.ask(subset, count, fresh=True)):
            break
        answers += more
        if decided := _decide(text.claims, answers, calls.answers[frozenset()], needed):
            return Verification(*decided, tuple(answers))
    reason = f"{len(answers)} fresh answers were too few to confirm or refute the subgraph"
    return Verification("inconclusive", reason, tuple(answers))


def _decide(
    claims: Claims, answers: list[str], unaided: list[str], needed: int
) -> tuple[Outcome, str] | None:
    tries, hits = len(answers), claims.tally(answers)
    evidence = {  # in bits
        claim: hits[claim] + (tries - hits[claim]) * log2((1 - rate) / (1 - rate / 2))
        for claim, rate in claims.rates.items()
    }
    if lost := sorted(claim for claim, weight in evidence.items() if weight <= -log2(ODDS_TO_FAIL)):
        return "failed", f"fresh answers from the subgraph lose {', '.join(map(repr, lost[:5]))}"
    if tries < FEWEST_ANSWERS:
        return None
    if added := sorted(claims.added_by(answers)):
        return "failed", f"fresh answers from the subgraph add {', '.join(map(repr, added[:5]))}"

    ceiling = fmean(map(claims.similarity, unaided)) if unaided else claims.floor
    least = claims.floor - max(MARGIN * (claims.floor - ceiling), LEAST_MARGIN)
    similarities = [claims.similarity(answer) for answer in answers]
    error = stdev(similarities) * sqrt(1 / tries + 1 / len(claims.references))
    if fmean(similarities) + 2 * error < least:
        return "failed", "fresh answers from the subgraph differ by more than the noise"
    confirmed = all(evidence[claim] >= needed for claim in claims.firm)
    if confirmed and len(hits) == len(claims.rates) and fmean(similarities) + error / 2 >= least:
        return "verified", f"{tries} fresh answers match the full graph's within its noise"
    return None
