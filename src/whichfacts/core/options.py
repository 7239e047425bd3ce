"""An option is declared once, as a field of a dataclass. Its flag and its keyword follow."""

from collections.abc import Callable, Mapping
from dataclasses import field, fields
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

from whichfacts.core.errors import unknown

Keywords = ParamSpec("Keywords")
Options = TypeVar("Options")
Returned = TypeVar("Returned")


def option(metavar: str, help: str, default: Any = None, **settings: Any) -> Any:
    """A field that is also a flag, with the same name.

    Args:
        default: `dataclasses.MISSING` makes it required.
        settings: More for argparse's `add_argument`; and `flags`, to spell it otherwise.
    """
    return field(default=default, metadata={"metavar": metavar, "help": help, **settings})


def repeatable(metavar: str | tuple[str, ...], help: str, **settings: Any) -> Any:
    """An `option` whose flag can be repeated."""
    metadata = {"metavar": metavar, "help": help, "action": "append", **settings}
    return field(default=(), metadata=metadata)


def switch(help: str) -> Any:
    """An `option` whose flag takes no value."""
    return field(default=False, metadata={"help": help, "action": "store_true"})


def checked_options(kind: Callable[..., Options], given: Mapping[str, Any]) -> Options:
    """The dataclass `kind`, from a user's keywords."""
    names = signature(kind).parameters
    for name in given:
        if name not in names:
            raise unknown("parameter", name, names)
    return kind(**given)


def options_in(source: object, kind: type[Options]) -> Options:
    """The dataclass `kind`, from the attributes of parsed flags or of a wider dataclass."""
    names = (own.name for own in fields(kind))  # type: ignore[arg-type]
    return kind(**{name: getattr(source, name) for name in names if hasattr(source, name)})


def keywords_of(
    kind: Callable[Keywords, Options],
) -> Callable[[Callable[[Options], Returned]], Callable[Keywords, Returned]]:
    """Have a function of the dataclass `kind` take its fields as keywords. None is the default."""

    def decorate(function: Callable[[Options], Returned]) -> Callable[Keywords, Returned]:
        @wraps(function)
        def call(**given: Any) -> Returned:
            stated = {name: value for name, value in given.items() if value is not None}
            return function(checked_options(kind, stated))

        keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in signature(kind).parameters.values()]
        vars(call)["__signature__"] = signature(function).replace(parameters=keywords)
        return call  # type: ignore[return-value]

    return decorate
