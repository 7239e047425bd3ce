"""What a condition shows a model for one problem."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import in_replicate_order, render
from whichfacts.core.traces import facts_places

SAMPLING_TEMPERATURE = 0.7


class Request(NamedTuple):
    """What is asked of a model. Without a temperature, the model's own setting applies."""

    prompt: str
    replicate: int
    temperature: float | None


@dataclass(frozen=True)
class Context:
    """The facts shown for a problem, and how.

    Attributes:
        problem: What the output is scored against. Only renaming changes it.
        style: The name of the verbalizer.
        sampled: Whether replicates repeat one prompt at a temperature, instead of reordering it.
        aliases: The invented name of each renamed entity.
        template: A prompt template in the place of the study's, or the problem's own.
        in_order: Whether the order of the facts is part of the condition, so no replicate shuffles.
    """

    problem: Problem
    facts: tuple[Fact, ...]
    style: str = "plain"
    sampled: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)
    template: str = ""
    in_order: bool = False

    def showing(self, facts: Iterable[Fact]) -> Self:
        """The same context with other facts."""
        return replace(self, facts=tuple(facts))

    def without(self, indices: Collection[int]) -> Self:
        """The same context, less the facts at these places."""
        return self.showing(fact for i, fact in enumerate(self.facts) if i not in indices)

    def ordered(self, replicate: int) -> list[Fact]:
        """The facts as they stand in a replicate's prompt."""
        fixed = self.sampled or self.in_order
        return in_replicate_order(self.facts, self.problem, 1 if fixed else replicate)

    def prompt(self, template: str, replicate: int = 1) -> str:
        """What a replicate sends."""
        problem = self.problem
        if self.template and (trace := problem.trace):
            system = () if facts_places(trace.system) else trace.system
            problem = replace(problem, trace=replace(trace, system=system, user=()))
        return render(self.template or template, problem, self.ordered(replicate), self.style)

    def request(
        self, template: str, replicate: int, temperature: float = SAMPLING_TEMPERATURE
    ) -> Request:
        """The request of a replicate; `temperature` applies only if this context is sampled."""
        prompt = self.prompt(template, replicate)
        return Request(prompt, replicate, temperature if self.sampled else None)

    def restore_names(self, text: str) -> str:
        """`text` with each invented name turned back into the entity's own."""
        if not self.aliases:
            return text
        originals = {alias.lower(): name for name, alias in self.aliases.items()}
        pattern = "|".join(map(re.escape, sorted(originals, key=len, reverse=True)))
        return re.sub(f"(?i){pattern}", lambda m: originals.get(m[0].lower(), m[0]), text)
