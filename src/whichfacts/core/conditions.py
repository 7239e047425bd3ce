"""Conditions and experiments as values: what a model is shown, and what is compared.

A condition's name is only its printed form. That joins the steps with `+` and a step's arguments
with `:`, as in `heldout:outcome+keep:semantic:8`. What each step does is in `experiments`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from whichfacts.core.domain import Domain
from whichfacts.core.errors import InputError, whole_number

ANY = "*"
"""As an argument of a pattern, it stands for any value."""

# A selector's name may be a path, with a `:` or `+` of its own. It runs up to its budget.
_SELECTION = r"\s*(keep|remove)\s*:(.+?):\s*([0-9]+t?|\*)\s*\+(?=[\w\s-]+[:+]|$)"
_STEP = re.compile(rf"{_SELECTION}|([^+]*)\+")


@dataclass(frozen=True)
class Budget:
    """A number of facts (written `4`) or of context tokens (written `64t`)."""

    size: int
    in_tokens: bool = False

    @classmethod
    def of(cls, k: object = None, tokens: object = None) -> Self:
        """The budget that a user gave as either `k` or `tokens`."""
        if (k is None) == (tokens is None):
            raise InputError("Give the budget either as k (facts) or as tokens.")
        if tokens is None:
            return cls(whole_number("k", k))
        return cls(whole_number("tokens", tokens), in_tokens=True)

    @classmethod
    def parse(cls, text: str) -> Self:
        """The budget that `str` wrote."""
        return cls.of(tokens=text[:-1]) if text.endswith("t") else cls.of(k=text)

    def __str__(self) -> str:
        return f"{self.size}t" if self.in_tokens else str(self.size)


@dataclass(frozen=True)
class Step:
    """One change to a context. An argument is a number, a budget of tokens or a name."""

    kind: str
    args: tuple[int | Budget | str, ...] = ()

    def __str__(self) -> str:
        return ":".join([self.kind, *map(str, self.args)])

    def matches(self, pattern: Self) -> bool:
        """Whether this is `pattern`, with any value in the place of each `ANY`."""
        alike = (wanted in (ANY, own) for own, wanted in zip(self.args, pattern.args, strict=True))
        return (self.kind, len(self.args)) == (pattern.kind, len(pattern.args)) and all(alike)


class Selection(NamedTuple):
    """What a `keep` or `remove` condition asks for."""

    action: str
    selector: str
    budget: Budget


@dataclass(frozen=True)
class Condition:
    """Steps that are applied to the full graph, from left to right. `+` chains two conditions."""

    steps: tuple[Step, ...]

    @classmethod
    def of(cls, kind: str, *args: object) -> Self:
        """The condition of one step."""
        return cls((Step(kind, tuple(_argument(str(arg)) for arg in args)),))

    @classmethod
    def parse(cls, name: str) -> Self:
        """The condition that prints as `name`. Whether its steps exist is not checked here."""
        steps = []
        for match in _STEP.finditer(f"{name}+"):
            kind, *args = match.groups()[:3] if match[1] else match[4].split(":")
            steps.append(Step(kind.strip(), tuple(_argument(arg.strip()) for arg in args)))
        return cls(tuple(steps))

    def __str__(self) -> str:
        return "+".join(map(str, self.steps))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.steps + other.steps)

    def matches(self, pattern: Self) -> bool:
        """Whether each step matches that of `pattern`."""
        same_length = len(self.steps) == len(pattern.steps)
        return same_length and all(map(Step.matches, self.steps, pattern.steps))

    def has(self, kind: str) -> bool:
        """Whether any step is of this kind."""
        return any(step.kind == kind for step in self.steps)

    @property
    def argument(self) -> int | Budget | str:
        """The last argument of the last step, such as the role of `knockout_role:outcome`."""
        return self.steps[-1].args[-1]

    @property
    def is_sampled(self) -> bool:
        """Whether it ends in `+sampled`."""
        return len(self.steps) > 1 and self.steps[-1:] == SAMPLED.steps

    def decoded_as(self, other: Self) -> Self:
        """This condition, sampled if `other` is."""
        return self + type(self)(SAMPLED.steps) if other.is_sampled else self

    def on(self, base: Self) -> Self:
        """This condition, applied to what `base` shows."""
        return self if base == FULL else base + self

    @property
    def selectors(self) -> list[str]:
        """The name of each selector that it applies."""
        return [str(s.args[0]) for s in self.steps if s.kind in ("keep", "remove") and s.args]

    @property
    def selection(self) -> Selection | None:
        """The selector and budget, if all that this does is keep or remove the top facts."""
        match self.steps:
            case (Step("keep" | "remove" as action, (selector, int() | Budget() as size)),):
                budget = Budget(size) if isinstance(size, int) else size
                return Selection(action, str(selector), budget)
        return None


def _argument(text: str) -> int | Budget | str:
    if not re.fullmatch(r"[1-9][0-9]{0,17}t?", text):
        return text
    return Budget.parse(text) if text.endswith("t") else int(text)


NONE, FULL, SAMPLED = Condition.of("none"), Condition.of("full"), Condition.of("sampled")
RANDOM, SHUFFLED, MEDIUM = Condition.of("random"), Condition.of("shuffled"), Condition.of("medium")

BASES = (MEDIUM, FULL)
"""The graphs on which a domain may build its ontology, topology and control conditions."""


ConditionPair = tuple[Condition, Condition]
"""The difference `a - b`. A condition with `ANY` in it pools all that match."""

ConditionPairs = Callable[[Sequence[Condition]], Iterable[ConditionPair]]
"""From the conditions that were run to the pairs to test. It never sees a score."""


@dataclass(frozen=True)
class Family:
    """Paired tests whose p-values are corrected together: each pair on each of `metrics`."""

    name: str
    pairs: ConditionPairs
    metrics: Sequence[str]


@dataclass(frozen=True)
class Experiment:
    """What `--experiment NAME` runs. `question` heads its part of the report.

    Attributes:
        metric: What its task reports first, unless there are short gold answers.
    """

    name: str
    question: str
    conditions: Callable[[Domain], Iterable[Condition]]
    families: tuple[Family, ...] = ()
    metric: str = "trr_ref"


def on_base(domain: Domain, *variants: Condition) -> list[Condition]:
    """Each of `variants`, built on the graph that `domain` names."""
    return [variant.on(Condition.of(domain.base)) for variant in variants]


def against_full(*patterns: Condition) -> ConditionPairs:
    """Each condition that matches one of `patterns`, less the full graph."""
    return lambda ran: [(c, FULL) for c in ran if any(map(c.matches, patterns))]
