"""Rows under named columns: what every tabular format is read into."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, Self, TypeVar

from whichfacts.core.cells import name_key
from whichfacts.core.errors import InputError
from whichfacts.data.bad_rows import BadRow, BadRows

T = TypeVar("T")
Row = tuple[int, Sequence[Any]]
"""A row's number in its file, and one value for each column."""


@dataclass(frozen=True)
class Wanted:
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
class Table:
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
                    names.setdefault(key := f"{key} {name}", name)  # such as `id` beside `_id`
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
            except BadRow as fault:
                self.bad.meet(fault)
            except InputError as error:
                located = str(error).startswith(self.source)
                self.bad.meet(BadRow(error) if located else self.error(number, str(error)))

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

    def require(self, what: str, names: Sequence[str], remedy: str = "") -> int:
        """The position of a column that must be there."""
        if (position := self.find(names)) is None:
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
