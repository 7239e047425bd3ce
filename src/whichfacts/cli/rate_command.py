"""`whichfacts rate`: sheets for blind rating, out and back in."""

import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import fsspec

from whichfacts.cli.options import print_notes
from whichfacts.core.errors import InputError, whole_number
from whichfacts.core.files import write_atomic
from whichfacts.rating.blank import sheet_csv, sheet_xlsx
from whichfacts.rating.filled import read_filled
from whichfacts.rating.sheet import draw_sheet
from whichfacts.rating.stored import read_keys, save_key, save_ratings

WRITERS = {".xlsx": sheet_xlsx, ".csv": sheet_csv}


def add_arguments(parser: ArgumentParser) -> None:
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


def run(args: Namespace) -> int:
    args.action(args)
    return 0


def _export(args: Namespace) -> None:
    from whichfacts.study.logs import read_trials  # importing a sheet has no need of Inspect

    write = WRITERS.get(Path(args.out or "sheet.xlsx").suffix.lower())
    if write is None:
        raise InputError(f"--out {args.out} must be a file whose name ends in .xlsx or .csv.")
    wanted, seed = whole_number("--problems", args.problems), whole_number("--seed", args.seed, 0)
    trials = read_trials(args.log_dir)
    sheet = draw_sheet(
        trials, problems=wanted, conditions=args.condition, models=args.model, seed=seed
    )
    out = args.out or f"sheet-{sheet.id}.xlsx"
    filesystem, location = fsspec.url_to_fs(out)
    if filesystem.exists(location):
        raise InputError(f"{out} exists, and may hold ratings. Name another file with --out.")
    key = save_key(args.log_dir, sheet)
    write_atomic(out, write(sheet))
    drawn = len({row.problem for row in sheet.rows})
    short = ", all that have every output" if drawn < wanted else ""
    print(f"Sheet: {out} (problems: {drawn}{short}). Give each rater a copy.")
    print(f"Key:   {key}. Keep it, and the report, from the raters.")
    print(f"Then:  whichfacts rate import {shlex.quote(args.log_dir)} FILLED_SHEET --rater NAME")


def _import(args: Namespace) -> None:
    key = read_keys(args.log_dir)
    if not key:
        raise InputError(
            f"{args.log_dir} holds no rating key. Name the folder of logs that was given to "
            "`whichfacts rate export` first, then the sheets."
        )
    named = args.rater or args.split
    filled = {path: read_filled(path, key, named or path.stem, args.split) for path in args.sheets}
    ratings = [rating for sheet in filled.values() for rating in sheet.ratings]
    new = save_ratings(args.log_dir, ratings, correct=args.replace)
    for path, sheet in filled.items():
        rater, answered = sheet.ratings[0].rater, len(sheet.ratings)
        print(
            f"{str(path)!r}: {rater!r} filled {answered} cells and left {sheet.unanswered} empty."
        )
        print_notes(sheet.notes)
    given = {s.ratings[0].rater: {replace(r, rater="") for r in s.ratings} for s in filled.values()}
    print_notes(
        f"{one} and {other} gave the same answers throughout. Is one file a copy?"
        for one, other in combinations(given, 2)
        if given[one] == given[other]
    )
    print(f"New ratings: {new}. See them with: whichfacts report {shlex.quote(args.log_dir)}")
