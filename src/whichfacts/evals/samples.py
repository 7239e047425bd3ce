"""How a trial travels in a sample's metadata, so that a log can be rescored on its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from inspect_ai.dataset import Sample

from whichfacts.core.context import Context
from whichfacts.core.domain import Domain
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import context_tokens, line
from whichfacts.errors import InputError

RECORD = "whichfacts"
"""The key of our record in a sample's store and in a log's metadata."""

LOG_FORMAT = 1


@dataclass(frozen=True)
class Trial:
    """A problem under one condition.

    Attributes:
        reference: The full graph, decoded in the same way. Semantic distance is measured to the
            reply to it.
    """

    context: Context
    reference: Context

    @classmethod
    def of(cls, problem: Problem, context: Context, style: str) -> Self:
        """The trial that shows `context`, in a study whose verbalizer is `style`."""
        return cls(context, Context(problem, problem.facts, style, context.sampled))

    @property
    def problem(self) -> Problem:
        """The problem as it was loaded."""
        return self.reference.problem

    def to_sample(self, domain: Domain, template: str) -> Sample:
        """A sample whose input is the question. A fact shown unchanged is stored as its slot."""
        context = self.context
        shown = [
            f.slot if context.problem.has(f) else {**f.to_json(), "slot": f.slot}
            for f in context.facts
        ]
        metadata = {
            "problem": self.problem.to_json(),
            "shown": shown,
            "template": template,
            "context_tokens": context_tokens(context.facts, context.style),
            "context_chars": sum(len(line(fact, context.style)) + 1 for fact in context.facts),
            "style": context.style,
            "reference_style": self.reference.style,
            "sampled": context.sampled,
            "cues": {role: "|".join(cues) for role, cues in domain.cues.items()},
            "coverage_roles": list(domain.coverage_roles),
        }
        if context.problem != self.problem:
            metadata |= {"renamed": context.problem.to_json(), "aliases": dict(context.aliases)}
        return Sample(
            input=context.problem.question,
            target=list(context.problem.answers) or "",
            id=self.problem.id,
            metadata=metadata,
        )

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        """The trial that `to_sample` stored."""
        if "shown" not in metadata:
            raise InputError("This sample has no graph. Use it with a whichfacts task or its log.")
        problem = Problem.from_json(metadata["problem"])
        asked = Problem.from_json(metadata["renamed"]) if "renamed" in metadata else problem
        facts = (asked.facts[f] if isinstance(f, int) else Fact(**f) for f in metadata["shown"])
        style, sampled = metadata["style"], metadata["sampled"]
        context = Context(asked, tuple(facts), style, sampled, metadata.get("aliases", {}))
        return cls.of(problem, context, metadata["reference_style"])
