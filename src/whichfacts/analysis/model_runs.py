"""One model's trials as arrays by condition, problem and replicate, and their distances."""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from whichfacts.core.conditions import FULL, NONE, Budget, Condition, Step
from whichfacts.core.errors import InputError
from whichfacts.core.options import option, repeatable, switch
from whichfacts.core.search_plan import DEFAULT_MAX_LOSS, Limit, distinct, place_in_order
from whichfacts.core.stats import Estimate, Floats, complete, mean_interval, ratio_interval
from whichfacts.core.text import terms
from whichfacts.core.trials import Trials
from whichfacts.metrics import METRICS, SHOWN

SizeUnit = Literal["facts", "tokens"]

Vectors = NDArray[np.float32]
Embed = Callable[[Any], Vectors]
"""From an output, or None for no output, to its unit vector."""

MAX_FAILED = 0.2
"""Above this share of failed replies, those that are left are too select to conclude from."""

_LEXICAL_WIDTH = 2048

# Vectors are single precision, so equal texts would otherwise lie up to 1e-7 apart.
_SAME = 1e-5


@dataclass(frozen=True)
class LimitOptions:
    """What a certificate must show."""

    HEADING: ClassVar = "certificate"

    max_loss: float | None = option(
        "POINTS",
        "the most that may be lost against the full context, out of 100 "
        f"(default: {DEFAULT_MAX_LOSS:g}; a report keeps a search's own limit)",
        type=float,
    )
    margin: float | None = option(
        "X", "instead, the share of what the graph adds that must be kept, such as 0.8", type=float
    )


@dataclass(frozen=True)
class ReportOptions(LimitOptions):
    """The choices that a reader may make after the runs."""

    HEADING: ClassVar = "analysis"

    alpha: float = option(
        "X", "the error rate of tests and intervals (default: 0.05)", 0.05, type=float
    )
    seed: int = option("N", "of the resampling (default: 0)", 0, type=int)
    paper_zeros: bool = switch("count a score against an empty graph as 0, as the paper does")
    second_encoder: str | None = option(
        "NAME", "also measure distances with this encoder, such as mpnet; nothing is generated"
    )
    contrasts: Sequence[tuple[str, str]] = repeatable(
        ("A", "B"), "also test condition A against B, with correction", flags="--contrast", nargs=2
    )

    def __post_init__(self) -> None:
        Limit.of(self.max_loss, self.margin)
        if not 0.001 <= self.alpha < 0.5:
            raise InputError(f"alpha must be from 0.001 to under 0.5; got {self.alpha}.")
        if self.seed < 0:
            raise InputError(f"seed must be 0 or more; got {self.seed}.")

    @property
    def limit(self) -> Limit:
        """What a certificate must show."""
        return Limit.of(self.max_loss, self.margin)


