"""How numbers are written, the same on the page, in LaTeX and in the terminal."""

from math import isfinite

from whichfacts.core.stats import Estimate
from whichfacts.core.trials import Trials
from whichfacts.report.exhibits import Cell, Column
from whichfacts.report.wording import count

UNDEFINED = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"


def written(cell: Cell, column: Column) -> tuple[str, str]:
    """A cell's value, and its interval if it has one."""
    if isinstance(cell, str):
        return cell, ""
    if not isinstance(cell, Estimate):
        return _number(cell, column), ""
    if not has_interval(cell):
        return _number(cell.value, column), ""
    low, high = _number(cell.low, column), _number(cell.high, column)
    return _number(cell.value, column), f"[{low}, {high}]"


def has_interval(estimate: Estimate) -> bool:
    """Whether there were enough problems for both ends."""
    return isfinite(estimate.low) and isfinite(estimate.high)


def is_prose(cell: Cell) -> bool:
    """Whether a cell is too long to be a name, and so may run over several lines."""
    return isinstance(cell, str) and len(cell) > 48


def overview(trials: Trials) -> str:
    """The size of a study, in a sentence."""
    table = trials.table
    sizes = {name: table[name].nunique() for name in ("model", "problem", "condition", "replicate")}
    parts = ", ".join(count(n, name) for name, n in sizes.items())
    return f"{count(len(table), 'output')}: {parts}."


def _number(value: float | None, column: Column) -> str:
    if value is None or not isfinite(value):
        return UNDEFINED
    if column.kind == "p" and value < 10**-column.digits:
        return f"<{10**-column.digits:.{column.digits}f}"
    specs = {"text": "g", "count": "z,.0f", "percent": "z.0%", "signed": f"+z.{column.digits}f"}
    return format(value, specs.get(column.kind, f"z.{column.digits}f")).replace("-", MINUS)
