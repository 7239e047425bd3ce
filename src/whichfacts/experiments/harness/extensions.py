"""A researcher's own solver and scorers: loading them, and telling when they have changed."""

import inspect
import linecache
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

from inspect_ai.scorer import Scorer
from inspect_ai.solver import Solver, SolverSpec, chain

from whichfacts.core.errors import InputError
from whichfacts.core.hashing import digest
from whichfacts.subjects import private

T = TypeVar("T", Solver, Scorer)

_OURS = ("show_facts", "answer_with_facts")


def load_solver(given: str | Solver | list[Solver]) -> Solver:
    """The solver that Inspect's `--solver` would take for `given`, or `given` itself."""
    if isinstance(given, list):
        return chain(*map(load_solver, given))
    return _loaded("solver", given, lambda spec: private.solver_from_spec(SolverSpec(spec)))


def load_scorers(given: Iterable[str | Scorer]) -> dict[str, Scorer]:
    """As `load_solver`, by the name that each one's column will have."""

    def from_spec(spec: str) -> Scorer:
        return private.scorer_from_spec(private.ScorerSpec(spec), None)

    scorers = [_loaded("scorer", entry, from_spec) for entry in given]
    names = list(map(private.registry_unqualified_name, scorers))
    if len(set(names)) < len(names):
        raise InputError(f"Two scorers have one name, among {', '.join(names)}. Give each its own.")
    return dict(zip(names, scorers, strict=True))


def solver_signature(solver: Solver | None) -> dict[str, str]:
    """What `solver` adds to a study's signature: nothing, if it only calls the model."""
    steps = private.unroll(solver) if solver else []
    named = [(private.registry_unqualified_name(s), private.registry_params(s)) for s in steps]
    return signature_of_steps(named, *map(fingerprint, steps))


def signature_of_steps(steps: list[tuple[str, Any]], *code: str) -> dict[str, str]:
    """The same for steps that are known by their names and arguments, as a log has them."""
    own = [("generate", None) if name in _OURS else (name, args or None) for name, args in steps]
    if own in ([], [("generate", None)]):
        return {}
    return {"solver": f"{', '.join(name for name, _ in own)} ({digest(own, code)[:8]})"}


def fingerprint(function: Callable[..., Any]) -> str:
    """Changes with the arguments of a solver or scorer, its file, and the plain values it uses."""
    plain = inspect.unwrap(function)
    parts: list[object] = [private.registry_params(function)]
    if inspect.isfunction(plain):
        used = inspect.getclosurevars(plain)
        values = {**used.globals, **used.nonlocals}
        parts.append({name: v for name, v in values.items() if isinstance(v, str | int | float)})
        if not plain.__module__.startswith(("inspect_ai.", "whichfacts.")):
            linecache.checkcache(plain.__code__.co_filename)
            parts.append(linecache.getlines(plain.__code__.co_filename) or plain.__code__.co_code)
    return digest(parts)


def _loaded(what: Literal["solver", "scorer"], given: str | T, from_spec: Callable[[str], T]) -> T:
    try:
        found = from_spec(given) if isinstance(given, str) else given
    except Exception as error:  # it is anyone's code
        raise InputError(
            f"The {what} {given!r} cannot be loaded: {str(error).strip()}. "
            f"Give a registered name, FILE.py or FILE.py@name, which needs no arguments."
        ) from error
    if not (private.is_registry_object(found, what) and private.is_callable_coroutine(found)):
        raise InputError(f"{given!r} is not a {what}. Call a function that @{what} decorates.")
    return found
