"""The flags that commands share: which problems to load, and what to certify."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import fields

from whichfacts.core.errors import tell
from whichfacts.core.search_plan import DEFAULT_MAX_LOSS
from whichfacts.data.load import (
    DEFAULT_DATA,
    DEFAULT_EXTRACT,
    DEFAULT_HOPS,
    DEFAULT_MAX_FACTS,
    DataSpec,
)

_FLAGS = {
    "data": ("SRC", f"a file, a hub dataset id, or demo (default: {DEFAULT_DATA})"),
    "graph": ("FILE", "one large graph; --data then holds the questions"),
    "domain": ("FILE", "a domain file, battery or general (default: chosen from the data)"),
    "hops": ("N", f"how far a question's neighbourhood reaches (default: {DEFAULT_HOPS})"),
    "max_facts": ("N", f"the most facts in a neighbourhood (default: {DEFAULT_MAX_FACTS})"),
    "extract": ("SELECTOR", f"what chooses those facts (default: {DEFAULT_EXTRACT})"),
    "chunks": ("N", "add up to N of the index's text chunks that those facts came from"),
    "split": ("NAME", "the split of a hub dataset, or the sheet of a workbook"),
    "revision": ("REV", "the branch, tag or commit of a hub dataset"),
    "encoding": ("NAME", "that of the text files, such as cp1250 (default: told from each file)"),
    "skip_bad_rows": ("", "leave out the rows that cannot be read, and name them"),
}


def add_data_options(parser: ArgumentParser) -> None:
    """Add a flag for each field of `DataSpec`."""
    group = parser.add_argument_group("data")
    for field in fields(DataSpec):
        metavar, summary = _FLAGS[field.name]
        flag = "--" + field.name.replace("_", "-")
        if metavar:
            group.add_argument(flag, metavar=metavar, default=field.default, help=summary)
        else:
            group.add_argument(flag, action="store_true", help=summary)


def add_limit_options(parser: ArgumentParser) -> None:
    """Add the flags that say what a certificate must show."""
    add = parser.add_argument_group("certificate").add_argument
    add(
        "--max-loss",
        type=float,
        metavar="POINTS",
        help="the most that may be lost against the full context, out of 100 "
        f"(default: {DEFAULT_MAX_LOSS:g}; a report keeps a search's own limit)",
    )
    add(
        "--margin",
        type=float,
        metavar="X",
        help="instead, the share of what the graph adds that must be kept, such as 0.8",
    )


def data_spec(args: Namespace) -> DataSpec:
    """What the flags of `add_data_options` ask for."""
    return DataSpec(**{field.name: getattr(args, field.name) for field in fields(DataSpec)})


def print_notes(notes: Iterable[str]) -> None:
    """Tell the user what loading found, on standard error."""
    tell(*(f"note: {note}" for note in notes))
