"""Sheets out of a study's folder, and back into it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import fsspec

from whichfacts.core.errors import InputError
from whichfacts.core.files import write_atomic
from whichfacts.rating.blank import sheet_csv, sheet_xlsx
from whichfacts.rating.filled import Filled, read_filled
from whichfacts.rating.sheet import Sheet, draw_sheet
from whichfacts.rating.stored import read_keys, save_key, save_ratings

WRITERS = {".xlsx": sheet_xlsx, ".csv": sheet_csv}


def export_sheet(
    log_dir: str,
    out: str | None,
    problems: int,
    conditions: Sequence[str],
    models: Sequence[str],
    seed: int,
) -> tuple[Sheet, str, str]:
    """Draw a sheet and write it. Returns it, with where it and its key are."""
    from whichfacts.study.logs import read_trials  # importing a sheet has no need of Inspect

    write = WRITERS.get(Path(out or "sheet.xlsx").suffix.lower())
    if write is None:
        raise InputError(f"--out {out} must be a file whose name ends in .xlsx or .csv.")
    trials = read_trials(log_dir)
    sheet = draw_sheet(trials, problems=problems, conditions=conditions, models=models, seed=seed)
    out = out or f"sheet-{sheet.id}.xlsx"
    filesystem, location = fsspec.url_to_fs(out)
    if filesystem.exists(location):
        raise InputError(f"{out} exists, and may hold ratings. Name another file with --out.")
    key = save_key(log_dir, sheet)
    write_atomic(out, write(sheet))
    return sheet, out, key


def import_sheets(
    log_dir: str, paths: Sequence[Path], rater: str | None, tab: str | None, correct: bool
) -> tuple[dict[Path, Filled], int]:
    """Store the ratings of all sheets, or of none. Returns what each held, and how many are new.

    Args:
        rater: Who filled them in; by default the `tab`, or else each file's name.
        correct: Let changed answers supersede a rater's earlier ones.
    """
    if not (key := read_keys(log_dir)):
        raise InputError(
            f"{log_dir} holds no rating key. Name the folder of logs that was given to "
            "`whichfacts rate export` first, then the sheets."
        )
    filled = {path: read_filled(path, key, rater or tab or path.stem, tab) for path in paths}
    ratings = [rating for sheet in filled.values() for rating in sheet.ratings]
    return filled, save_ratings(log_dir, ratings, correct=correct)


def twins(sheets: Iterable[Filled]) -> list[tuple[str, str]]:
    """The pairs of raters who gave the same answers throughout."""
    given = {s.ratings[0].rater: {replace(r, rater="") for r in s.ratings} for s in sheets}
    return [(one, other) for one, other in combinations(given, 2) if given[one] == given[other]]
