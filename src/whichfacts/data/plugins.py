"""Selectors and verbalizers from outside the package."""

import os
import runpy
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import TypeVar

from whichfacts.core.prompts import VERBALIZERS, Verbalizer
from whichfacts.core.selectors import SELECTORS, Selector
from whichfacts.data.sources import user_path
from whichfacts.errors import InputError

ENTRY_POINTS = "whichfacts.plugins"
VARIABLE = "WHICHFACTS_PLUGINS"

F = TypeVar("F", bound=Callable[..., object])
_BUILT_IN = {"selector": frozenset(SELECTORS), "verbalizer": frozenset(VERBALIZERS)}


def register_selector(name: str) -> Callable[[Selector], Selector]:
    """A decorator for a function from `Candidates` to indices into its facts, best first."""
    return _registrar("selector", name, SELECTORS)


def register_verbalizer(name: str) -> Callable[[Verbalizer], Verbalizer]:
    """A decorator for a function from a `Fact` to its line in the prompt."""
    return _registrar("verbalizer", name, VERBALIZERS)


def _registrar(what: str, name: str, registry: dict[str, F]) -> Callable[[F], F]:
    if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
        raise InputError(
            f"A {what} needs a name of letters, digits, - and _, as in "
            f'@register_{what}("mine"); got {name!r}.'
        )
    if name in _BUILT_IN[what]:
        raise InputError(f"{name!r} is a built-in {what}. Register yours under another name.")

    def register(function: F) -> F:
        registry[name] = function
        return function

    return register


def load_plugins() -> None:
    """Run, once each, the installed plugins and the files that `WHICHFACTS_PLUGINS` lists."""
    _load_installed()
    for name in filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)):
        _load_file(user_path(name))


@cache
def _load_installed() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        _run(entry.load, f"The installed plugin {entry.value}")


@cache
def _load_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{VARIABLE} names {path}, which is no file. Correct or unset it.")
    _run(lambda: runpy.run_path(str(path)), f"The plugin {path}")


def _run(load: Callable[[], object], plugin: str) -> None:
    try:
        load()
    except Exception as error:  # it is anyone's code
        raise InputError(f"{plugin} failed to load: {error!r}. Correct or remove it.") from error
