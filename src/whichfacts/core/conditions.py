"""Conditions and their names.

A condition is a chain of steps applied to the full graph. Its name joins the steps with `+` and a
step's arguments with `:`, as in `heldout:outcome+keep:semantic:8`.
"""

import inspect
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, get_args, get_type_hints

from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.facts import Problem
from whichfacts.core.selectors import Budget
from whichfacts.core.steps import STEPS
from whichfacts.errors import InputError, unknown, whole_number


@dataclass(frozen=True)
class Step:
    """One of `STEPS` with its arguments: strings, integers and budgets."""

    kind: str
    args: tuple[Any, ...] = ()

    def __str__(self) -> str:
        return ":".join([self.kind, *map(str, self.args)])


@dataclass(frozen=True)
class Condition:
    """A way to change what a model is shown."""

    steps: tuple[Step, ...]

    @classmethod
    def parse(cls, name: str) -> Self:
        """The condition called `name`."""
        return cls(tuple(_parse_step(step) for step in name.split("+")))

    def __str__(self) -> str:
        return "+".join(map(str, self.steps))

    def apply(self, problem: Problem, corpus: Corpus, style: str = "plain") -> Context:
        """What this condition shows for `problem`, drawing on the rest of `corpus`.

        Raises:
            NotApplicable: The condition has no meaning for this problem's graph.
        """
        context = Context(problem, problem.facts, style)
        for step in self.steps:
            context = STEPS[step.kind](context, corpus, *step.args)
        return context


def _parse_step(text: str) -> Step:
    kind, *given = (part.strip() for part in text.split(":"))
    if kind not in STEPS:
        raise unknown("condition", kind, map(_usage, STEPS))
    parameters = _parameters(kind)
    if len(given) != len(parameters):
        raise InputError(f"Condition {text!r} is not of the form {_usage(kind)}.")
    pairs = zip(parameters.items(), given, strict=True)
    return Step(kind, tuple(_convert(name, hint, value) for (name, hint), value in pairs))


@cache
def _parameters(kind: str) -> dict[str, Any]:
    """The annotations of a step's own arguments, which follow the context and the corpus."""
    hints = get_type_hints(STEPS[kind])
    return {name: hints[name] for name in list(inspect.signature(STEPS[kind]).parameters)[2:]}


def _usage(kind: str) -> str:
    return ":".join([kind, *(name.upper() for name in _parameters(kind))])


def _convert(name: str, hint: Any, value: str) -> Any:
    if hint is int:
        return whole_number(name, value)
    if hint is Budget:
        return Budget.parse(value)
    if (choices := get_args(hint)) and value not in choices:
        raise unknown(name, value, choices)
    return value
