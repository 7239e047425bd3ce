"""The paper's selector."""

from whichfacts.core.text import words
from whichfacts.selectors.candidates import Candidates, by_score


def semantic(candidates: Candidates) -> list[int]:
    """The paper's ranker (B.2): the share of the object's words in the question, boosted."""
    asked = set(words(candidates.question))
    objects = [set(words(fact.content)) for fact in candidates.facts]
    shares = [len(own & asked) / len(own) if own else 0.0 for own in objects]
    return by_score([s * boost for s, boost in zip(shares, candidates.boosts, strict=True)])
