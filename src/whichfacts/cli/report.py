"""`report` and `rate`: from a folder of logs to results, and to sheets for blind rating."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.cli import add_flags, print_notes
from whichfacts.core.errors import whole_number
from whichfacts.core.options import options_in
from whichfacts.report.terminal import print_summary
from whichfacts.runs.report import EXPORTS, export, export_sheet, import_sheets, report_logs, twins


def report_flags(parser: ArgumentParser) -> None:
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
    add_flags(parser, ReportOptions)


def report_command(args: Namespace) -> int:
    """Write the report, and print its summary."""
    result, out = report_logs(args.log_dirs, args.out, options_in(args, ReportOptions))
    print_summary(result, out)
    print(f"Report: {out}/report.html")
    for format_ in dict.fromkeys(args.export):
        print(f"As {format_}: {export(result, out, format_)}")
    return 0


def rate_flags(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    export = actions.add_parser(
        "export", help="write a blind sheet, and keep its key with the logs"
    )
    export.set_defaults(action=_export)
    add = export.add_argument
    add("log_dir", metavar="LOG_DIR", help="the study's folder")
    add("--out", metavar="FILE", help="the sheet, .xlsx or .csv (default: sheet-ID.xlsx)")
    add("--problems", metavar="N", default=10, help="how many to draw at random (default: 10)")
    add(
        "--condition",
        metavar="C",
        action="append",
        default=[],
        help="a condition to rate; repeat it (default: none, keep:semantic:8 and full)",
    )
    add("--model", metavar="M", action="append", default=[], help="rate only these models")
    add("--seed", metavar="N", default=0, help="another seed gives another draw and order")

    import_ = actions.add_parser("import", help="check filled sheets and add them to the study")
    import_.set_defaults(action=_import)
    add = import_.add_argument
    add("log_dir", metavar="LOG_DIR", help="the folder from which the sheets were exported")
    add("sheets", metavar="SHEET", nargs="+", type=Path, help="a filled sheet for each rater")
    add("--rater", metavar="NAME", help="who filled them in (default: each file's name)")
    add("--split", metavar="TAB", help="the tab of a workbook that has one for each rater")
    add(
        "--replace",
        action="store_true",
        help="let changed answers supersede a rater's earlier ones",
    )


def rate_command(args: Namespace) -> int:
    args.action(args)
    return 0


def _export(args: Namespace) -> None:
    wanted, seed = whole_number("--problems", args.problems), whole_number("--seed", args.seed, 0)
    sheet, out, key = export_sheet(args.log_dir, args.out, wanted, args.condition, args.model, seed)
    drawn = len({row.problem for row in sheet.rows})
    short = ", all that have every output" if drawn < wanted else ""
    print(f"Sheet: {out} (problems: {drawn}{short}). Give each rater a copy.")
    print(f"Key:   {key}. Keep it, and the report, from the raters.")
    print(f"Then:  whichfacts rate import {shlex.quote(args.log_dir)} FILLED_SHEET --rater NAME")


def _import(args: Namespace) -> None:
    filled, new = import_sheets(args.log_dir, args.sheets, args.rater, args.split, args.replace)
    for path, sheet in filled.items():
        rater, answered = sheet.ratings[0].rater, len(sheet.ratings)
        print(
            f"{str(path)!r}: {rater!r} filled {answered} cells and left {sheet.unanswered} empty."
        )
        print_notes(sheet.notes)
    for one, other in twins(filled.values()):
        print_notes([f"{one} and {other} gave the same answers throughout. Is one file a copy?"])
    print(f"New ratings: {new}. See them with: whichfacts report {shlex.quote(args.log_dir)}")
