"""Post-hoc statistics on a table of trials, such as a report's `trials.csv`.

The problem is the unit: replicates are averaged first, and replies that failed are left out.
The same table and seed give the same figures as the report.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, fields

import pandas as pd

from whichfacts.analysis.contrasts import Contrast, between_conditions, between_models, corrected
from whichfacts.analysis.runs import Options, Runs, by_model, condition_named, named_pairs
from whichfacts.core.errors import InputError, unknown
from whichfacts.core.trials import KEY
from whichfacts.metrics import REFERENCE


def mean_scores(
    trials: pd.DataFrame,
    metrics: str | Sequence[str] = REFERENCE,
    *,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """The mean of each metric for each model and condition, with a bootstrap interval."""
    metrics = _names(metrics)
    rows = [
        (runs.model, str(condition), metric, *astuple(runs.estimate(metric, condition)))
        for runs in _runs(trials, metrics, (), Options(alpha=alpha, seed=seed))
        for condition in runs.conditions
        for metric in metrics
    ]
    columns = ["model", "condition", "metric", "mean", "ci_low", "ci_high", "n"]
    return pd.DataFrame(rows, columns=columns)


def compare_conditions(
    trials: pd.DataFrame,
    pairs: Sequence[tuple[str, str]],
    metrics: str | Sequence[str] = REFERENCE,
    *,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """The paired difference `a - b` of each pair of conditions, for each model and metric.

    `p` is from a two-sided sign-flip test on the `n` problems that have both scores. All rows of
    one call are the family over which `p_holm` and `p_bh` are corrected.
    """
    pairs = named_pairs(pairs)
    metrics, conditions = _names(metrics), [name for pair in pairs for name in pair]
    models = _runs(trials, metrics, conditions, Options(alpha=alpha, seed=seed))
    tested = [(condition_named(a), condition_named(b)) for a, b in pairs]
    found = (c for runs in models for c in between_conditions(runs, tested, metrics, ""))
    return _frame(found).drop(columns="condition")


def compare_models(
    trials: pd.DataFrame,
    conditions: str | Sequence[str] = "full",
    metrics: str | Sequence[str] = REFERENCE,
    *,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """As `compare_conditions`, for each pair of models `a` and `b` under each of `conditions`."""
    metrics, conditions = _names(metrics), _names(conditions)
    models = _runs(trials, metrics, conditions, Options(alpha=alpha, seed=seed))
    if len(models) < 2:
        raise InputError("Comparing models needs the trials of at least two.")
    return _frame(between_models(models, conditions, metrics)).drop(columns="model")


def _runs(
    trials: pd.DataFrame, metrics: list[str], conditions: Iterable[str], options: Options
) -> list[Runs]:
    """The runs of each model, once the table is known to hold what is asked of it."""
    for column in (*KEY, *metrics):
        if column not in trials:
            raise unknown("column", column, map(str, trials.columns))
    for column in metrics:
        if not pd.api.types.is_numeric_dtype(trials[column]):
            raise InputError(f"Column {column!r} holds text. Use numbers, and NaN for no score.")
    if trials[KEY].isna().any(axis=None):
        raise InputError(
            f"Every row needs {', '.join(KEY)}. If one is named like NA, read the file with "
            "keep_default_na=False, na_values=['']."
        )
    table = trials.astype(dict.fromkeys(("model", "problem", "condition"), str))
    if (doubled := table.duplicated(KEY)).any():
        key = table.loc[doubled, KEY].iloc[0].to_dict()
        raise InputError(f"Two rows are the same trial, {key}. Drop one, or renumber replicates.")
    models = by_model(table if "status" in table else table.assign(status="ok"), options)
    for condition in conditions:
        if not any(runs.has(condition_named(condition)) for runs in models):
            raise unknown("condition", condition, table["condition"].unique())
    return models


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _frame(contrasts: Iterable[Contrast]) -> pd.DataFrame:
    columns = [field.name for field in fields(Contrast) if field.name != "family"]
    return pd.DataFrame([asdict(contrast) for contrast in corrected(contrasts)], columns=columns)
