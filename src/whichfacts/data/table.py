"""Rows under named columns: what every tabular format is read into."""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from statistics import median_high
from string import ascii_uppercase
from typing import Any, Self, TypeVar

from whichfacts.core.errors import InputError
from whichfacts.core.items import name_key, phrase, structure

_NAMED = 10
_PRINTED = re.compile(r"(?s)\s*\[?[A-Za-z]+\((?:\w+=|\[).*\)\]?\s*")

T = TypeVar("T")
Row = tuple[int, Sequence[Any]]
"""A row's number in its file, and one value for each column."""

HEAD_ROWS = 50
"""How many rows are searched for the header."""


@dataclass
class BadRows:
    """The bad rows of a run. The first stops it, unless they are to be skipped.

    Attributes:
        skip: None for a command that has no such flag.
        skipped: The fault of each, which counts once although its file be read twice.
    """

    skip: bool | None = None
    skipped: dict[str, None] = field(default_factory=dict)

    def add(self, fault: InputError | str) -> None:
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
class InputRow:
    """A row of a table of problems. Indexed by a name that `--field` takes, it gives that value.

    Attributes:
        given: Its columns, as they were.
        sources: The fields among those that each name is read from.
    """

    number: int
    given: Mapping[str, Any]
    values: Mapping[str, Any]
    sources: Mapping[str, Sequence[str]]

    def __getitem__(self, name: str) -> Any:
        return self.values.get(name)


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

    def record(self, values: Sequence[Any]) -> dict[str, Any]:
        """A row's values by the names of their columns."""
        return {name: value for name, value in zip(self.columns, values, strict=False) if name}

    def each(
        self, rows: Iterable[InputRow], read: Callable[[InputRow], T]
    ) -> Iterator[tuple[InputRow, T]]:
        """Each of its `rows` and what `read` makes of it. An error there is that row's fault."""
        for row in rows:
            try:
                yield row, read(row)
            except InputError as error:
                located = str(error).startswith(self.source)
                self.bad.add(str(error) if located else self.error(row.number, str(error)))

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

    def error(self, number: int, message: str) -> InputError:
        """The error for one row."""
        return InputError(f"{self.source}, {self.unit} {number}: {message}")


def cell(values: Sequence[Any], position: int | None) -> Any:
    """The value in a column that the table may not have."""
    return None if position is None else values[position]


def parsed(value: Any) -> Any:
    """The `structure` of a cell, which may also be printed objects: `[Document(text='...')]`."""
    if not (isinstance(value, str) and _PRINTED.fullmatch(value)):
        return structure(value)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _literal(ast.parse(value.strip(), mode="eval").body)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return value


def is_printed(value: Any) -> bool:
    """Whether `value` is a list of objects as Python prints it."""
    return isinstance(value, str) and value.startswith("[") and bool(_PRINTED.fullmatch(value))


def _literal(node: ast.expr) -> Any:
    """Nothing is run: a call stands for its keywords, or for the list that `array` is given."""
    if isinstance(node, ast.Call):
        keywords = {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
        return _literal(node.args[0]) if node.args else {"type": ast.unparse(node.func)} | keywords
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_literal, node.elts))
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)


def options_in(value: Any) -> dict[str, str]:
    """The options of a multiple-choice question by their labels; nothing if `value` is none."""
    value = parsed(value)
    if isinstance(value, str):
        value = value.split(next((mark for mark in "\n|" if mark in value), ";"))
    if isinstance(value, Mapping) and isinstance(value.get("text"), list):
        value = dict(zip(value.get("label") or ascii_uppercase, value["text"], strict=False))
    if isinstance(value, list | tuple):
        value = dict(zip(ascii_uppercase, value, strict=False))
    if not isinstance(value, Mapping) or len({str(key)[:-1] for key in value}) > 1:
        return {}
    entries = {
        str(key)[-1:].upper(): own.get("text", own) if isinstance(own, Mapping) else own
        for key, own in value.items()
    }
    if any(isinstance(own, list | Mapping) for own in entries.values()):
        return {}
    texts = {label: phrase(own) for label, own in entries.items() if phrase(own)}
    bare = {k: re.sub(rf"(?i)^\(?{re.escape(k)} ?[.):]\s*", "", own) for k, own in texts.items()}
    return bare if all(bare[label] != texts[label] for label in texts) else texts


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
