"""A researcher's own solver and scorers: loading them, and telling when they have changed."""

import inspect
import sysconfig
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any, Literal, TypeVar

from inspect_ai.scorer import Scorer
from inspect_ai.solver import Solver, SolverSpec, chain

from whichfacts.core.errors import InputError
from whichfacts.core.hashing import digest
from whichfacts.models import inspect_internals

T = TypeVar("T", Solver, Scorer)

_OURS = ("show_facts", "answer_with_facts")
_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib")), str(Path(__file__).parents[1]))
"""Upgrading these does not make a solver another one."""


def load_solver(given: str | Solver | list[Solver]) -> Solver:
    """The solver that Inspect's `--solver` would take for `given`, or `given` itself."""
    if isinstance(given, list):
        return chain(*map(load_solver, given))
    return _loaded(
        "solver", given, lambda spec: inspect_internals.solver_from_spec(SolverSpec(spec))
    )


def load_scorers(given: Iterable[str | Scorer]) -> dict[str, Scorer]:
    """As `load_solver`, by the name that each one's column will have."""

    def from_spec(spec: str) -> Scorer:
        return inspect_internals.scorer_from_spec(inspect_internals.ScorerSpec(spec), None)

    scorers = [_loaded("scorer", entry, from_spec) for entry in given]
    names = list(map(inspect_internals.registry_unqualified_name, scorers))
    if len(set(names)) < len(names):
        raise InputError(f"Two scorers have one name, among {', '.join(names)}. Give each its own.")
    return dict(zip(names, scorers, strict=True))


def solver_signature(solver: Solver | None) -> dict[str, str]:
    """What `solver` adds to a study's signature: nothing, if it only calls the model."""
    steps = inspect_internals.unroll(solver) if solver else []
    named = [
        (inspect_internals.registry_unqualified_name(s), inspect_internals.registry_params(s))
        for s in steps
    ]
    return signature_of_steps(named, *map(fingerprint, steps))


def signature_of_steps(steps: list[tuple[str, Any]], *code: str) -> dict[str, str]:
    """The same for steps that are known by their names and arguments, as a log has them."""
    own = [("generate", None) if name in _OURS else (name, args or None) for name, args in steps]
    if own in ([], [("generate", None)]):
        return {}
    return {"solver": f"{', '.join(name for name, _ in own)} ({digest(own, code)[:8]})"}


def fingerprint(function: Callable[..., Any]) -> str:
    """Changes with the arguments of a solver or scorer, its code, and the values that it uses."""
    return digest(inspect_internals.registry_params(function), _made_of(function, set()))


def _made_of(value: object, seen: set[int]) -> object:
    """Plain data as it is, and a function as its source and whatever that refers to."""
    if isinstance(value, str | int | float):
        return value
    if id(value) in seen:
        return None
    if isinstance(value, list | tuple | dict):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return [_made_of(part, seen | {id(value)}) for part in parts]
    if not inspect.isfunction(value):
        return None
    seen.add(id(value))
    used, source = dict(inspect.getclosurevars(value).nonlocals), ""
    if not value.__code__.co_filename.startswith(_LIBRARIES):
        used |= {n: value.__globals__[n] for n in _names(value.__code__) & value.__globals__.keys()}
        source = value.__code__.co_code.hex()
        with suppress(OSError):  # typed at a prompt
            source = inspect.getsource(value)
    return source, {name: _made_of(used[name], seen) for name in sorted(used)}


def _names(code: CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_names, inner))


def _loaded(what: Literal["solver", "scorer"], given: str | T, from_spec: Callable[[str], T]) -> T:
    try:
        found = from_spec(given) if isinstance(given, str) else given
    except Exception as error:  # it is anyone's code
        raise InputError(
            f"The {what} {given!r} cannot be loaded: {str(error).strip()}. "
            f"Give a registered name, FILE.py or FILE.py@name, which needs no arguments."
        ) from error
    if not (
        inspect_internals.is_registry_object(found, what)
        and inspect_internals.is_callable_coroutine(found)
    ):
        raise InputError(f"{given!r} is not a {what}. Call a function that @{what} decorates.")
    return found
