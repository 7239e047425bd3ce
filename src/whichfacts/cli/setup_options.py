"""The flags that say how problems are put to a model."""

from argparse import ArgumentParser, Namespace
from typing import Any

from whichfacts.cli.options import add_data_options
from whichfacts.models.requests import DEFAULT_MAX_TOKENS
from whichfacts.models.serving import CONNECTIONS

_REQUEST_FLAGS = {
    "--max-tokens": f"the limit on a reply (default: the registry's, or {DEFAULT_MAX_TOKENS})",
    "--max-connections": f"requests in flight (default: the registry's, or {CONNECTIONS})",
    "--timeout": "seconds after which a request is sent again",
}


def add_run_options(parser: ArgumentParser) -> None:
    """Add what `study` and `budget` share: the models, the folder, and who answers and judges."""
    add = parser.add_argument
    add("--model", "-m", action="append", required=True, help="a registry name or an Inspect model")
    add("--out", metavar="DIR", help="a folder or s3:// URL (default: under logs/)")
    add("--solver", metavar="SPEC", help="an Inspect solver: a name, FILE.py or FILE.py@name")
    add("--judge", metavar="MODEL", help="a model that says what is correct, and what is the same")
    add("--encoder", metavar="NAME", help="minilm (the default), mpnet, any encoder's id, or none")
    add("--retry-failed", action="store_true", help="ask again where a reply was empty or blocked")
    add("--replace", action="store_true", help="let new settings displace the folder's results")
    add_max_cost(parser)
    add_setup_options(parser)
    add_model_options(parser)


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
