"""A selector fitted to one graph's questions, and its file.

It scores the routes that `paths` scores. To the signs of a route it adds a weight for each pair of
a cue in the question ("couple") and a trait of the route ("its second step is spouse").
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import InputError
from whichfacts.core.hashing import digest
from whichfacts.core.sources import user_path
from whichfacts.core.text import STOP_WORDS, stem, words
from whichfacts.selectors.candidates import Candidates
from whichfacts.selectors.likeness import wording
from whichfacts.selectors.paths import along_routes
from whichfacts.selectors.retrieval import bm25
from whichfacts.selectors.routes import Route, Scores, Step
from whichfacts.selectors.signs import WEIGHTS, Reading

KIND = "whichfacts selector"
VERSION = 1
"""Raise it, and keep reading this one, when a sign, a cue or a trait changes its meaning."""

_MOST_RANKS = 5
_MOST_WEIGHT = 1e6


@dataclass(frozen=True)
class Learned:
    """What `whichfacts learn` fitted.

    Attributes:
        signs: A weight for each of `WEIGHTS`.
        pairs: By cue, and then by trait.
        vocabulary: The words of the relations and descriptions that it met.
        fitted_on: The `question_digest` of each problem that it learned from.
    """

    signs: Mapping[str, float]
    pairs: Mapping[str, Mapping[str, float]]
    vocabulary: frozenset[str]
    fitted_on: frozenset[str]
    encoder: str | None = None

    def __call__(self, candidates: Candidates) -> Iterable[int]:
        """Rank as `paths` does. The stranger the graph's words, the less what it learned counts."""
        encoder = Encoder(self.encoder) if self.encoder else None
        reading = Reading(candidates.question, candidates.facts, candidates.entities, encoder)
        if not reading.mentions:
            return bm25(candidates)
        trust = np.mean([w in self.vocabulary for s in reading.network.steps for w in wording(s)])
        weights = np.array([trust * self.signs[n] + (1 - trust) * w for n, w in WEIGHTS.items()])
        worths = [self._worths(cues(reading, n)) for n in range(len(reading.mentions))]

        def score(routes: Sequence[Route]) -> Scores:
            own = [
                sum(worths[route.entities[0]].get(trait, 0) for trait in traits(reading, route))
                for route in routes
            ]
            return np.asarray(reading.signs(routes) @ weights + trust * np.array(own))

        return along_routes(candidates, reading, score)

    def _worths(self, present: Iterable[str]) -> dict[str, float]:
        """What each trait is worth, given these cues."""
        worths: dict[str, float] = defaultdict(float)
        for cue in present:
            for trait, weight in self.pairs.get(cue, {}).items():
                worths[trait] += weight
        return worths

    def saw(self, question: str) -> bool:
        """Whether it learned from this question, which is then no fair test of it."""
        return question_digest(question) in self.fitted_on

    def to_json(self) -> dict[str, Any]:
        """The content of its file."""
        return {
            "kind": KIND,
            "version": VERSION,
            "encoder": self.encoder,
            "signs": self.signs,
            "pairs": self.pairs,
            "vocabulary": sorted(self.vocabulary),
            "fitted_on": sorted(self.fitted_on),
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """The selector that `to_json` wrote. A missing or mistyped part raises an error."""
        if not isinstance(encoder := record["encoder"], str | None):
            raise TypeError("the encoder is not a name")
        return cls(
            {name: _weight(record["signs"][name]) for name in WEIGHTS},
            {cue: {t: _weight(w) for t, w in own.items()} for cue, own in record["pairs"].items()},
            _texts(record["vocabulary"]),
            _texts(record["fitted_on"]),
            encoder,
        )


def question_digest(question: str) -> str:
    """Identifies a question, whatever its case, spacing and punctuation."""
    return digest(words(question))[:12]


def cues(reading: Reading, entity: int) -> list[str]:
    """The words around an entity: alone, in pairs, and by their turn in reading outward."""
    name = reading.mentions[entity].places
    named = name.union(*(m.places for m in reading.mentions if reading.stated))
    masked = ["@" if i in named else word for i, word in enumerate(reading.stems)]
    found = ["", *masked, *map(" ".join, pairwise(["^", *masked, "$"]))]
    outward = reading.outward[entity][1]
    content = [i for i in outward if i not in named and reading.words[i] not in STOP_WORDS]
    found += [f"{masked[i]} #{rank}" for rank, i in enumerate(content[:_MOST_RANKS], 1)]
    return [cue for cue in dict.fromkeys(found) if cue not in ("@", "@ @")]


def traits(reading: Reading, route: Route) -> list[str]:
    """A route's length, and what each of its steps is and where it stands."""
    steps = reading.network.steps
    found = [f"hops {route.hops}", f"meets {len(route.meetings)}"]
    for place, step in enumerate(route.steps, 1):
        found += _step_traits(steps[step], str(place), last=place == len(route.steps))
    for step in route.meetings:
        found += _step_traits(steps[step], "1", last=True)
    return found


@lru_cache(maxsize=16_384)
def _step_traits(step: Step, place: str, *, last: bool) -> list[str]:
    """A step's words are traits too, so that a lesson carries over to relations like it."""
    stems = [stem(word) for word in wording(step)]
    names = [f"{step.relation} {'>' if step.forward else '<'}"] if step.relation else stems
    places = [place, "last"] if last else [place]
    return [*(f"{where}: {n}" for where in places for n in names), *(f"has {s}" for s in stems)]


def read_learned(name: str) -> Learned:
    """The selector in a file, as the file is now."""
    try:
        return _parsed(user_path(name).read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read the selector {name}: {error.strerror}. `whichfacts learn` writes one."
        ) from None
    except InputError as error:
        raise InputError(f"{name} {error}") from None


@lru_cache(maxsize=16)
def _parsed(content: bytes) -> Learned:
    try:
        record = json.loads(content)
        if not isinstance(record, dict) or record.get("kind") != KIND:
            raise InputError("is not a selector. `whichfacts learn` writes one.")
        if (version := record["version"]) != VERSION:
            raise InputError(f"is of version {version}, not {VERSION}. Upgrade whichfacts.")
        return Learned.from_json(record)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"is damaged: {cause}. Run `whichfacts learn` again.") from None


def _weight(value: object) -> float:
    if not isinstance(value, int | float) or not abs(value) < _MOST_WEIGHT:
        raise ValueError(f"{str(value)[:40]!r} is not a weight")
    return value


def _texts(value: object) -> frozenset[str]:
    if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
        raise TypeError(f"{str(value)[:40]!r} is not a list of texts")
    return frozenset(value)
