"""The two ways in which a request can be turned down, and telling the user."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

T = TypeVar("T")


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy, and is all a user sees."""


class NotApplicable(InputError):
    """A condition has no meaning for a graph. A study skips it and reports the message."""


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not one of the `valid` ones."""
    choices = list(valid)
    close = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def one_of(what: str, value: object, valid: Iterable[object]) -> str:
    """`value` in lower case, if it is one of `valid`."""
    name, names = str(value).lower(), list(map(str, valid))
    if name not in names:
        raise unknown(what, value, names)
    return name


def whole_number(what: str, value: object, minimum: int = 1) -> int:
    """`value` as an integer of at least `minimum`, from a number or its digits."""
    digits = str(value).strip()
    if not digits.isdecimal() or int(digits) < minimum:
        raise InputError(f"{what} must be one whole number, {minimum} or more; got {value!r}.")
    return int(digits)


def validated(kind: Callable[..., T], record: object) -> T:
    """The dataclass `kind`, from what a user's file holds. An error names the key, by its path.

    Only this imports pydantic, which `prune` must be able to do without.
    """
    from pydantic import ValidationError

    try:
        value: T = _adapter(kind).validate_python(record)
    except ValidationError as failure:
        error = failure.errors()[0]
        key = ".".join(str(part + 1) if isinstance(part, int) else part for part in error["loc"])
        if error["type"] == "missing":
            raise InputError(f"{key} is missing. Add it.") from None
        wanted = error["msg"].removeprefix("Input ").replace("tuple", "list")
        raise InputError(f"{key} {wanted}; got {error['input']!r}. Correct it.") from None
    return value


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def some(names: Sequence[str], most: int = 20) -> str:
    """`names` for a message, cut short if there are many."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that data cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def tell(*messages: str) -> None:
    """Say how a run is going, on standard error."""
    for message in messages:
        print(printable(message), file=sys.stderr)
