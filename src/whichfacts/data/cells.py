"""One value of a table or a JSON record, as text or as a list."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from datetime import datetime, time
from typing import Any

MAX_DEPTH = 50
"""How deeply lists and objects may be nested inside one cell."""

_BULLET = re.compile(r"^(?:[-*•\u2013]|\(?\d{1,2}[.)])\s+")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NUMPY_LIST = re.compile(rf"\[\s*{_QUOTED}(?:\s+{_QUOTED})+\s*\]")


def name_key(name: object) -> str:
    """A column name or key without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def text(value: Any) -> str:
    """`value` as a person would write it; empty for a missing one."""
    if isinstance(value, str):
        whole = value if value.isascii() else value.encode(errors="replace").decode()
        return unicodedata.normalize("NFC", whole).strip()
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
        if isinstance(parsed, list | tuple | dict):
            return parsed
    return value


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
