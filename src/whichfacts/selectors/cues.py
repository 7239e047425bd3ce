"""What a learned selector pairs: the cues of a question, and the traits of a route."""

from functools import lru_cache
from itertools import pairwise

from whichfacts.core.text import STOP_WORDS, stem
from whichfacts.selectors.likeness import wording
from whichfacts.selectors.routes import Route, Step
from whichfacts.selectors.signs import Reading

_MOST_RANKS = 5

Part = tuple[str, int]
"""Something about a route: a count, or a place in it and the number of the step there."""


def cues(reading: Reading, entity: int) -> list[str]:
    """The words around an entity: alone, in pairs, and by their turn in reading outward."""
    name = reading.mentions[entity].places
    named = name.union(*(m.places for m in reading.mentions if reading.stated))
    masked = ["@" if i in named else word for i, word in enumerate(reading.stems)]
    found = ["", *masked, *map(" ".join, pairwise(["^", *masked, "$"]))]
    outward = reading.outward[entity, 1].tolist()
    content = [i for i in outward if i not in named and reading.words[i] not in STOP_WORDS]
    found += [f"{masked[i]} #{rank}" for rank, i in enumerate(content[:_MOST_RANKS], 1)]
    return [cue for cue in dict.fromkeys(found) if cue not in ("@", "@ @")]


def parts(route: Route) -> list[Part]:
    """A route's length, and its steps by their places. Many routes share each of these."""
    found = [("hops", route.hops), ("meets", len(route.meetings)), ("last", route.steps[-1])]
    found += zip("1234", route.steps, strict=False)
    return found + [(place, step) for step in route.meetings for place in ("1", "last")]


def traits(reading: Reading, part: Part) -> list[str]:
    """A part in words, which mean the same in every problem."""
    what, number = part
    if what in ("hops", "meets"):
        return [f"{what} {number}"]
    return _step_traits(reading.network.steps[number], what)


@lru_cache(maxsize=16_384)
def _step_traits(step: Step, place: str) -> list[str]:
    """A step's words are traits too, so that a lesson carries over to relations like it."""
    stems = [stem(word) for word in wording(step)]
    names = [f"{step.relation} {'>' if step.forward else '<'}"] if step.relation else stems
    placed = [f"{place}: {name}" for name in names]
    return placed if place == "last" else placed + [f"has {own}" for own in stems]
