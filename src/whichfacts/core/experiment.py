"""An experiment as a value: the conditions that it runs, and the tests between them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.domain import Domain

Pair = tuple[Condition, Condition]
"""The difference `a - b`. A condition with `ANY` in it pools all that match."""

Pairs = Callable[[Sequence[Condition]], Iterable[Pair]]
"""From the conditions that were run to the pairs to test. It never sees a score."""


@dataclass(frozen=True)
class Family:
    """Paired tests whose p-values are corrected together: each pair on each of `metrics`."""

    name: str
    pairs: Pairs
    metrics: Sequence[str]


@dataclass(frozen=True)
class Experiment:
    """What `--experiment NAME` runs. `question` heads its part of the report."""

    name: str
    question: str
    conditions: Callable[[Domain], Iterable[Condition]]
    families: tuple[Family, ...] = ()


def against_full(*patterns: Condition) -> Pairs:
    """Each condition that matches one of `patterns`, less the full graph."""
    return lambda ran: [(c, FULL) for c in ran if any(map(c.matches, patterns))]
