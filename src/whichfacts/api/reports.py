"""From trials to the files of a report."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from whichfacts.analysis.result import Options, Result
from whichfacts.core.trials import Trials
from whichfacts.rating.stored import read_ratings
from whichfacts.report.writing import write_results


def write_report(
    trials: Trials,
    out: str | Path,
    *,
    margin: float = Options.margin,
    alpha: float = Options.alpha,
    seed: int = Options.seed,
    contrasts: Iterable[Sequence[str]] = (),
) -> Result:
    """Analyse `trials`, and write `report.html`, `results.json` and `trials.csv` into `out`.

    The result's attributes are the keys of `results.json`, such as `budgets` and `audit`.

    Args:
        out: A folder or a URL. Blind ratings that were imported into it are included.
        margin: The recovery that a budget must be shown to exceed.
        alpha: The error rate of tests; intervals cover `1 - alpha`.
        seed: Of the resampling.
        contrasts: Pairs of conditions `(a, b)` to test, as the family `requested`.
    """
    out = str(out).rstrip("/")
    options = Options(margin, alpha, seed, contrasts=tuple((a, b) for a, b in contrasts))
    return write_results(trials, out, options, read_ratings(out))
