"""How a trial travels in a sample's metadata, so that a log can be rescored on its own.

Its parts are stored as JSON text. Inspect deep-copies a sample's metadata once for every metric and
walks it for every event, which costs nothing for a string; and equal strings are parsed only once.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

from inspect_ai.dataset import Sample
from inspect_ai.solver import TaskState

from whichfacts.core.domain import Domain
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import Context, context_tokens, line
from whichfacts.metrics.catalogue import Rubric
from whichfacts.models.journal import RECORD
from whichfacts.selectors.recall import gold_among

RERUN = "rerun"
"""In a sample's metadata: it is compared with another replicate, "always" or "if_long"."""

REPLAYS = "replays"
"""In a sample's metadata: it repeats production's request, whose recorded reply is long."""

_OPTIONAL = ("template", "in_order")


@dataclass(frozen=True)
class SampleInput:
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
        shown = {
            "facts": [
                f.slot if context.problem.has(f) else {**f.to_json(), "slot": f.slot}
                for f in context.facts
            ],
            "style": context.style,
            "reference_style": self.reference.style,
            "sampled": context.sampled,
        }
        shown |= {name: getattr(context, name) for name in _OPTIONAL if getattr(context, name)}
        if context.problem != self.problem:
            shown |= {"renamed": context.problem.to_json(), "aliases": dict(context.aliases)}
        record = {
            "problem": _problem_text(self.problem),
            "shown": _text(shown),
            "rubric": _text({"cues": domain.cues, "coverage_roles": domain.coverage_roles}),
            "template": template,
        }
        if self.problem.gold:
            slots = set[int]().union(*gold_among(self.problem.gold, self.problem.facts))
            record["evidence"] = _text(sorted(slots))
        metadata = {
            "n_facts": len(context.facts),
            "roles": " ".join(dict.fromkeys(fact.role for fact in context.facts if fact.role)),
            "context_tokens": context_tokens(context.facts, context.style),
            "context_chars": sum(len(line(fact, context.style)) + 1 for fact in context.facts),
            RECORD: record,
        }
        return Sample(
            input=context.problem.question,
            target=list(context.problem.answers) or "",
            id=self.problem.id,
            metadata=metadata,
        )

    @staticmethod
    def from_metadata(metadata: Mapping[str, Any]) -> "SampleInput":
        """The trial that `to_sample` stored."""
        if RECORD not in metadata:
            raise InputError("This sample has no graph. Use it with a whichfacts task or its log.")
        return _sample_input(metadata[RECORD]["problem"], metadata[RECORD]["shown"])


def facts_shown(state: TaskState) -> list[Fact]:
    """The facts that a sample's condition put into its prompt, in their order there.

    For a solver or a scorer of one of our tasks, also when a log is scored again.
    """
    return SampleInput.from_metadata(state.metadata).context.ordered(state.epoch)


def with_evidence(problem: Problem, metadata: Mapping[str, Any]) -> Problem:
    """A sample's problem, with those of its facts as `gold` that the data gave as evidence."""
    slots = json.loads(metadata[RECORD].get("evidence", "[]"))
    return replace(problem, gold=tuple(problem.facts[slot] for slot in slots)) if slots else problem


def stored_rubric(metadata: Mapping[str, Any], matcher: str) -> Rubric:
    """The rubric of the domain that a sample was made with."""
    return _rubric(metadata[RECORD]["rubric"], matcher)


def _text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@lru_cache(maxsize=4096)
def _problem_text(problem: Problem) -> str:
    return _text(problem.to_json())


@lru_cache(maxsize=4096)
def _problem(text: str) -> Problem:
    return Problem.from_json(json.loads(text))


@lru_cache(maxsize=4096)
def _sample_input(problem_text: str, shown_text: str) -> SampleInput:
    problem = _problem(problem_text)
    shown = json.loads(shown_text)
    asked = Problem.from_json(shown["renamed"]) if "renamed" in shown else problem
    facts = tuple(asked.facts[f] if isinstance(f, int) else Fact(**f) for f in shown["facts"])
    context = Context(asked, facts, shown["style"], shown["sampled"], shown.get("aliases", {}))
    context = replace(context, **{name: shown[name] for name in _OPTIONAL if name in shown})
    return SampleInput.of(problem, context, shown["reference_style"])


@lru_cache(maxsize=16)
def _rubric(text: str, matcher: str) -> Rubric:
    return Rubric(matcher, **json.loads(text))
