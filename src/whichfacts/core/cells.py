"""One value of a table or a JSON record, as text or as a list."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from typing import Any

from whichfacts.core.errors import InputError

MAX_DEPTH = 100
"""How deeply lists and objects may be nested."""

_BULLET = re.compile(r"^(?:[-*•\u2013]|\(?\d{1,2}[.)])\s+")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NUMPY_LIST = re.compile(rf"\[\s*{_QUOTED}(?:\s+{_QUOTED})+\s*\]")


@dataclass(frozen=True)
class Unreadable:
    """A cell without a usable value. It is an error only if its column is read."""

    message: str


def name_key(name: object) -> str:
    """A column name or key without its case, spaces and punctuation."""
    return _name_key(str(name))


@lru_cache(maxsize=4096)
def _name_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def text(value: Any) -> str:
    """`value` as a person would write it; empty for a missing one."""
    if isinstance(value, str):
        if value.isascii():
            return value.strip()
        # JSON escapes can spell half a character, which nothing downstream could encode.
        whole = value.encode(errors="replace").decode().replace("\xa0", " ")
        return unicodedata.normalize("NFC", whole).strip()
    if isinstance(value, Unreadable):
        raise InputError(value.message)
    if value is None or value != value:  # NaN differs from itself
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bytes):
        return text(value.decode(errors="replace"))
    if isinstance(value, list | tuple | Mapping):
        return "; ".join(leaves(value))
    return str(value)


def phrase(value: Any) -> str:
    """`text` on one line."""
    return " ".join(text(value).split())


def structure(value: Any) -> Any:
    """The list or object that a cell spells out in JSON or Python; any other value as it is."""
    if not isinstance(value, str):
        return value
    spelled = value.strip()
    if spelled[:1] + spelled[-1:] not in ("[]", "{}", "()"):
        return value
    if _NUMPY_LIST.fullmatch(spelled):  # Python would join these strings into one
        spelled = f"[{', '.join(re.findall(_QUOTED, spelled))}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = parse(spelled)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(parsed, list | tuple | dict) and not too_deep(parsed):
            return parsed
    # A cell that was pasted from a page has no-break spaces, between its entries too.
    retried = structure(spelled.replace("\xa0", " ")) if "\xa0" in spelled else value
    return value if isinstance(retried, str) else retried


def too_deep(value: Any) -> bool:
    """Whether lists and objects are nested in `value` beyond `MAX_DEPTH`."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = (
            entry.values() if isinstance(entry, dict) else entry
            for entry in level
            if isinstance(entry, list | tuple | dict)
        )
        if not (level := [inner for container in containers for inner in container]):
            return False
    return True


def items(value: Any, separator: str = "") -> list[str]:
    """The entries of a cell that holds a list, be it a real one, spelled out, or separated."""
    value = structure(value)
    if isinstance(value, list | tuple | Mapping):
        return list(leaves(value))
    whole = text(value)
    if separator == ",":  # not the commas of "1,3-dioxolane" or "(Ni, Co)"
        parts = re.split(r"(?:(?<!\d),|,(?!\d))(?![^()]*\))", whole)
    else:
        parts = whole.split(separator) if separator else [whole]
    if separator == "\n":
        parts = [_BULLET.sub("", part.strip()) for part in parts]
    return [entry for part in parts if (entry := phrase(part))]


def leaves(value: Any, name: str = "") -> Iterator[str]:
    """The plain values inside nested lists and objects, as `key: value` where they have a key."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from leaves(inner, phrase(key))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from leaves(inner, name)
    elif leaf := phrase(value):
        yield f"{name}: {leaf}" if name else leaf
