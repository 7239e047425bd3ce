"""The flags that say how problems are put to a model and scored."""

from argparse import ArgumentParser, Namespace
from typing import cast

from whichfacts.cli.options import add_data_options, print_notes
from whichfacts.core.facts import Problem
from whichfacts.errors import whole_number
from whichfacts.evals.options import Options, Setup


def add_setup_options(parser: ArgumentParser) -> None:
    """Add the flags for the data and the prompt."""
    add_data_options(parser)
    parser.add_argument("--limit", metavar="N", help="use only the first N problems")
    parser.add_argument("--prompt", metavar="FILE", help="a template with {facts} and {question}")
    parser.add_argument(
        "--verbalizer", metavar="NAME", help="how a fact is written (default: plain)"
    )


def load_setup(args: Namespace) -> tuple[Setup, tuple[Problem, ...]]:
    """What the flags ask for, and the problems within `--limit`. Notes go to standard error."""
    limit = None if args.limit is None else whole_number("--limit", args.limit)
    given = {n: v for n, v in vars(args).items() if n in Options.__annotations__ and v is not None}
    setup = Setup.load(args.data, cast(Options, given))
    print_notes(setup.corpus.notes)
    return setup, setup.corpus.problems[:limit]
