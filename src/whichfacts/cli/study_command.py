"""`whichfacts study`."""

from argparse import ArgumentParser, Namespace

from whichfacts.api.studies import run_study
from whichfacts.cli.setup_options import (
    add_max_cost,
    add_model_options,
    add_setup_options,
    keywords,
)
from whichfacts.core.printing import printable
from whichfacts.experiments import EXPERIMENTS
from whichfacts.report.terminal import print_summary
from whichfacts.study.presets import PRESETS


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `study`."""
    add = parser.add_argument
    add("--model", "-m", action="append", required=True, help="a registry name or an Inspect model")
    add("--out", metavar="DIR", help="a folder or s3:// URL (default: under logs/)")
    add(
        "--preset", choices=PRESETS, help="quick (the default) finds a budget; paper has everything"
    )
    add("--experiment", action="append", default=[], metavar="NAME", help=", ".join(EXPERIMENTS))
    add(
        "--condition",
        dest="conditions",
        action="append",
        default=[],
        metavar="C",
        help="one, as keep:novelty:3",
    )
    add("--replicates", default=2, metavar="R", help="repeats of each trial (default: 2)")
    add("--dry-run", action="store_true", help="count requests, tokens and cost; send nothing")
    add_setup_options(parser)
    add("--matcher", metavar="NAME", help="terms (the default) or exact")
    add("--encoder", metavar="NAME", help="minilm (the default), mpnet, any encoder's id, or none")
    add("--judge", metavar="MODEL", help="a model that says what is correct, and what is the same")
    add = parser.add_argument_group(
        "your own; a SPEC is a name, FILE.py or FILE.py@name"
    ).add_argument
    add("--solver", metavar="SPEC", help="an Inspect solver for every condition and the reference")
    add("--scorer", action="append", default=[], metavar="SPEC", help="an Inspect scorer to add")
    add(
        "--contrast",
        action="append",
        default=[],
        nargs=2,
        metavar=("A", "B"),
        help="two conditions to run and test against each other",
    )
    add = parser.add_argument_group("long runs").add_argument
    add("--shard", metavar="I/N", help="run the I-th of N shares of the problems")
    add("--retry-failed", action="store_true", help="ask again where a reply was empty or blocked")
    add("--replace", action="store_true", help="let new settings displace the folder's results")
    add("--batch", action="store_true", help="use the provider's batch mode: slower and cheaper")
    add_model_options(parser)
    add_max_cost(parser)


def run(args: Namespace) -> int:
    """Run the study, and print its summary."""
    if result := run_study(**keywords(args)):
        print_summary(result)
        print(printable(f"\nReport: {result.trials.folder}/report.html"))
    return 0
