"""A problem's own messages, with places where its question and its facts go."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

Pieces = tuple[str, ...]
"""A text, a place, a text, and so on. A place is `question`, `facts`, or a section's name."""

ESCAPES: dict[str, Callable[[str], str]] = {
    "": str,
    ":json": lambda value: json.dumps(value, ensure_ascii=False)[1:-1],
    ":ascii": lambda value: json.dumps(value)[1:-1],
    ":csv": lambda value: value.replace('"', '""'),
    ":python": lambda value: repr(value)[1:-1],
}
"""The ways in which a prompt may spell a value."""

PART = re.compile(rf"(\{{\{{|\{{(?:subject|relation|object|description)(?:{'|'.join(ESCAPES)})\}})")
"""In a fact's `form`: one of its parts, as `{subject}` or `{description:json}`, or `{{` for `{`."""


@dataclass(frozen=True)
class Trace:
    """How production puts one problem to its model.

    Attributes:
        user: Empty if the study's template is to be used.
        context: What stands in the place `facts`, where that is a block with sections of its own.
        separators: What stands between two facts, by the name of their place.
    """

    system: Pieces = ()
    user: Pieces = ()
    context: Pieces = ()
    separators: tuple[tuple[str, str], ...] = ()

    def reworded(self, change: Callable[[str], str]) -> Self:
        """The same, with `change` applied to all that is not a place."""
        parts: dict[str, Any] = {
            name: tuple(p if i % 2 else change(p) for i, p in enumerate(getattr(self, name)))
            for name in ("system", "user", "context")
        }
        return replace(self, **parts)

    def to_json(self) -> dict[str, Any]:
        """The form that `from_json` reads."""
        pieces = {name: list(getattr(self, name)) for name in ("system", "user", "context")}
        return pieces | {"separators": dict(self.separators)}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """The trace that `to_json` wrote."""
        system, user, context = (tuple(map(str, record[n])) for n in ("system", "user", "context"))
        separators = tuple((name, str(mark)) for name, mark in record["separators"].items())
        return cls(system, user, context, separators)


def facts_places(pieces: Pieces) -> list[str]:
    """The places in `pieces` where facts go."""
    return [place for place in pieces[1::2] if place != "question"]
