"""Finding the header among the first rows of a sheet or a text file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_high

from whichfacts.core.cells import name_key
from whichfacts.data.table import Row

HEAD_ROWS = 50
"""How many rows are searched for the header."""


@dataclass(frozen=True)
class Header:
    """Where a table starts.

    Attributes:
        index: The position among the rows that were searched.
        known: How many of its cells are expected column names.
        above: The numbers of the rows with content that come before it.
    """

    index: int
    known: int
    above: tuple[int, ...]

    def notes(self, source: str, unit: str) -> tuple[str, ...]:
        """Says what was skipped, so that no row is ever dropped in silence."""
        numbers = ", ".join(map(str, self.above))
        return (f"{source}: skipped as a title above the table: {unit} {numbers}.",) * bool(numbers)


def filled(values: Sequence[object]) -> int:
    """How many cells of a row have content."""
    return sum(value is not None and bool(str(value).strip()) for value in values)


def find_header(head: Sequence[Row], expected: Collection[str]) -> Header:
    """The row with most `expected` names or, if none has any, the first of the table's width.

    Only what cannot be data is passed over: narrower rows, rows set off by an empty one, and a
    single row of group names.
    """
    keys = {name_key(name) for name in expected}
    widths = [filled(values) for _, values in head]
    known = [len(keys & {name_key(value) for value in values}) for _, values in head]

    def could_be_header(i: int) -> bool:
        telling = {key for key in map(name_key, head[i][1]) if len(key) > 2} & keys
        as_wide = sum(width >= widths[i] for width in widths[:i])
        return not as_wide or not widths[i - 1] or (as_wide == 1 and len(telling) > 1)

    named = [i for i in range(len(head)) if known[i] and could_be_header(i)]
    usual = median_high([width for width in widths if width] or [0])
    # The index column that pandas writes has no name.
    wide = (i for i, width in enumerate(widths) if width + (not filled(head[i][1][:1])) >= usual)
    first_wide = next((i for i in wide if widths[i]), 0)
    index = max(named, key=lambda i: (known[i], widths[i]), default=first_wide)
    if known[index] == 1 and widths[index] < usual - 1:  # a title that happens to be "Questions"
        index = first_wide
    return Header(index, known[index], tuple(head[i][0] for i in range(index) if widths[i]))
