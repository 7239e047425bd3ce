"""The two ways in which a request can be turned down."""

from collections.abc import Iterable
from difflib import get_close_matches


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
    if (name := str(value).lower()) not in (names := list(map(str, valid))):
        raise unknown(what, value, names)
    return name


def whole_number(what: str, value: object, minimum: int = 1) -> int:
    """`value` as an integer of at least `minimum`, from a number or its digits."""
    digits = str(value).strip()
    if not digits.isdecimal() or int(digits) < minimum:
        raise InputError(f"{what} must be one whole number, {minimum} or more; got {value!r}.")
    return int(digits)
