"""`whichfacts study`."""

from argparse import ArgumentParser, Namespace

from whichfacts.cli.options import add_limit_options
from whichfacts.cli.setup_options import add_run_options, keywords
from whichfacts.core.errors import printable
from whichfacts.experiments import EXPERIMENTS
from whichfacts.report.terminal import print_summary
from whichfacts.runs.plan import PRESETS
from whichfacts.runs.study import run_study


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `study`."""
    add_run_options(parser)
    add_limit_options(parser)
    add = parser.add_argument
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
    add("--matcher", metavar="NAME", help="terms (the default) or exact")
    add(
        "--scorer",
        action="append",
        default=[],
        metavar="SPEC",
        help="an Inspect scorer, as --solver",
    )
    add(
        "--contrast",
        action="append",
        default=[],
        nargs=2,
        metavar=("A", "B"),
        help="two conditions to run and test against each other",
    )
    add("--shard", metavar="I/N", help="run the I-th of N shares of the problems")
    add("--batch", action="store_true", help="use the provider's batch mode: slower and cheaper")


def run(args: Namespace) -> int:
    """Run the study, and print its summary."""
    if result := run_study(**keywords(args)):
        print_summary(result)
        print(printable(f"\nReport: {result.trials.folder}/report.html"))
    return 0
