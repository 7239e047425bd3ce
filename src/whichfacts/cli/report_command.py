"""`whichfacts report`: from any folder of our logs to the results."""

import posixpath
from argparse import ArgumentParser, Namespace

import fsspec

from whichfacts.analysis.result import Options
from whichfacts.core.errors import InputError
from whichfacts.rating.stored import read_ratings
from whichfacts.report.terminal import print_summary
from whichfacts.report.writing import EXPORTS, export, write_results
from whichfacts.study.logs import read_trials


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("log_dirs", metavar="LOG_DIR", nargs="+", help="a folder or URL; subfolders are read too")
    add("--out", metavar="DIR", help="where to write the report (default: the first LOG_DIR)")
    add(
        "--export",
        choices=EXPORTS,
        action="append",
        default=[],
        help="also write each figure as pdf or svg, or each table as tex; may be repeated",
    )
    add = parser.add_argument_group("analysis").add_argument
    add(
        "--margin",
        type=float,
        default=Options.margin,
        help="the recovery that a budget must be shown to exceed (default: %(default)s)",
    )
    add(
        "--alpha",
        type=float,
        default=Options.alpha,
        help="the error rate of tests and intervals (default: %(default)s)",
    )
    add("--seed", type=int, default=Options.seed, help="of the resampling (default: %(default)s)")
    add(
        "--paper-zeros",
        action="store_true",
        help="count a score against an empty graph as 0, as the paper does",
    )
    add(
        "--second-encoder",
        metavar="NAME",
        help="also measure distances with this encoder, such as mpnet; nothing is generated",
    )


def run(args: Namespace) -> int:
    options = Options(args.margin, args.alpha, args.seed, args.paper_zeros, args.second_encoder)
    trials = read_trials(*args.log_dirs)
    out = (args.out or _folder(args.log_dirs[0])).rstrip("/")
    filesystem, path = fsspec.url_to_fs(out)
    if filesystem.isfile(path):
        raise InputError(f"{out} is a file. Give --out a folder, into which report.html will go.")
    result = write_results(trials, out, options, read_ratings(*args.log_dirs))
    print_summary(result)
    print(f"\nReport: {out}/report.html")
    for format_ in dict.fromkeys(args.export):
        print(f"As {format_}: {export(result, out, format_)}")
    return 0


def _folder(location: str) -> str:
    """`location`, or the folder that it is in if it is a single log."""
    filesystem, path = fsspec.url_to_fs(location)
    return (posixpath.dirname(location) or ".") if filesystem.isfile(path) else location
