"""The flags that say how problems are put to a model and scored."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import cast

from whichfacts.cli.options import add_data_options, print_notes
from whichfacts.core.errors import whole_number
from whichfacts.core.facts import Problem
from whichfacts.experiments.harness.setup import Options, Setup
from whichfacts.subjects.decoding import DEFAULT_MAX_TOKENS
from whichfacts.subjects.registry import ModelSpec, resolve
from whichfacts.subjects.serving import CONNECTIONS

_CONFIG_FLAGS = {
    "max_tokens": (
        "--max-tokens",
        f"the limit on a reply (default: the registry's, or {DEFAULT_MAX_TOKENS})",
    ),
    "max_connections": (
        "--max-connections",
        f"requests in flight (default: the registry's, or {CONNECTIONS})",
    ),
    "attempt_timeout": ("--timeout", "seconds after which a request is sent again"),
}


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


def add_model_options(parser: ArgumentParser) -> None:
    """Add the flags that override a model's settings."""
    group = parser.add_argument_group("requests")
    for name, (flag, summary) in _CONFIG_FLAGS.items():
        group.add_argument(flag, dest=name, metavar="N", help=summary)


def model_spec(model: str, args: Namespace) -> ModelSpec:
    """The settings of `model`, with those that the flags override."""
    spec = resolve(model)
    given = {
        name: whole_number(flag, getattr(args, name))
        for name, (flag, _) in _CONFIG_FLAGS.items()
        if getattr(args, name) is not None
    }
    return replace(
        spec,
        config={**spec.config, **given, **({"batch": True} if vars(args).get("batch") else {})},
    )
