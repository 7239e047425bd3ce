"""What is fixed before any reply is seen: the limit on the loss, the candidates and the order."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any, Self

from whichfacts.core import upgrade
from whichfacts.core.conditions import Condition
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest

DEFAULT_MAX_LOSS = 5.0
LEAST_MAX_LOSS = 0.1

CONTROL = "random"
"""The selector that others are measured against. It is never recommended."""

MIN_SAVING = 0.05
"""A context that saves less than this share of the tokens is the full one by another name."""


@dataclass(frozen=True)
class Limit:
    """What a certificate promises. Where both parts are given, both must be shown.

    Attributes:
        max_loss: The most points out of 100 that may be lost against the full context.
        margin: The least share of the full context's gain over none that must be kept.
    """

    max_loss: float | None = DEFAULT_MAX_LOSS
    margin: float | None = None

    def __post_init__(self) -> None:
        if self.max_loss is not None and not LEAST_MAX_LOSS <= self.max_loss < 100:
            raise InputError(
                f"max_loss is in points, from {LEAST_MAX_LOSS} to under 100, such as 5; "
                f"got {self.max_loss}."
            )
        if self.margin is not None and not 0 < self.margin < 1:
            raise InputError(f"margin must lie between 0 and 1, such as 0.8; got {self.margin}.")

    @classmethod
    def of(cls, max_loss: float | None, margin: float | None) -> Self:
        """What a user asked for, or the default if they named neither."""
        return cls() if max_loss is None and margin is None else cls(max_loss, margin)


@dataclass(frozen=True)
class Candidate:
    """A selector at one size, and the share of the error rate that its test may spend."""

    condition: Condition
    share: float


@dataclass(frozen=True)
class Search:
    """One model's candidates, and the order in which problems test them. Each log has a copy.

    Attributes:
        candidates: The likeliest first.
        problems: Ids, in the order of `place_in_order`.
        replicates: Of the full context. Without gold answers, the second is the rerun.
        control: Whether `CONTROL` is run at the size that is certified.
        learned_from: How many problems were left out because a selector was fitted on them.
        held_out: How many more were left out because their labels ordered the candidates.
        price: US dollars for a million input tokens.
        serial: Of several searches in one folder, the highest counts.
    """

    candidates: tuple[Candidate, ...]
    problems: tuple[str, ...]
    limit: Limit
    alpha: float
    replicates: int = 1
    control: bool = False
    learned_from: int = 0
    held_out: int = 0
    price: float | None = None
    serial: int = field(default=0, compare=False)

    def to_json(self) -> dict[str, Any]:
        """The form that `from_json` reads."""
        shares = [[str(candidate.condition), candidate.share] for candidate in self.candidates]
        return {**upgrade.SEARCH.stamp, **asdict(self), "candidates": shares}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """The search that `to_json` wrote."""
        given = upgrade.SEARCH.read(record, "A stored search")
        named = given.pop("candidates")
        candidates = tuple(Candidate(Condition.parse(name), share) for name, share in named)
        return cls(candidates, tuple(given.pop("problems")), Limit(**given.pop("limit")), **given)


@lru_cache(maxsize=2**14)  # a search sorts its problems again after every round
def place_in_order(problem_id: str) -> str:
    """A sort key that shuffles problems, whatever their order in the file."""
    return digest("budget", problem_id)


def distinct(problems: Iterable[Problem]) -> list[Problem]:
    """The first of those that ask one question of the same facts, in whatever order they stand."""
    first: dict[object, Problem] = {}
    for problem in problems:
        question = " ".join(problem.question.casefold().split())
        facts = frozenset((f.subject, f.relation, f.object, f.description) for f in problem.facts)
        first.setdefault((question, facts), problem)
    return list(first.values())
