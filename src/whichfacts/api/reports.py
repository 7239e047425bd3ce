"""From trials to the files of a report."""

import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path

import fsspec

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Options, named_pairs
from whichfacts.core.errors import InputError
from whichfacts.core.trials import Trials
from whichfacts.rating.stored import read_ratings
from whichfacts.report.results import Result as Result
from whichfacts.report.writing import write_results


def write_report(
    trials: Trials,
    out: str | Path,
    *,
    max_loss: float | None = None,
    margin: float | None = None,
    alpha: float = Options.alpha,
    seed: int = Options.seed,
    contrasts: Iterable[Sequence[str]] = (),
) -> Result:
    """Analyse `trials`, and write `report.html`, `results.json` and `trials.csv` into `out`.

    The result's attributes are the keys of `results.json`, such as `budgets` and `audit`.

    Args:
        out: A folder or a URL. Blind ratings that were imported into it are included.
        max_loss: The most points that a budget may lose: 5, or what a search was run under.
        margin: Instead, the recovery that a study's budget must be shown to exceed.
        alpha: The error rate of tests; intervals cover `1 - alpha`.
        seed: Of the resampling.
        contrasts: Pairs of conditions `(a, b)` to test, as the family `requested`.

    Raises:
        InputError: A condition of `contrasts` was not run. Nothing is written then.
    """
    out = str(out).rstrip("/")
    options = Options(max_loss, margin, alpha, seed, contrasts=named_pairs(contrasts))
    return write_results(Evidence(trials, options), out, read_ratings(out))


def report_logs(log_dirs: Sequence[str], out: str | None, options: Options) -> tuple[Result, str]:
    """Report on the logs and ratings under `log_dirs`, into `out` or else beside the first.

    Returns:
        The result, and the folder that it was written to.
    """
    from whichfacts.study.logs import read_trials  # only reading logs needs Inspect

    trials = read_trials(*log_dirs)
    if not out:
        out = (posixpath.dirname(log_dirs[0]) or ".") if _is_file(log_dirs[0]) else log_dirs[0]
    if _is_file(out := out.rstrip("/")):
        raise InputError(f"{out} is a file. Give --out a folder, into which report.html will go.")
    return write_results(Evidence(trials, options), out, read_ratings(*log_dirs)), out


def _is_file(location: str) -> bool:
    filesystem, path = fsspec.url_to_fs(location)
    return bool(filesystem.isfile(path))
