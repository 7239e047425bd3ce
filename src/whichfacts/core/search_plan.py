"""What a budget search fixes before its first request. Each of its logs holds a copy."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from whichfacts.core.conditions import Condition
from whichfacts.core.errors import InputError

FORMAT = 1
CONTROL = "random"
"""The selector that others are measured against. It is never recommended."""


@dataclass(frozen=True)
class Candidate:
    """A selector at one size, and the share of the error rate that its test may spend."""

    condition: Condition
    share: float


@dataclass(frozen=True)
class Search:
    """The hypotheses of one model's search, and the order in which problems test them.

    Attributes:
        candidates: The likeliest first.
        problems: Ids, in a seeded random order.
        control: Whether `CONTROL` is run at the size that is certified.
        learned_from: How many problems were left out because a selector was fitted on them.
        scouts: How many more were left out because their labels ordered the candidates.
        price: US dollars for a million input tokens.
        serial: Of several searches in one folder, the highest counts.
    """

    candidates: tuple[Candidate, ...]
    problems: tuple[str, ...]
    margin: float
    alpha: float
    replicates: int = 1
    control: bool = False
    learned_from: int = 0
    scouts: int = 0
    price: float | None = None
    serial: int = field(default=0, compare=False)

    def to_json(self) -> dict[str, Any]:
        """The form that `from_json` reads."""
        shares = [[str(candidate.condition), candidate.share] for candidate in self.candidates]
        return {"format": FORMAT, **asdict(self), "candidates": shares}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """The search that `to_json` wrote."""
        given = dict(record)
        if (version := given.pop("format")) != FORMAT:
            raise InputError(f"A search is of format {version}. Upgrade whichfacts to read it.")
        named = given.pop("candidates")
        candidates = tuple(Candidate(Condition.parse(name), share) for name, share in named)
        return cls(candidates, tuple(given.pop("problems")), **given)
