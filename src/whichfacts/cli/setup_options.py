"""The flags that say how problems are put to a model."""

from argparse import ArgumentParser, Namespace
from typing import Any

from whichfacts.cli.options import add_data_options
from whichfacts.subjects.decoding import DEFAULT_MAX_TOKENS
from whichfacts.subjects.serving import CONNECTIONS

_REQUEST_FLAGS = {
    "--max-tokens": f"the limit on a reply (default: the registry's, or {DEFAULT_MAX_TOKENS})",
    "--max-connections": f"requests in flight (default: the registry's, or {CONNECTIONS})",
    "--timeout": "seconds after which a request is sent again",
}


def add_setup_options(parser: ArgumentParser) -> None:
    """Add the flags for the data and the prompt."""
    add_data_options(parser)
    parser.add_argument("--limit", metavar="N", help="use only the first N problems")
    parser.add_argument("--prompt", metavar="FILE", help="a template with {facts} and {question}")
    parser.add_argument(
        "--verbalizer", metavar="NAME", help="how a fact is written (default: plain)"
    )


def add_model_options(parser: ArgumentParser) -> None:
    """Add the flags that override a model's settings."""
    group = parser.add_argument_group("requests")
    for flag, summary in _REQUEST_FLAGS.items():
        group.add_argument(flag, metavar="N", help=summary)


def add_max_cost(parser: ArgumentParser) -> None:
    """Add the limit on spending."""
    parser.add_argument(
        "--max-cost", metavar="USD", help="stop before this run spends more, and report what it has"
    )


def keywords(args: Namespace, *but: str) -> dict[str, Any]:
    """The flags, as keywords for the function that has their names."""
    return {name: value for name, value in vars(args).items() if name not in ("run", *but)}
