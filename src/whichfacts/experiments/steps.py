"""What the steps of a condition do, and those steps that belong to no experiment.

A step is a pure function `(context, corpus, *arguments) -> context`. Its annotations are its
grammar: arguments are checked and converted by them.
"""

import inspect
import random
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any, Literal, TypeVar, get_args

from whichfacts.core.conditions import Budget, Condition, Step
from whichfacts.core.domain import Corpus
from whichfacts.core.errors import InputError, NotApplicable, unknown, whole_number
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import rng_for
from whichfacts.core.items import need_triples, parse_items
from whichfacts.core.plugins import Registry
from whichfacts.core.prompts import VERBALIZERS, Context, read_template
from whichfacts.selectors.select import ranked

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
    choices = get_args(parameter.annotation)
    if choices and value not in choices:
        raise unknown(parameter.name, value, choices)
    return value


Choice = Callable[[Problem, random.Random], Iterable[Any]]


def register_condition(name: str) -> Callable[[Choice], Choice]:
    """A decorator for a function `(problem, rng) -> facts`, which becomes the condition `name`.

    `problem` has the `question` and its `facts`, less what earlier steps of a chain removed.
    `rng` is seeded by the problem. Return any of those facts, or new ones as triples or passages.
    If they are not in the order given, every replicate keeps yours.
    """
    plug = STEPS.plug(name)

    def register(choose: Choice) -> Choice:
        def chosen(context: Context, corpus: Corpus) -> Context:
            problem = replace(context.problem, facts=context.facts)
            found = choose(problem, rng_for(problem.id, name))
            if isinstance(found, str) or not isinstance(found, Iterable):
                raise InputError(
                    f"Condition {name!r} gave {found!r}. It must give a list of facts."
                )
            return _showing(context, found)

        plug(chosen)
        return choose

    return register


def _showing(context: Context, found: Iterable[Any]) -> Context:
    """A fact that was there keeps its slot, and a new one gets a slot of its own."""
    given = {fact: fact for fact in context.facts}
    slots = count(max(len(context.problem.facts), 1 + max((f.slot for f in given), default=0)))
    parsed = parse_items(found).values()
    facts = [given.get(fact) or replace(fact, slot=next(slots)) for fact in parsed]
    kept = set(facts)
    moved = [fact for fact in facts if fact in given] != [fact for fact in given if fact in kept]
    return replace(context.showing(facts), in_order=context.in_order or moved)


@step("only")
def of_section(context: Context, corpus: Corpus, section: str) -> Context:
    """Only the `triples`, the `passages`, or the facts of a named section."""
    return context.showing(context.facts[index] for index in _in_section(context, section))


@step("without")
def but_section(context: Context, corpus: Corpus, section: str) -> Context:
    """All but the `triples`, the `passages`, or the facts of a named section."""
    return context.without(set(_in_section(context, section)))


def _in_section(context: Context, section: str) -> list[int]:
    if not any(section in fact.sections for fact in context.problem.facts):
        names = sorted({name for fact in context.problem.facts for name in fact.sections})
        raise NotApplicable(f"the context has no {section}, only {', '.join(names)}")
    return [index for index, fact in enumerate(context.facts) if section in fact.sections]


@step("verbalizer")
def worded(context: Context, corpus: Corpus, name: str) -> Context:
    """Every fact as another verbalizer writes it."""
    return replace(context, style=VERBALIZERS.known(name))


@step("prompt")
def prompted(context: Context, corpus: Corpus, file: str) -> Context:
    """The template in `file`, in the place of the study's."""
    return replace(context, template=read_template(file))


@step("order")
def arranged(
    context: Context, corpus: Corpus, selector: str, best: Literal["first", "last", "middle"]
) -> Context:
    """The facts as a selector ranks them, with the best first, last or in the middle."""
    problem = replace(context.problem, facts=context.facts)
    top = ranked(problem, selector, Budget(len(context.facts)), corpus.domain)
    order = list(dict.fromkeys([*top, *range(len(context.facts))]))
    places = {"first": order, "last": order[::-1], "middle": order[1::2][::-1] + order[::2]}
    return replace(context.showing(context.facts[i] for i in places[best]), in_order=True)
