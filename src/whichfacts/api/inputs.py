"""What every command that asks a model starts from: its settings, and the problems."""

from collections.abc import Sequence
from typing import Any, cast

from whichfacts.core.errors import InputError, whole_number
from whichfacts.core.facts import Problem
from whichfacts.core.printing import tell
from whichfacts.experiments.harness.setup import Options, Setup
from whichfacts.subjects.private import init_dotenv
from whichfacts.subjects.registry import ModelSpec, resolve


def model_spec(
    name: str, max_tokens: object = None, max_connections: object = None, timeout: object = None
) -> ModelSpec:
    """The settings of a model, with those that the user overrides."""
    if not isinstance(name, str):
        raise InputError(f"model must be a registry name or PROVIDER/NAME; got {name!r}.")
    init_dotenv()
    return resolve(name).configured(
        max_tokens=_number("--max-tokens", max_tokens),
        max_connections=_number("--max-connections", max_connections),
        attempt_timeout=_number("--timeout", timeout),
    )


def load_setup(
    data: str, options: Options, limit: object = None
) -> tuple[Setup, Sequence[Problem]]:
    """The setup, and its problems within `limit`. Notes on the loading go to standard error."""
    first = _number("--limit", limit)
    if "cache" in options:
        raise InputError("`cache` is for tasks. To ask again for every reply, choose a new `out`.")
    setup = Setup.load(data, cast(Options, {n: v for n, v in options.items() if v is not None}))
    tell(*(f"note: {note}" for note in setup.corpus.notes))
    return setup, setup.corpus.problems[:first]


def as_list(given: Any) -> list[Any]:
    """The values of a flag that can be repeated, from one value or several."""
    return list(given) if isinstance(given, list | tuple | set) else [given]


def _number(flag: str, value: object) -> int | None:
    return None if value is None else whole_number(flag, value)
