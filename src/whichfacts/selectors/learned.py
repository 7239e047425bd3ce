"""A selector fitted to one graph's questions, and its file.

It scores the routes that `paths` scores. To a route's features it adds a weight for each pair of
a cue in the question ("couple") and a trait of the route ("its second step is spouse").
Passages and their sentences have the features of `paths` and of `sentences`, with new weights.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from itertools import pairwise, repeat
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from whichfacts.core import upgrade
from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.files import user_path
from whichfacts.core.hashing import digest
from whichfacts.core.text import STOP_WORDS, stem, written_words
from whichfacts.selectors.baselines import Candidates, bm25
from whichfacts.selectors.features import PASSAGE_WEIGHTS, ROUTE_WEIGHTS, RouteFeatures, wording
from whichfacts.selectors.paths import along_routes, by_hops, by_kind
from whichfacts.selectors.routes import Hop, Route, Scores
from whichfacts.selectors.sentence_features import WEIGHTS

KIND = "whichfacts selector"

_MOST_WEIGHT = 1e6
_COMMON_ID = re.compile(r".{0,7}|\D*\d{0,7}")  # as any file may have: 17, q17, question-17
_SAME_NUMBERING = 0.75  # above the share of yes-or-no answers that agree by chance
_MOST_RANKS = 5

Part = tuple[str, int]
"""Something about a route: a count, or a place in it and the number of the step there."""


class RowDigests(NamedTuple):
    """What a problem is known again by. `answers` is empty if it has none."""

    id: str
    question: str
    facts: str
    answers: str

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """The order and case of the facts and answers play no part."""
        facts = (
            f"{f.subject} | {f.relation} | {f.object} | {f.description}" for f in problem.facts
        )
        return cls(
            _set_digest([problem.id]),
            question_digest(problem.question),
            _set_digest(facts),
            _set_digest(problem.answers),
        )


@dataclass(frozen=True)
class Learned:
    """What `whichfacts learn` fitted.

    Attributes:
        routes: A weight for each of `ROUTE_WEIGHTS`.
        pairs: By trait, and then by cue.
        vocabulary: The words of the relations and descriptions that it met.
        fitted_on: The `question_digest` of each problem that it learned from.
        passages: A weight for each feature of a passage, if it learned from passages.
        rows: Each problem that it learned from, if its file has them.
        sentences: A weight for each feature of a sentence, if it keeps those under a token budget.
        fingerprint: The digest of its file's content, if it was read from one.
    """

    routes: Mapping[str, float]
    pairs: Mapping[str, Mapping[str, float]]
    vocabulary: frozenset[str]
    fitted_on: frozenset[str]
    encoder: str | None = None
    passages: Mapping[str, float] | None = None
    rows: frozenset[RowDigests] = frozenset()
    sentences: Mapping[str, float] | None = None
    fingerprint: str = field(default="", compare=False)

    def __call__(self, candidates: Candidates) -> Iterable[int]:
        """Rank as `paths` does, with the weights that it learned."""
        of_passages = partial(by_hops, weights=self.passages or PASSAGE_WEIGHTS)
        return by_kind(candidates, self._chains, of_passages)

    def _chains(self, candidates: Candidates) -> Iterable[int]:
        """The stranger the graph's words, the less what it learned counts."""
        encoder = Encoder(self.encoder) if self.encoder else None
        features = RouteFeatures(
            candidates.question, candidates.facts, candidates.entities, encoder
        )
        if not features.mentions:
            return bm25(candidates)
        trust = fmean([word in self.vocabulary for word in features.vocabulary])
        weights = np.array(
            [trust * self.routes[n] + (1 - trust) * w for n, w in ROUTE_WEIGHTS.items()]
        )
        present = [cues(features, entity) for entity in range(len(features.mentions))]

        @cache
        def of_trait(entity: int, trait: str) -> float:
            own = self.pairs.get(trait)
            return sum(map(own.get, present[entity], repeat(0.0))) if own else 0.0

        @cache
        def of_part(entity: int, part: Part) -> float:
            return sum([of_trait(entity, trait) for trait in traits(features, part)])

        def score(routes: Sequence[Route]) -> Scores:
            own = [sum(map(of_part, repeat(r.entities[0]), parts(r))) for r in routes]
            return np.asarray(features.of(routes) @ weights + trust * np.array(own))

        return along_routes(candidates, features, score)

    def seen_among(self, problems: Sequence[Problem]) -> list[Problem]:
        """Those that it learned from, and that are no fair test of it.

        They have the question, the id, or the facts and answers of one of its rows. An id such
        as a row number counts only if the rows that share their ids mostly agree otherwise too.
        """
        rows = [RowDigests.of(problem) for problem in problems]
        by_id = {row.id: row for row in self.rows}
        holders = Counter(row.facts for row in self.rows)
        contents = {(row.facts, row.answers) for row in self.rows}

        def agree(row: RowDigests, known: RowDigests) -> bool:
            """Facts that several questions share, such as a whole graph, do not tell a row."""
            if row.answers and row.answers == known.answers:
                return True
            return row.question == known.question or (
                row.facts == known.facts and holders[row.facts] == 1
            )

        agreeing = [agree(row, by_id[row.id]) for row in rows if row.id in by_id]
        same_numbering = sum(agreeing) >= _SAME_NUMBERING * len(agreeing)

        def is_seen(problem: Problem, row: RowDigests) -> bool:
            if row.id in by_id and (same_numbering or not _COMMON_ID.fullmatch(problem.id)):
                return True
            if row.question in self.fitted_on:
                return True
            if row.answers and (row.facts, row.answers) in contents:
                return True
            # A row that had only evidence for a label is told by its facts, if they are its own.
            return (row.facts, "") in contents and holders[row.facts] == 1

        return [p for p, row in zip(problems, rows, strict=True) if is_seen(p, row)]

    def to_json(self) -> dict[str, Any]:
        """The content of its file."""
        record = {
            "kind": KIND,
            **upgrade.SELECTOR.stamp,
            "encoder": self.encoder,
            "signs": self.routes,
            "pairs": self.pairs,
            "vocabulary": sorted(self.vocabulary),
            "fitted_on": sorted(self.fitted_on),
            "rows": sorted(map(list, self.rows)),
        }
        optional = {"passages": self.passages, "sentences": self.sentences}
        return record | {name: weights for name, weights in optional.items() if weights}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """The selector that `to_json` wrote. A missing or mistyped part raises an error."""
        if not isinstance(record["encoder"], str | None):
            raise TypeError("the encoder is not a name")
        return cls(
            _weights(record["signs"], ROUTE_WEIGHTS),
            {t: {cue: _weight(w) for cue, w in own.items()} for t, own in record["pairs"].items()},
            _texts(record["vocabulary"]),
            _texts(record["fitted_on"]),
            record["encoder"],
            _weights(record["passages"], PASSAGE_WEIGHTS) if "passages" in record else None,
            frozenset(RowDigests(*row) for row in record["rows"]),
            _weights(record["sentences"], WEIGHTS) if "sentences" in record else None,
        )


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
        if isinstance(record, dict) and record.get("learned"):  # a budget file holds its selector
            record = record["learned"]
        if not isinstance(record, dict) or record.get("kind") != KIND:
            raise InputError("is not a selector. `whichfacts learn` writes one.")
        learned = Learned.from_json(upgrade.SELECTOR.read(record, "holds a selector that"))
        return replace(learned, fingerprint=digest(record))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"is damaged: {cause}. Run `whichfacts learn` again.") from None


