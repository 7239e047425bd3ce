"""What `selectors` and `learn` share: their problems, and their table."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from whichfacts.cli.options import add_data_options, data_spec, print_notes
from whichfacts.core.domain import Corpus
from whichfacts.core.errors import printable, whole_number
from whichfacts.runs.learn import load_problems
from whichfacts.selectors.recall import SelectorRecall

_SHARES = {"evidence": "evidence", "all_evidence": "all of it", "answer_present": "answer present"}


def add_problem_options(parser: ArgumentParser) -> None:
    """Add the flags for the data."""
    add_data_options(parser)
    parser.add_argument("--limit", metavar="N", help="use only the first N problems")


def problems_of(args: Namespace) -> Corpus:
    """What those flags ask for. Notes go to standard error."""
    limit = None if args.limit is None else whole_number("--limit", args.limit)
    corpus = load_problems(data_spec(args), limit)
    print_notes(corpus.notes)
    return corpus


def print_table(rows: Sequence[SelectorRecall]) -> None:
    """Print a block for each size, the best first, without the measures that have no labels."""
    shares = {name: label for name, label in _SHARES.items() if getattr(rows[0], name) is not None}
    width = max(len(row.selector) for row in rows) + 2
    for size in dict.fromkeys((row.size, row.unit) for row in rows):
        heading = "{} {}".format(*size) if size != (1, "facts") else "1 fact"
        width = max(width, len(heading))
        print(f"\n{heading:<{width}}", *shares.values(), "tokens", sep="  ")
        block = [row for row in rows if (row.size, row.unit) == size]
        for row in sorted(block, key=lambda row: [-getattr(row, name) for name in shares]):
            cells = [f"{getattr(row, name):{len(label)}.2f}" for name, label in shares.items()]
            name = printable(f"  {row.selector}")
            print(f"{name:<{width}}", *cells, f"{row.tokens:6.0f}", sep="  ")
