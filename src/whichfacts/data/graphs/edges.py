"""What every graph format is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from whichfacts.core.cells import items, phrase
from whichfacts.data.bad_rows import BadRows

Edge = tuple[str, str, str, str]
"""Subject, relation, object and description."""

RELATED = "is related to"
IS_A = "is a"


@dataclass
class Findings:
    """What a reader learns beside the edges. It is complete once they have all been read.

    Attributes:
        values: Objects that are a number, a type or a text rather than an entity.
        aliases: Other names by which a question may call a node, as (alias, name).
        notes: What a user should be told about the reading.
        labels: The name of each node that an answer may give by an opaque id, such as `Q42`.
        left_out: The properties that may state something, but were taken for a program's own.
        chunks: The texts that the graph was made from, by id.
        sources: The ids of the chunks that each edge came from; None unless they are wanted.
    """

    values: set[str] = field(default_factory=set)
    aliases: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)
    chunks: dict[str, str] = field(default_factory=dict)
    sources: dict[Edge, list[str]] | None = None
    bad: BadRows = field(default_factory=BadRows)

    def sourced(self, edge: Edge, chunk_ids: Any) -> Edge:
        """`edge`, which came from the chunks that a cell lists."""
        if self.sources is not None and chunk_ids:
            ids = (id_ for entry in items(chunk_ids, "<SEP>") for id_ in entry.split(","))
            self.sources.setdefault(edge, []).extend(map(clean, ids))
        return edge

    def attribute(self, subject: str, relation: str, value: str, description: str = "") -> Edge:
        """An edge that ends in a value."""
        self.values.add(value)
        return subject, relation, value, description


def clean(value: Any) -> str:
    """A name or description without the quotes and `<SEP>` that LightRAG leaves in it."""
    # Most names are plain ASCII, and a large graph has millions.
    whole = " ".join(value.split()) if type(value) is str and value.isascii() else phrase(value)
    if '"' not in whole and "<SEP>" not in whole:
        return whole
    return " ".join(dict.fromkeys(filter(None, map(_unquoted, whole.split("<SEP>")))))


def _unquoted(part: str) -> str:
    part = part.strip()
    if part.startswith('"') and part.endswith('"'):
        return part[1:-1].strip()
    return part.strip('"') if part.count('"') == 1 and not part[-2:-1].isdigit() else part


def distinct_names(wanted: Iterable[tuple[Any, str, str]], found: Findings) -> dict[Any, str]:
    """The name of each (key, name, qualifier), so that namesakes stay separate nodes."""
    groups: dict[str, list[tuple[Any, str]]] = {}
    for key, name, qualifier in wanted:
        groups.setdefault(name, []).append((key, qualifier))
    names = {}
    for name, group in groups.items():
        for key, qualifier in group:
            names[key] = name if len(group) == 1 else f"{name} ({qualifier})"
            if len(group) > 1:
                found.aliases.append((name, names[key]))
    return names