def _weights(stored: Mapping[str, object], names: Iterable[str]) -> dict[str, float]:
    return {name: _weight(stored[name]) for name in names}


def _weight(value: object) -> float:
    if not isinstance(value, int | float) or not abs(value) < _MOST_WEIGHT:
        raise ValueError(f"{str(value)[:40]!r} is not a weight")
    return value


def _texts(value: object) -> frozenset[str]:
    if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
        raise TypeError(f"{str(value)[:40]!r} is not a list of texts")
    return frozenset(value)


def cues(features: RouteFeatures, entity: int) -> list[str]:
    """The words around an entity: alone, in pairs, and by their turn in reading outward."""
    name = features.mentions[entity].places
    named = name.union(*(m.places for m in features.mentions if features.stated))
    masked = ["@" if i in named else word for i, word in enumerate(features.stems)]
    found = ["", *masked, *map(" ".join, pairwise(["^", *masked, "$"]))]
    outward = features.outward[entity, 1].tolist()
    content = [i for i in outward if i not in named and features.words[i] not in STOP_WORDS]
    found += [f"{masked[i]} #{rank}" for rank, i in enumerate(content[:_MOST_RANKS], 1)]
    return [cue for cue in dict.fromkeys(found) if cue not in ("@", "@ @")]


def parts(route: Route) -> list[Part]:
    """A route's length, and its steps by their places. Many routes share each of these."""
    found = [("hops", route.hops), ("meets", len(route.meetings)), ("last", route.steps[-1])]
    found += zip("1234", route.steps, strict=False)
    return found + [(place, step) for step in route.meetings for place in ("1", "last")]


def traits(features: RouteFeatures, part: Part) -> list[str]:
    """A part in words, which mean the same in every problem."""
    what, number = part
    if what in ("hops", "meets"):
        return [f"{what} {number}"]
    return _step_traits(features.network.steps[number], what)


@lru_cache(maxsize=16_384)
def _step_traits(step: Hop, place: str) -> list[str]:
    """A step's words are traits too, so that their weights carry over to like relations."""
    stems = [stem(word) for word in wording(step)]
    names = [f"{step.relation} {'>' if step.forward else '<'}"] if step.relation else stems
    placed = [f"{place}: {name}" for name in names]
    return placed if place == "last" else placed + [f"has {own}" for own in stems]


def question_digest(question: str) -> str:
    """Identifies a question, whatever its case, spacing and punctuation, signs included."""
    return digest([word.strip("+#-") for word in written_words(question)])[:12]


def _set_digest(texts: Iterable[str]) -> str:
    distinct = sorted({" ".join(text.casefold().split()) for text in texts})
    return digest(distinct)[:12] if distinct else ""
