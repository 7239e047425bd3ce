"""Selectors, verbalizers and conditions from outside the package."""

import os
import runpy
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import TypeVar

from whichfacts.core.errors import InputError, unknown
from whichfacts.core.files import user_path

ENTRY_POINTS = "whichfacts.plugins"
VARIABLE = "WHICHFACTS_PLUGINS"

F = TypeVar("F", bound=Callable[..., object])


class Registry(dict[str, F]):
    """Functions by name. Looking up a name that is not here is an `InputError`."""

    def __init__(self, what: str, built_in: Mapping[str, F]) -> None:
        super().__init__(built_in)
        self.what = what
        self.plugged: list[str] = []

    def __missing__(self, name: str) -> F:
        raise unknown(self.what, name, self)

    def known(self, name: str) -> str:
        """`name`, if something is registered under it."""
        self[name]
        return name

    def plug(self, name: str) -> Callable[[F], F]:
        """A decorator that adds a user's function, or replaces their earlier one."""
        if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
            raise InputError(
                f"A {self.what} needs a name of letters, digits, - and _, as in "
                f'@register_{self.what}("mine"); got {name!r}.'
            )
        if name in self and name not in self.plugged:
            raise InputError(
                f"{name!r} is a built-in {self.what}. Register yours under another name."
            )

        def register(function: F) -> F:
            if name not in self.plugged:
                self.plugged.append(name)
            self[name] = function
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
