"""CSV, TSV and their kin, with whatever separator and title rows they were saved."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from whichfacts.core.errors import InputError
from whichfacts.core.files import MAX_BYTES, Source, unfenced
from whichfacts.data.table import (
    HEAD_ROWS,
    BadRows,
    Header,
    InputTable,
    ReadOptions,
    Row,
    filled,
    find_header,
)

_SEPARATORS = ("\t", ",", ";", "|")
_DECLARED = re.compile(r'"?sep=(.)"?[^\w\n]*(?=\n)', re.IGNORECASE)
_QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')
_HEAD_CHARACTERS = 2_000_000

_HEADING = re.compile(r"# ([A-Z]+)")


def read(file: Source, options: ReadOptions) -> InputTable:
    """The table under the separator and the header that explain the first rows best."""
    text, source, unnamed = unfenced(file.text), str(file.path), options.unnamed
    csv.field_size_limit(MAX_BYTES - 1)
    separators: Sequence[str] = _SEPARATORS
    if declared := _DECLARED.match(text):
        separators, text = [declared[1]], text[declared.end() :]
    start = text[:_HEAD_CHARACTERS]
    heads = {mark: list(islice(_rows(start, mark, None), HEAD_ROWS)) for mark in separators}
    heads = {mark: head for mark, head in heads.items() if any(filled(row) for _, row in head)}
    headers = {mark: find_header(head, options.expected) for mark, head in heads.items()}
    if not heads:
        raise InputError(f"{source} is empty. It needs a header and at least one row.")
    separator = max(heads, key=lambda mark: _fit(heads[mark], headers[mark]))
    if not headers[separator].known and "\t" in heads and any(len(n) == 1 for n in unnamed):
        separator = "\t"  # the commas in a list of sentences separate nothing
    header = headers[separator]
    names = [" ".join(name.split()) for name in heads[separator][header.index][1]]
    while names and not names[-1]:
        names.pop()
    # One known word among three is more likely a node's name than a header.
    assumed = next((n for n in unnamed if len(n) == len(names) > 2 * header.known), None)
    rows = islice(_rows(text, separator, source), header.index + (not assumed), None)
    checked = _checked(rows, names, not assumed, separator, source, options.bad)
    notes = header.notes(source, "line")
    return InputTable(source, assumed or names, checked, "line", notes, named=not assumed)


def read_sections(file: Source, options: ReadOptions) -> InputTable:
    """LightRAG's export: several tables, each under a line such as `# ENTITIES`.

    It is read as one record, which has the rows of each table under its name.
    """
    csv.field_size_limit(MAX_BYTES - 1)
    tables: dict[str, list[dict[str, str]]] = {}
    rows, header = list[dict[str, str]](), list[str]()
    with file.parsed_as("valid CSV"):
        reader = csv.reader(file.text.splitlines(keepends=True), strict=True)
        for values in filter(any, reader):
            heading = _HEADING.fullmatch(values[0].strip())
            if heading and not any(values[1:]):
                rows, header = tables.setdefault(heading[1].lower(), []), []
            elif not header:
                header = values
            elif len(values) == len(header):
                rows.append(dict(zip(header, values, strict=True)))
            else:
                fault = f"{len(values)} values where its table has {len(header)} columns."
                options.bad.add(f"{file.path}, line {reader.line_num}: {fault}")
    if "relations" in tables:
        tables.pop("relationships", None)  # the same edges again, as the vector store has them
    row = (1, list(tables.values()))
    return InputTable(str(file.path), list(tables), iter([row]), "record", document=[tables])


def _fit(head: Sequence[Row], header: Header) -> tuple[int, bool, float, int]:
    """How well a separator explains the first rows; higher is better."""
    width = len(head[header.index][1])
    even = [len(values) == width for _, values in head[header.index :] if filled(values)]
    share = sum(even) / len(even)
    splits = width > 1 and share > 0.5 and len(header.above) < len(even) + 5
    return header.known, splits, share, -len(header.above)


def _rows(text: str, separator: str, source: str | None) -> Iterator[Row]:
    """The rows and the lines on which they start. Without a `source`, faults are forgiven."""
    if separator in "\t|" and '"' in text and _is_one_row_a_line(text, separator):
        # Such files are often written without quoting, so a lone quote is part of a name.
        for number, line in enumerate(text.split("\n"), 1):
            yield number, [_unquoted(value) for value in line.split(separator)]
        return
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")  # leaner than StringIO
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=bool(source))
    number = 1
    try:
        for values in reader:
            yield number, values
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {number}: a quotation mark is unclosed or misplaced ({error}). "
            'Put the whole value in quotes, and write a quote inside it as "".'
        ) from None


def _is_one_row_a_line(text: str, separator: str) -> bool:
    counts = {line.count(separator) for line in text.split("\n") if line.strip()}
    return len(counts) == 1 and counts != {0}


def _unquoted(value: str) -> str:
    quoted = _QUOTED.fullmatch(value) if '"' in value else None
    return quoted[1].replace('""', '"') if quoted else value


def _checked(
    rows: Iterator[Row], names: list[str], named: bool, separator: str, source: str, bad: BadRows
) -> Iterator[Row]:
    """The rows with content, each of which must have a value for every column and no more."""
    width = len(names)
    for row in rows:
        number, values = row
        if not (values and values[0].strip()) and not filled(values):
            continue
        if len(values) != width and (len(values) < width or filled(values[width:])):
            fault = (
                f"{source}, line {number}: {len(values)} values where the table has {width} "
                f"columns. Give each column a value, and put quotes around any with {separator!r}."
            )
            bad.add(fault)
        elif not named or values != names:  # joined files repeat their header
            yield row
