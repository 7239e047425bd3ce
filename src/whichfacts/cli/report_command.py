"""`whichfacts report`: from any folder of our logs to the results."""

from argparse import ArgumentParser, Namespace

from whichfacts.analysis.model_runs import ReportOptions, named_pairs
from whichfacts.cli.options import add_limit_options
from whichfacts.report.terminal import print_summary
from whichfacts.runs.report import EXPORTS, export, report_logs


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
    add_limit_options(parser)
    add = parser.add_argument_group("analysis").add_argument
    add(
        "--contrast",
        nargs=2,
        metavar=("A", "B"),
        action="append",
        default=[],
        help="also test condition A against B, with correction; may be repeated",
    )
    add(
        "--alpha",
        type=float,
        default=ReportOptions.alpha,
        help="the error rate of tests and intervals (default: %(default)s)",
    )
    add(
        "--seed",
        type=int,
        default=ReportOptions.seed,
        help="of the resampling (default: %(default)s)",
    )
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
    pairs = named_pairs(args.contrast)
    options = ReportOptions(
        args.max_loss,
        args.margin,
        args.alpha,
        args.seed,
        args.paper_zeros,
        args.second_encoder,
        pairs,
    )
    result, out = report_logs(args.log_dirs, args.out, options)
    print_summary(result)
    print(f"Report: {out}/report.html")
    for format_ in dict.fromkeys(args.export):
        print(f"As {format_}: {export(result, out, format_)}")
    return 0