class ModelRuns:
    """What one model did. Every analysis asks it for one value per problem.

    A metric is a column of the table, or one of these, which need `embed`:

    - `d_sem`, the distance to the full-graph output of the same replicate, which is the stored
      one where that output is not in the table;
    - `distance`, the same across different replicates;
    - `recovery`, for `estimate` only.

    A condition with `ANY` in it, such as `knockout:bridge:*`, pools all that match it.
    One that was not run has NaN for every problem. `pruned` are those that keep a selector's top.
    """

    def __init__(
        self,
        model: str,
        table: pd.DataFrame,
        problems: pd.Index,
        options: ReportOptions,
        embed: Embed | None = None,
    ) -> None:
        self.model, self.table, self.problems = model, table, problems
        self.options, self.embed = options, embed
        names = sorted(table["condition"].unique(), key=reading_order)
        self.conditions = list(map(condition_named, names))
        self.pruned = [c for c in self.conditions if c.selection and c.selection.action == "keep"]
        self._index = {condition: i for i, condition in enumerate(self.conditions)}
        self._replicates = pd.Index(np.sort(table["replicate"].unique()))
        self._cells = (
            pd.Index(names).get_indexer(table["condition"]),
            problems.get_indexer(table["problem"]),
            self._replicates.get_indexer(table["replicate"]),
        )
        self.ok: NDArray[np.bool_] = (table["status"] == "ok").to_numpy(dtype=bool)
        # Caches that live and die with the instance, unlike those of a decorated method.
        self._cube: Callable[[str], NDArray[Any]] = cache(self._fill_cube)
        self._distances = cache(self._measure_distances)
        self.matching = cache(self._matching)
        self.scores = cache(self._scores)
        self.estimate = cache(self._estimate)

    def has(self, *conditions: Condition) -> bool:
        return all(map(self.matching, conditions))

    def sweep(self, action: str, unit: SizeUnit = "facts") -> dict[str, dict[int, Condition]]:
        """The `keep` or `remove` conditions, by selector and then by growing size."""
        found: dict[str, dict[int, Condition]] = {}
        for condition in self.conditions:
            top = condition.selection
            if top and top.action == action and size_unit(top.budget) == unit:
                found.setdefault(top.selector, {})[top.budget.size] = condition
        return found

    def by_replicate(self, column: str, condition: Condition) -> NDArray[Any]:
        """A column of the table as a (problem, replicate) array."""
        block: NDArray[Any] = self._cube(column)[self._index.get(condition, -1)]
        return block

    def output_vectors(self, condition: Condition) -> Vectors:
        """The unit vector of each (problem, replicate); NaN without a scored output."""
        assert self.embed is not None
        texts = self.by_replicate("output", condition)
        return np.array([self.embed(text) for text in texts.flat]).reshape(*texts.shape, -1)

    def mean(self, metric: str, condition: Condition) -> float:
        """The mean over problems."""
        return float(mean_of(self.scores(metric, condition)))

    def scored(self, metric: str, condition: Condition = FULL) -> bool:
        """Whether any problem has this score."""
        return bool(np.isfinite(self.scores(metric, condition)).any())

    def interval(self, values: Floats) -> Estimate:
        """The mean of one value per problem, with its interval."""
        return mean_interval(values, self.options.alpha, self.options.seed)

    def gain(self, metric: str, condition: Condition) -> Floats:
        """How much better than no graph `condition` does on each problem.

        Beyond the baseline a failed reply gains nothing, since the condition may be its cause.
        """
        without = NONE.decoded_as(condition)
        change = self.difference(metric, condition, without)
        if not is_baseline(condition):
            failed = self.scores("status", condition)
            change = np.where(failed == 1, 0 * self.scores(metric, without), change * (1 - failed))
        falls = metric == "distance" or (metric in METRICS and not METRICS[metric].higher_is_better)
        return -change if falls else change

    def difference(self, metric: str, a: Condition, b: Condition) -> Floats:
        return self.scores(metric, a) - self.scores(metric, b)

    def recovery(self, metric: str, condition: Condition) -> Estimate:
        """The gain of `condition` as a share of the full graph's."""
        whole = self.gain(metric, FULL.decoded_as(condition))
        return ratio_interval(self.gain(metric, condition), whole, self.options.alpha)

    def saving(self, condition: Condition) -> float:
        """The share of the full context's tokens that it saves."""
        kept, whole = complete(*(self.scores("context_tokens", c) for c in (condition, FULL)))
        return float(1 - kept.sum() / whole.sum()) if whole.any() else 0.0

    def usable(self, *conditions: Condition) -> bool:
        """Whether few enough replies failed under each of `conditions`."""
        return not any(self.mean("status", condition) > MAX_FAILED for condition in conditions)

    def _scores(self, metric: str, condition: Condition) -> Floats:
        pool = self.matching(condition) or [condition]
        if metric in ("d_sem", "distance") and self.embed:
            return mean_of(np.stack([self._distances(name)[metric] for name in pool]), axis=0)
        blocks = [mean_of(self.by_replicate(metric, name)) for name in pool]
        return mean_of(np.stack(blocks), axis=0)

    def _estimate(self, metric: str, condition: Condition) -> Estimate:
        if metric == "recovery" and self.embed:
            return self.recovery("distance", condition)
        return self.interval(self.scores(metric, condition))

    def _matching(self, pattern: Condition) -> list[Condition]:
        return [condition for condition in self.conditions if condition.matches(pattern)]

    def _measure_distances(self, condition: Condition) -> dict[str, Floats]:
        own, full = map(self.output_vectors, (condition, FULL.decoded_as(condition)))
        same = _distance(np.einsum("prd,prd->pr", own, full))  # problem, replicate, dimension
        d_sem = mean_of(np.where(np.isnan(same), self.by_replicate("d_sem", condition), same))
        different = ~np.eye(own.shape[1], dtype=bool)
        across = _distance(np.einsum("prd,psd->prs", own, full)[:, different])
        return {"d_sem": d_sem, "distance": mean_of(across)}

    def _fill_cube(self, column: str) -> NDArray[Any]:
        """A column by condition, problem and replicate. The last, empty condition is "not run"."""
        values = self._column(column)
        shape = (len(self.conditions) + 1, len(self.problems), len(self._replicates))
        cube = np.full(shape, None if values.dtype == object else np.nan, dtype=values.dtype)
        cube[self._cells] = values
        return cube

    def _column(self, name: str) -> NDArray[Any]:
        if name == "status":  # as a number, whether the reply failed
            return (~self.ok).astype(float)
        if name == "overflow":
            return np.asarray(self.table["status"] == "overflow", dtype=float)
        if name == "output":
            return np.where(self.ok, self.table[name].to_numpy(dtype=object), np.array(None))
        if name in ("shown", "prompt_hash"):
            return np.asarray(self.table[name].fillna(""), dtype=object)
        if name not in self.table:
            return np.full(len(self.table), np.nan)
        values: Floats = self.table[name].to_numpy(dtype=float, na_value=np.nan)
        if name in ("n_facts", "context_tokens", "context_chars", "truncated"):
            return values
        # A metric that is undefined throughout, as RFS is without roles, gets no zeros.
        if self.options.paper_zeros and name in SHOWN and np.isfinite(values).any():
            values = np.nan_to_num(values)
        return np.where(self.ok & np.isfinite(values), values, np.nan)


