"""`whichfacts budget`."""

from argparse import ArgumentParser, Namespace

from whichfacts.cli.options import add_limit_options
from whichfacts.cli.setup_options import add_run_options, keywords
from whichfacts.core.errors import InputError, printable
from whichfacts.report.terminal import print_summary
from whichfacts.runs.runner import model_spec
from whichfacts.runs.search import USUAL_KS, USUAL_SELECTORS, find_budget


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `budget`."""
    add_run_options(parser)
    add = parser.add_argument
    add("--check", action="store_true", help="ask afresh; exit with 1 unless that certifies")
    add("--dry-run", action="store_true", help="give the least and most it can cost; send nothing")
    add = parser.add_argument_group("candidates; the first three can be repeated").add_argument
    for flags, metavar, summary in (
        (["--selector"], "NAME", f"or a learned file (default: {', '.join(USUAL_SELECTORS)})"),
        (["-k", "--k"], "N", f"a size in facts (default: {', '.join(map(str, USUAL_KS))})"),
        (["--tokens"], "N", "a size in tokens"),
    ):
        add(*flags, action="append", default=[], metavar=metavar, help=summary)
    add_limit_options(parser)


def run(args: Namespace) -> int:
    """Search, and print what was found. The recommendation comes last."""
    if args.check and args.dry_run:
        raise InputError("A dry run certifies nothing. Give either --dry-run or --check.")
    if not (result := find_budget(**keywords(args))):
        return 0
    print(printable(f"Report: {result.trials.folder}/report.html"))
    print_summary(result)
    asked = {model_spec(name).name for name in args.model}
    certified = {found.model for found in result.recommendations if found.verdict == "sufficient"}
    return int(args.check and not asked <= certified)
