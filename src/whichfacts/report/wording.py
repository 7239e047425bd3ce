"""How numbers, lists and the terminal's tables are written. It is quick to import."""

from collections.abc import Container, Iterable, Mapping, Sequence
from math import ceil, isnan
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

import regex
from rich.console import Console
from rich.table import Table
from rich.text import Text

from whichfacts.core.conditions import Condition

if TYPE_CHECKING:
    from whichfacts.core.stats import Estimate

_CONTROL = regex.compile(r"[\p{Cc}\p{Cs}\p{Bidi_Control}]")

KEEPS = {
    "paths": "the chains of facts that lead from the question's entities to what it asks for",
    "sentences": "the sentences that bear on the question, word for word",
    "order": "the first facts, as the retriever gave them",
    "bm25": "the facts that share the rarest words with the question",
    "novelty": "the facts that say the most beyond the question",
    "semantic": "the facts that the paper's ranker puts first, by shared words and role",
    "dense": "the facts that an encoder finds nearest to the question",
    "rerank": "the facts that a cross-encoder scores highest",
    "degree": "the facts between the best connected entities",
    "betweenness": "the facts that the most shortest paths cross",
    "pagerank": "the facts between the entities of highest PageRank",
}
"""What each selector keeps."""


def figure(estimate: "Estimate", spec: str = ".2f") -> str:
    """An estimate with its interval, as in "0.43 (0.38 to 0.48)"."""
    if isnan(estimate.value):
        return "undefined"
    value, low, high = (
        format(number, spec.replace(".", "z."))
        for number in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} (no interval)" if isnan(estimate.low) else f"{value} ({low} to {high})"


def count(n: int, noun: str) -> str:
    """A number of things, as in "1 fact" or "1,200 facts"."""
    return f"{n:,} {noun.removesuffix('s')}{'' if n == 1 else 's'}"


def points(value: float) -> str:
    """A loss, as in "4.3 points"."""
    return f"{round(value, 1):zg} point{'' if round(value, 1) == 1 else 's'}"


def rounded_up(bound: float) -> float:
    """A bound to a tenth of a point, such that "at most" stays true."""
    return ceil(round(10 * bound, 1)) / 10


def sized(condition: Condition) -> str:
    """What a selector keeps, as in "4 facts by paths"."""
    assert condition.selection
    _, selector, budget = condition.selection
    return f"{count(budget.size, 'tokens' if budget.in_tokens else 'facts')} by {selector}"


def shareable(origin: Mapping[str, str]) -> dict[str, str]:
    """Where the problems came from, with files' names for their paths: people share pages."""
    on_the_hub = "revision" in origin
    paths = origin.keys() & ({"graph"} if on_the_hub else {"graph", "source"})
    # This kind of path splits at either slash, whichever system wrote the logs.
    return {k: PureWindowsPath(v).name if k in paths else v for k, v in origin.items()}


def listed(items: Iterable[object], limit: int = 6) -> str:
    """Items as in "a, b and c", or "a, b and 4 more"."""
    names = list(map(str, items))
    if len(names) > limit + 1:
        names[limit:] = [f"{len(names) - limit} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sentence(text: str, end: str = ".") -> str:
    """`text` with a capital and a full stop."""
    return text[:1].upper() + text[1:] + end


def plain_text(text: str, style: str = "") -> Text:
    """Text that can neither be markup nor move the cursor."""
    return Text(_CONTROL.sub(" ", text), style)


def rich_table(
    rows: Iterable[Sequence[str]], header: Sequence[str] = (), right: Container[int] = ()
) -> Table:
    """A table for the terminal, with the columns numbered in `right` set flush right."""
    table = Table(box=None, show_header=bool(header), pad_edge=False)
    for name in header:
        table.add_column(plain_text(name))
    for row in rows:
        table.add_row(*map(plain_text, row))
    for number, column in enumerate(table.columns):
        column.overflow = "fold"
        if number in right:
            column.justify, column.no_wrap = "right", True
    return table


def aligned(
    rows: Iterable[Sequence[str]], header: Sequence[str] = (), right: Container[int] = ()
) -> str:
    """The same as plain text, a line for each row however long, so that it can be searched."""
    lines = Console(width=10**6).render_lines(rich_table(rows, header, right), pad=False)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)
