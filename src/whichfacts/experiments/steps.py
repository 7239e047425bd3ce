"""What the steps of a condition do.

A step is a pure function `(context, corpus, *arguments) -> context`, defined in the module of its
experiment. Its annotations are its grammar: arguments are checked and converted by them.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_args

from whichfacts.core.conditions import Budget, Condition, Step
from whichfacts.core.domain import Corpus
from whichfacts.core.errors import InputError, unknown, whole_number
from whichfacts.core.facts import Problem
from whichfacts.core.items import need_triples
from whichfacts.core.plugins import Registry
from whichfacts.core.prompts import Context

StepFunction = Callable[..., Context]
F = TypeVar("F", bound=StepFunction)

STEPS = Registry[StepFunction]("condition", {})
_OF_TRIPLES: set[str] = set()


def step(kind: str, *, of_triples: bool = False) -> Callable[[F], F]:
    """A decorator that makes a function the built-in step called `kind`.

    Args:
        of_triples: Whether it works on labels or edges, and so is skipped for passages.
    """

    def register(function: F) -> F:
        STEPS[kind] = function
        if of_triples:
            _OF_TRIPLES.add(kind)
        return function

    return register


def checked(condition: Condition) -> Condition:
    """`condition` with each argument in its one spelling, if its steps exist and take them."""
    steps = (Condition.of(step.kind, *_arguments(step)) for step in condition.steps)
    return sum(steps, Condition(()))


def apply(condition: Condition, problem: Problem, corpus: Corpus, style: str = "plain") -> Context:
    """What `condition` shows for `problem`, drawing on the rest of `corpus`.

    Raises:
        NotApplicable: The condition has no meaning for this problem's graph.
    """
    context = Context(problem, problem.facts, style)
    for step in condition.steps:
        arguments = _arguments(step)
        if step.kind in _OF_TRIPLES:
            need_triples(context.facts, step.kind)
        context = STEPS[step.kind](context, corpus, *arguments)
    return context


@cache
def _arguments(step: Step) -> list[Any]:
    if step.kind not in STEPS:
        raise unknown("condition", step.kind, map(_usage, STEPS))
    parameters = _parameters(step.kind)
    if len(step.args) != len(parameters):
        raise InputError(f"Condition {str(step)!r} is not of the form {_usage(step.kind)}.")
    return list(map(_converted, parameters, map(str, step.args)))


def _parameters(kind: str) -> list[inspect.Parameter]:
    """A step's own parameters, which follow the context and the corpus."""
    return list(inspect.signature(STEPS[kind]).parameters.values())[2:]


def _usage(kind: str) -> str:
    return ":".join([kind, *(parameter.name.upper() for parameter in _parameters(kind))])


def _converted(parameter: inspect.Parameter, value: str) -> Any:
    if parameter.annotation is int:
        return whole_number(parameter.name, value)
    if parameter.annotation is Budget:
        return Budget.parse(value)
    if (choices := get_args(parameter.annotation)) and value not in choices:
        raise unknown(parameter.name, value, choices)
    return value