def models_of(trials: Trials, options: ReportOptions) -> list[ModelRuns]:
    """The runs of each model of a study, with distances by its encoder or else by terms."""
    counted = ~trials.table["problem"].isin(repeated_problems(trials))
    return by_model(trials.table[counted], options, embedder(trials.embeddings))


def by_model(
    table: pd.DataFrame, options: ReportOptions, embed: Embed | None = None
) -> list[ModelRuns]:
    """The runs of each model, all on the same list of problems so that they pair."""
    problems = pd.Index(table["problem"].unique()).sort_values()
    groups = table.groupby("model", sort=True, observed=True)
    return [ModelRuns(str(model), rows, problems, options, embed) for model, rows in groups]


def repeated_problems(trials: Trials) -> set[str]:
    """The ids of the problems that ask what another does. Equal requests are one observation."""
    in_order = sorted(trials.problems.values(), key=lambda problem: place_in_order(problem.id))
    return trials.problems.keys() - {problem.id for problem in distinct(in_order)}


def is_baseline(condition: Condition) -> bool:
    """Whether it is the full graph or none, greedy or sampled."""
    return condition in (NONE.decoded_as(condition), FULL.decoded_as(condition))


def size_unit(budget: Budget) -> SizeUnit:
    return "tokens" if budget.in_tokens else "facts"


def condition_named(name: str) -> Condition:
    """The condition that prints as `name`, even one of a user's table that is not in our form."""
    parsed = Condition.parse(name)
    return parsed if str(parsed) == name else Condition((Step(name),))


def named_pairs(pairs: Iterable[Any]) -> tuple[tuple[str, str], ...]:
    """Pairs of conditions as a user gave them, checked for their shape."""
    given = list(pairs)
    if any(isinstance(pair, str) or len(pair) != 2 for pair in given):
        raise InputError(f"pairs must be a list such as [('full', 'none')]; got {pairs!r}.")
    return tuple((str(a), str(b)) for a, b in given)


def reading_order(name: str) -> tuple[bool, bool, list[str | int]]:
    """A sort key that puts `none` and `full` first, and `keep:random:2` before `keep:random:16`."""
    parts = re.split(r"([0-9]+)", name)
    return name != "none", name != "full", [int(p) if i % 2 else p for i, p in enumerate(parts)]


def commonest(rows: pd.DataFrame, column: str) -> dict[str, int]:
    """How often each text stands in `column`, commonest first."""
    counts = rows.reindex(columns=[column])[column].value_counts()
    return {str(text): int(n) for text, n in counts.items() if text}


def mean_of(values: NDArray[Any], axis: int = -1) -> Floats:
    """The mean of the values that are not NaN; NaN, without a warning, where there is none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        mean: Floats = np.where(known, values, 0.0).sum(axis=axis) / known.sum(axis=axis)
    return mean


def embedder(embeddings: Mapping[str, Vectors]) -> Embed:
    """Looks vectors up in `embeddings`. If there are none, a text is a hashed set of its terms."""
    if not embeddings:
        return _lexical
    absent = np.full_like(next(iter(embeddings.values())), np.nan)
    return lambda text: embeddings.get(text, absent)


def _lexical(text: str | None) -> Vectors:
    if text is None:
        return np.full(_LEXICAL_WIDTH, np.nan, dtype=np.float32)
    slots = list({zlib.crc32(term.encode()) % _LEXICAL_WIDTH for term in terms(text) or [""]})
    vector = np.zeros(_LEXICAL_WIDTH, dtype=np.float32)
    vector[slots] = len(slots) ** -0.5
    return vector


def within_and_between(conditions: Iterable[Vectors]) -> tuple[Floats, Floats]:
    """For each problem, the mean distance across conditions, and to other problems' outputs.

    The mean cosine among unit vectors follows from their sum, so no pair is ever visited.
    """
    totals: Any = 0.0
    counts: Any = 0
    for block in conditions:
        totals = totals + np.nan_to_num(block).astype(float)
        counts = counts + np.isfinite(block[..., 0])
    with np.errstate(invalid="ignore", divide="ignore"):
        pairs = np.where(counts > 1, counts * (counts - 1), np.nan)
        within = mean_of(_distance(((totals**2).sum(axis=-1) - counts) / pairs))
        centres = totals.sum(axis=1) / counts.sum(axis=1)[:, None]
        others = np.nansum(centres, axis=0) - centres
        between = _distance((centres * others).sum(axis=1) / (counts.any(axis=1).sum() - 1))
    return within, between


def _distance(cosines: NDArray[Any]) -> Floats:
    distances = 1.0 - cosines.astype(float)
    return np.where(distances < _SAME, 0.0, distances)
