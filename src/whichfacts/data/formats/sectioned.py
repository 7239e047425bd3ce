"""Several CSV tables in one file, each under a line such as `# ENTITIES`: LightRAG's export."""

import csv
import re

from whichfacts.core.files import MAX_BYTES, Source
from whichfacts.data.table import BadRow, InputTable, ReadOptions

_HEADING = re.compile(r"# ([A-Z]+)")


def read(file: Source, wanted: ReadOptions) -> InputTable:
    """One record, which has the rows of each table under its name."""
    csv.field_size_limit(MAX_BYTES - 1)
    tables: dict[str, list[dict[str, str]]] = {}
    rows, header = list[dict[str, str]](), list[str]()
    with file.parsed_as("valid CSV"):
        reader = csv.reader(file.text.splitlines(keepends=True), strict=True)
        for values in filter(any, reader):
            if (heading := _HEADING.fullmatch(values[0].strip())) and not any(values[1:]):
                rows, header = tables.setdefault(heading[1].lower(), []), []
            elif not header:
                header = values
            elif len(values) == len(header):
                rows.append(dict(zip(header, values, strict=True)))
            else:
                fault = f"{len(values)} values where its table has {len(header)} columns."
                wanted.bad.meet(BadRow(f"{file.path}, line {reader.line_num}: {fault}"))
    if "relations" in tables:
        tables.pop("relationships", None)  # the same edges again, as the vector store has them
    row = (1, list(tables.values()))
    return InputTable(str(file.path), list(tables), iter([row]), "record", document=[tables])
