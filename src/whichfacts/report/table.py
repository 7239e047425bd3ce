"""The trials as a CSV file, and their means by condition for a terminal."""

import pandas as pd
from rich.table import Table
from rich.text import Text

from whichfacts.core.trials import Trials

_FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r'])"
_SHOWN = ["n_facts", "trr", "rfs", "ktc", "trr_ref", "rfs_ref", "ktc_ref", "d_sem"]


def trials_csv(trials: Trials) -> str:
    """A row per output. Text that a spreadsheet would run as a formula gets a leading `'`."""
    table = trials.table.copy()
    for column in ("model", "problem", "condition", "output"):
        table[column] = table[column].astype(object).str.replace(_FORMULA_START, "'", regex=True)
    return str(table.to_csv(index=False, float_format="%.4f", lineterminator="\n"))


def by_condition(trials: Trials, model: str) -> Table:
    """One model's mean scores, with the number of outputs that could not be scored."""
    table = Table("condition", "failed", *_SHOWN, title=Text(model), box=None)
    for condition, rows in trials.table[trials.table["model"] == model].groupby("condition"):
        means = ("" if pd.isna(mean) else f"{mean:.2f}" for mean in rows[_SHOWN].mean())
        table.add_row(Text(str(condition)), str((rows["status"] != "ok").sum()), *means)
    return table
