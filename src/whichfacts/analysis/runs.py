"""One model's trials as arrays by condition, problem and replicate."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from whichfacts.analysis.distances import Embed, cross_distance, mean_of, same_distance, vectors
from whichfacts.analysis.result import Options
from whichfacts.analysis.wording import reading_order
from whichfacts.core.stats import Estimate, Floats, mean_interval, ratio_interval

SHOWN = ("trr", "rfs", "ktc")
REFERENCE = ("trr_ref", "rfs_ref", "ktc_ref")
GOLD = ("answer_match", "answer_f1", "answer_sim")

MAX_FAILED = 0.2
"""Above this share of failed replies, those that are left are too select to conclude from."""

SAMPLED = "+sampled"


class Runs:
    """What one model did. Every analysis asks it for one value per problem.

    A metric is a column of the table, or one of these, which need `embed`:

    - `d_sem`, the distance to the full-graph output of the same replicate;
    - `distance`, the same across different replicates;
    - `recovery`, for `estimate` only.

    A condition that ends in `:*`, such as `knockout:bridge:*`, pools all that start that way.
    One that was not run has NaN for every problem.
    """

    def __init__(
        self,
        model: str,
        table: pd.DataFrame,
        problems: pd.Index,
        options: Options,
        embed: Embed | None = None,
    ) -> None:
        self.model, self.table, self.problems = model, table, problems
        self.options, self.embed = options, embed
        self.conditions: list[str] = sorted(table["condition"].unique(), key=reading_order)
        self._index = {name: i for i, name in enumerate(self.conditions)}
        self._replicates = pd.Index(np.sort(table["replicate"].unique()))
        self._cells = (
            pd.Index(self.conditions).get_indexer(table["condition"]),
            problems.get_indexer(table["problem"]),
            self._replicates.get_indexer(table["replicate"]),
        )
        self.ok: NDArray[np.bool_] = (table["status"] == "ok").to_numpy(dtype=bool)
        # Caches that live and die with the instance, unlike those of a decorated method.
        self._cube: Callable[[str], NDArray[Any]] = cache(self._fill_cube)
        self._distances = cache(self._measure_distances)
        self.scores = cache(self._scores)
        self.estimate = cache(self._estimate)

    def has(self, *conditions: str) -> bool:
        """Whether all of `conditions` were run."""
        return all(self._pool(condition) for condition in conditions)

    def matching(self, pattern: str) -> list[tuple[str, ...]]:
        """Each condition that `pattern` matches whole, followed by the pattern's groups."""
        matches = (re.fullmatch(pattern, name) for name in self.conditions)
        return [(match[0], *match.groups()) for match in matches if match]

    def sweep(self, action: str, unit: str = "facts") -> dict[str, dict[int, str]]:
        """The `keep` or `remove` conditions, by selector and then by growing size."""
        suffix = "t" if unit == "tokens" else ""
        found: dict[str, dict[int, str]] = {}
        for name, selector, size in self.matching(rf"{action}:([^:+]+):(\d+){suffix}"):
            found.setdefault(selector, {})[int(size)] = name
        return found

    def by_replicate(self, column: str, condition: str) -> NDArray[Any]:
        """A column of the table as a (problem, replicate) array."""
        block: NDArray[Any] = self._cube(column)[self._index.get(condition, -1)]
        return block

    def output_vectors(self, condition: str) -> NDArray[np.float32]:
        """The unit vector of each (problem, replicate); NaN without a scored output."""
        assert self.embed is not None
        return vectors(self.by_replicate("output", condition), self.embed)

    def mean(self, metric: str, condition: str) -> float:
        """The mean over problems."""
        return float(mean_of(self.scores(metric, condition)))

    def scored(self, metric: str, condition: str = "full") -> bool:
        """Whether any problem has this score."""
        return bool(np.isfinite(self.scores(metric, condition)).any())

    def interval(self, values: Floats) -> Estimate:
        """The mean of one value per problem, with its interval."""
        return mean_interval(values, self.options.alpha, self.options.seed)

    def gain(self, metric: str, condition: str) -> Floats:
        """How much better than no graph `condition` does on each problem."""
        none = self.scores(metric, _anchor("none", condition))
        change = self.scores(metric, condition) - none
        return -change if metric == "distance" else change

    def recovery(self, metric: str, condition: str) -> Estimate:
        """The gain of `condition` as a share of the full graph's."""
        whole = self.gain(metric, _anchor("full", condition))
        return ratio_interval(self.gain(metric, condition), whole, self.options.alpha)

    def usable(self, *conditions: str) -> bool:
        """Whether few enough replies failed under each of `conditions`."""
        return not any(self.mean("failed", condition) > MAX_FAILED for condition in conditions)

    def _scores(self, metric: str, condition: str) -> Floats:
        pool = self._pool(condition) or [condition]
        if metric in ("d_sem", "distance") and self.embed:
            return mean_of(np.stack([self._distances(name)[metric] for name in pool]), axis=0)
        blocks = [mean_of(self.by_replicate(metric, name)) for name in pool]
        return mean_of(np.stack(blocks), axis=0)

    def _estimate(self, metric: str, condition: str) -> Estimate:
        if metric == "recovery":
            return self.recovery("distance", condition)
        return self.interval(self.scores(metric, condition))

    def _pool(self, condition: str) -> list[str]:
        if condition.endswith(":*"):
            return [name for name, *_ in self.matching(re.escape(condition[:-1]) + "[^:+]+")]
        return [condition] if condition in self._index else []

    def _measure_distances(self, condition: str) -> dict[str, Floats]:
        own, full = map(self.output_vectors, (condition, _anchor("full", condition)))
        return {"d_sem": same_distance(own, full), "distance": cross_distance(own, full)}

    def _fill_cube(self, column: str) -> NDArray[Any]:
        """A column by condition, problem and replicate. The last, empty condition is "not run"."""
        values = self._column(column)
        shape = (len(self.conditions) + 1, len(self.problems), len(self._replicates))
        cube = np.full(shape, None if values.dtype == object else np.nan, dtype=values.dtype)
        cube[self._cells] = values
        return cube

    def _column(self, name: str) -> NDArray[Any]:
        if name == "failed":
            return (~self.ok).astype(float)
        if name == "output":
            return np.where(self.ok, self.table[name].to_numpy(dtype=object), np.array(None))
        values: Floats = self.table[name].to_numpy(dtype=float, na_value=np.nan)
        if name in ("n_facts", "context_tokens", "context_chars", "truncated"):
            return values
        # A metric that is undefined throughout, as RFS is without roles, gets no zeros.
        if self.options.paper_zeros and name in SHOWN and np.isfinite(values).any():
            values = np.nan_to_num(values)
        return np.where(self.ok, values, np.nan)


def by_model(table: pd.DataFrame, options: Options, embed: Embed | None = None) -> list[Runs]:
    """The runs of each model, all on the same list of problems so that they pair."""
    problems = pd.Index(table["problem"].unique()).sort_values()
    groups = table.groupby("model", sort=True, observed=True)
    return [Runs(str(model), rows, problems, options, embed) for model, rows in groups]


def _anchor(base: str, condition: str) -> str:
    """`none` or `full`, decoded in the same way as `condition`."""
    return base + SAMPLED if condition.endswith(SAMPLED) else base
