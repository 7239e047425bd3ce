"""What a condition shows a model for one problem."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import in_replicate_order, render


@dataclass(frozen=True)
class Context:
    """The facts shown for a problem, and how.

    Attributes:
        problem: What the output is scored against. Only renaming changes it.
        style: The name of the verbalizer.
        sampled: Whether replicates repeat one prompt at a temperature, instead of reordering it.
        aliases: The invented name of each renamed entity.
    """

    problem: Problem
    facts: tuple[Fact, ...]
    style: str = "plain"
    sampled: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)

    def showing(self, facts: Iterable[Fact]) -> Self:
        """The same context with other facts."""
        return replace(self, facts=tuple(facts))

    def ordered(self, replicate: int) -> list[Fact]:
        """The facts as they stand in a replicate's prompt."""
        return in_replicate_order(self.facts, self.problem, 1 if self.sampled else replicate)

    def prompt(self, template: str, replicate: int = 1) -> str:
        """The user message of a replicate."""
        return render(template, self.problem.question, self.ordered(replicate), self.style)
