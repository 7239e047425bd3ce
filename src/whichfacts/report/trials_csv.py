"""`trials.csv`: a row for each output."""

from whichfacts.core.spreadsheets import inert
from whichfacts.core.trials import DETAILS, KEY, Trials

TEXT_COLUMNS = ("model", "problem", "condition", "output", *DETAILS)


def trials_csv(trials: Trials) -> str:
    """The table of trials. An undefined score is an empty cell, and no cell is a formula."""
    table = trials.table.sort_values(KEY)
    for name in table.columns.intersection(TEXT_COLUMNS):
        table[name] = table[name].fillna("").map(inert)
    table = table.rename(columns=inert)  # a scorer's name is users' text too
    # Only with this line ending does every Python quote a cell that holds a carriage return.
    return str(table.to_csv(index=False, float_format="%.6g", lineterminator="\r\n"))
