"""Time and memory of `analyse` as a study grows, and its tests against SciPy's.

python benchmarks/analysis_speed.py [--problems 100 1000]
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
from planted import planted_trials
from scipy import stats

from whichfacts.analysis import analyse
from whichfacts.analysis.variance import MAIN
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.selectors import SELECTORS
from whichfacts.core.stats import BOOTSTRAP_RESAMPLES, RESAMPLES, mean_interval, sign_flip_p
from whichfacts.core.trials import Trials

ROLES = ("system", "component", "concept", "failure", "intervention", "mechanism", "outcome")


def names(separator: str, *parts: tuple[object, ...]) -> list[str]:
    """Every combination of `parts`, joined."""
    return [separator.join(map(str, choice)) for choice in product(*parts)]


CONDITIONS = [
    *MAIN[2:],
    *("entity_only", "relation_skeleton", "renamed"),
    *names("+", ("2hop", "full_path"), ("sparse", "medium", "dense"), ("t1", "t3")),
    *names(":", ("keep", "remove"), tuple(SELECTORS), (1, 2, 4, 8)),
    *names(":", ("knockout",), ("bridge", "peripheral", "random"), (1, 2, 3)),
    *names(":", ("knockout_role", "heldout"), ROLES),
    *names(":", ("contradiction",), ("high", "low", "random"), (1, 2, 4)),
    *names(":", ("distractors",), (1, 2, 4, 8, 16, 32, 64, 128)),
    *names("+", ("none", "full", "random", "keep:semantic:4", "keep:semantic:8"), ("sampled",)),
]


def study(n: int) -> Trials:
    """120 conditions in two replicates, with 384-dimensional outputs that are all distinct."""
    rng = np.random.default_rng(n)
    trials = planted_trials(rng, {c: rng.uniform(0.3, 1) for c in CONDITIONS}, n, width=192)
    problems = {}
    for id_ in trials.table["problem"].unique():
        objects = (" ".join(f"w{word}" for word in rng.integers(5000, size=8)) for _ in range(16))
        facts = (Fact("it", "has", text, ROLES[i % 7]) for i, text in enumerate(objects))
        problems[id_] = Problem(id_, f"What of {id_}?", tuple(facts))
    return replace(trials, problems=problems)


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    """The processor time of one call."""
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def ours(samples: np.ndarray) -> None:
    """A test and an interval for each sample."""
    for x in samples:
        sign_flip_p(x), mean_interval(x)


def scipys(samples: np.ndarray) -> None:
    """The same with as many resamples, drawn anew each time."""
    for x in samples:
        stats.permutation_test((x,), np.mean, permutation_type="samples", n_resamples=RESAMPLES)
        stats.bootstrap((x,), np.mean, n_resamples=BOOTSTRAP_RESAMPLES, method="percentile")


def main() -> None:
    """Print a line for each size of study."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, nargs="+", default=[100, 1000])
    sizes = parser.parse_args().problems
    print(f"First call, on 12 problems, with its imports: {cpu_seconds(analyse, study(12)):.1f} s")
    for n in sizes:
        trials = study(n)
        seconds = cpu_seconds(analyse, trials)
        tracemalloc.start()
        analyse(trials)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{len(trials.table):,} trials: {seconds:.1f} s, {megabytes:.0f} MB beyond the input")
    samples = np.random.default_rng(0).normal(size=(10, 100))
    ratio = cpu_seconds(scipys, samples) / cpu_seconds(ours, np.tile(samples, (50, 1))) * 50
    print(f"A test and an interval on 100 problems: {ratio:.0f} times as fast as SciPy's")


if __name__ == "__main__":
    main()
