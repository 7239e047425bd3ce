"""`whichfacts explain`."""

from argparse import ArgumentParser, Namespace

from whichfacts.attribution.procedure import DEFAULT_BUDGET
from whichfacts.cli.setup_options import (
    add_max_cost,
    add_model_options,
    add_setup_options,
    keywords,
)
from whichfacts.core.errors import printable
from whichfacts.core.explanation import SIGNALS
from whichfacts.report.explanations import EXPLANATIONS, PRUNED, account, headline
from whichfacts.runs.explain import run_explanations


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `explain`."""
    add = parser.add_argument
    add("--model", "-m", required=True, help="a registry name or an Inspect model")
    add("--out", metavar="DIR", help="a folder or s3:// URL (default: under logs/)")
    add(
        "--budget",
        default=DEFAULT_BUDGET,
        metavar="CALLS",
        help=f"the most calls for one problem (default: {DEFAULT_BUDGET})",
    )
    add("--signal", choices=SIGNALS, help="default: likelihood where the model has it, else text")
    add(
        "--target",
        metavar="TEXT|gold|recorded",
        help="explain this answer in place of the model's own, or what keeps the model from it",
    )
    add("--judge", metavar="MODEL", help="a model that judges whether answers say the same")
    add("--dry-run", action="store_true", help="count requests, tokens and cost; send nothing")
    add_setup_options(parser)
    add("--encoder", metavar="NAME", help="none loads no entailment model to compare answers")
    add_model_options(parser)
    add_max_cost(parser)


def run(args: Namespace) -> int:
    """Explain each problem, and say what was found."""
    if not (found := run_explanations(**keywords(args))):
        return 0
    explanations, folder = found
    problems = ["\n".join(account(explanation)) + "\n" for explanation in explanations]
    written = f"Wrote report.html, {EXPLANATIONS} and {PRUNED} to {folder}"
    print(printable("\n".join([*problems, *headline(explanations), written])))
    return 0
