"""Rows under named columns: what every tabular format is read into."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from statistics import median_high
from typing import Any, Self, TypeVar

from whichfacts.core.errors import InputError
from whichfacts.core.items import name_key

_NAMED = 10

T = TypeVar("T")
Row = tuple[int, Sequence[Any]]
"""A row's number in its file, and one value for each column."""

HEAD_ROWS = 50
"""How many rows are searched for the header."""


class BadRow(InputError):
    """A fault of one row, without which the rest of its file can be read."""


@dataclass
class BadRows:
    """The bad rows of a run. The first stops it, unless they are to be skipped.

    Attributes:
        skip: None for a command that has no such flag.
        skipped: The fault of each, which counts once although its file be read twice.
    """

    skip: bool | None = None
    skipped: dict[str, None] = field(default_factory=dict)

    def add(self, fault: BadRow | str) -> None:
        """Count a row as skipped, or stop."""
        if not self.skip:
            hint = " With --skip-bad-rows it is left out." if self.skip is False else ""
            raise InputError(f"{fault}{hint}") from None
        self.skipped[str(fault)] = None

    @property
    def notes(self) -> list[str]:
        """How many were skipped, and the first of them."""
        faults = list(self.skipped)
        which = f"The first {_NAMED} follow." if len(faults) > _NAMED else ""
        named = [f"Skipped {fault}" for fault in faults[:_NAMED]]
        return [f"Bad rows skipped: {len(faults):,}. {which}".strip(), *named] if faults else []


@dataclass(frozen=True)
class ReadOptions:
    """What a reader is to look for in a file.

    Attributes:
        expected: Column names by which to recognise the header, the separator and the sheet.
        unnamed: The columns to assume, by their number, for a text file without a header.
        sheet: The sheet of a workbook.
    """

    expected: Collection[str]
    unnamed: Sequence[Sequence[str]]
    sheet: str | None
    bad: BadRows


@dataclass(frozen=True)
class InputTable:
    """A table whose rows can be gone through once, so that a large file is never held as rows.

    Attributes:
        source: The file, for messages.
        unit: What the rows' numbers count: `line`, `row` or `record`.
        notes: What a user should be told about the reading.
        named: False if the file has no header, so that the columns were assumed.
        document: The values of a file that nests them, as they were before they were made rows.
    """

    source: str
    columns: Sequence[str]
    rows: Iterator[Row]
    unit: str = "line"
    notes: tuple[str, ...] = ()
    named: bool = True
    document: Sequence[Any] = ()
    bad: BadRows = field(default_factory=BadRows)

    @classmethod
    def from_records(
        cls, source: str, records: Iterable[tuple[int, Any]], unit: str, notes: tuple[str, ...] = ()
    ) -> Self:
        """The table of numbered JSON objects, whose keys may differ in spelling and order."""
        names: dict[str, str] = {}
        keys: dict[str, str] = {}
        keyed = []
        for number, record in records:
            if not isinstance(record, Mapping):
                raise InputError(
                    f"{source}, {unit} {number}: found {str(record)[:40]!r} where an object "
                    'belongs, such as {"question": ..., "triples": [...]}.'
                )
            values: dict[str, Any] = {}
            for name, value in record.items():
                key = keys.get(name) or keys.setdefault(name, name_key(name) or str(name))
                if names.setdefault(key, name) != name and names[key] in record:
                    key = f"{key} {name}"  # such as `id` beside `_id`
                    names.setdefault(key, name)
                values[key] = value
            keyed.append((number, values))
        rows = ((number, [values.get(key) for key in names]) for number, values in keyed)
        return cls(source, list(map(str, names.values())), rows, unit, notes)

    def peek(self, count: int) -> tuple[Self, list[Row]]:
        """A table that still has all rows, and the first `count` of them."""
        head = list(islice(self.rows, count))
        return replace(self, rows=chain(head, self.rows)), head

    def each(self, read: Callable[[int, Sequence[Any]], T]) -> Iterator[tuple[int, T]]:
        """Each row's number and what `read` makes of it. An error there is that row's fault."""
        for number, values in self.rows:
            try:
                yield number, read(number, values)
            except InputError as error:
                located = isinstance(error, BadRow) or str(error).startswith(self.source)
                self.bad.add(str(error) if located else self.error(number, str(error)))

    def find(self, names: Iterable[str]) -> int | None:
        """The position of the column with the first of `names`, in any case and spacing."""
        keys = [name_key(column) for column in self.columns]
        for name in names:
            found = [i for i, key in enumerate(keys) if key and key == name_key(name)]
            exact = [i for i in found if self.columns[i] == name]
            if len(exact or found) > 1:
                raise InputError(f"{self.source} has two columns named {name!r}. Rename one.")
            if found:
                return (exact or found)[0]
        return None

    def has(self, names: Iterable[str]) -> bool:
        """Whether a column has one of `names`."""
        return self.find(names) is not None

    def require(self, what: str, names: Sequence[str], remedy: str = "") -> int:
        """The position of a column that must be there."""
        position = self.find(names)
        if position is None:
            raise self.lacks(f"{what} column", remedy or f"Name it one of: {', '.join(names)}.")
        return position

    def lacks(self, what: str, remedy: str) -> InputError:
        """The error for missing columns, which lists the ones that were found."""
        found = ", ".join(column[:40] for column in self.columns[:60] if column)
        return InputError(f"{self.source} has no {what}. Columns found: {found}. {remedy}")

    def empty(self, what: str) -> InputError:
        """The error for a header without rows."""
        return InputError(f"{self.source} is empty: it has no rows. Add at least one {what}.")

    def error(self, number: int, message: str) -> BadRow:
        """The error for one row."""
        return BadRow(f"{self.source}, {self.unit} {number}: {message}")


def cell(values: Sequence[Any], position: int | None) -> Any:
    """The value in a column that the table may not have."""
    return None if position is None else values[position]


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
        note = f"{source}: skipped as a title above the table: {unit} {numbers}."
        return (note,) if numbers else ()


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
