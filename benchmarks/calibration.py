"""Do the tests, intervals and budgets keep their error rates? Exits 1 if one does not.

python benchmarks/calibration.py [--studies 1000]
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import product

import numpy as np
from planted import all_or_nothing, graded, planted_trials
from reversals import CASES
from scipy import stats
from worded import worded_trials

from whichfacts.analysis.budget import budgets
from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Options
from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.stats import complete, mean_interval, share_lower_bound, sign_flip_p

UNDER_MARGIN = 0.79
SELECTORS = ("semantic", "novelty", "random")

# A paired score, and its true mean.
SCORES = {
    "continuous": (lambda rng, n: rng.normal(0.5, 0.2, n), 0.5),
    "skewed": (lambda rng, n: rng.beta(1, 6, n), 1 / 7),
    "tied, in sixteenths": (lambda rng, n: rng.binomial(16, 0.05, n) / 16, 0.05),
    "tied, 0 or 1": (lambda rng, n: rng.binomial(1, 0.3, n).astype(float), 0.3),
}

# How problems differ, the noise floor, and what the budget is measured by.
SUBJECTS = {
    "graded, noisy": (graded, 0.25, "distance"),
    "graded, quiet": (graded, 0.05, "distance"),
    "all or nothing, noisy": (all_or_nothing, 0.25, "distance"),
    "all or nothing, no noise": (all_or_nothing, 0.0, "distance"),
    "gold answers": (all_or_nothing, 0.25, "answer_match"),
}

# What the replies of a study in words are like, and so which metric decides.
REPLIES = {
    "gold answers": {"gold": True},
    "no gold answers": {},
    "long, no gold answers": {"long": True},
}

Row = tuple[list[str], bool]
"""A table's cells, and whether they meet their targets."""


def tests_and_intervals(rng: np.random.Generator, studies: int) -> Iterator[Row]:
    """False positives between two conditions that are the same, and coverage at n = 100."""
    for name, (draw, mean) in SCORES.items():
        rates = [
            np.mean([sign_flip_p(draw(rng, n) - draw(rng, n)) <= 0.05 for _ in range(studies)])
            for n in (12, 24, 100)
        ]
        means = (mean_interval(draw(rng, 100)) for _ in range(studies))
        deltas = (mean_interval(draw(rng, 100) - draw(rng, 100)) for _ in range(studies))
        covered = [
            np.mean([e.low <= mean <= e.high for e in means]),
            np.mean([e.low <= 0 <= e.high for e in deltas]),
        ]
        met = max(rates) <= 0.06 and all(0.93 <= share <= 0.97 for share in covered)
        yield [name, *(f"{share:.1%}" for share in (*rates, *covered))], met


def false_budgets(rng: np.random.Generator, studies: int) -> Iterator[Row]:
    """Three selectors, all just under the margin: any `sufficient` is false."""
    truth = {f"keep:{s}:{k}": UNDER_MARGIN for s, k in product(SELECTORS, (4, 8))}
    for (name, (shape, floor, metric)), n in product(SUBJECTS.items(), (24, 100)):
        false, alone, naive, covered = [], [], [], []
        for _ in range(studies):
            trials = planted_trials(rng, truth, n, shape, floor=floor)
            (runs,) = Evidence(trials, Options()).models
            false.append(any(b.verdict == "sufficient" for b in budgets(runs, metric)))
            estimates = [runs.recovery(metric, Condition.parse(name)) for name in truth]
            covered += [e.low <= UNDER_MARGIN <= e.high for e in estimates]
            # One selector on its own gets all of alpha; a t-test is the obvious way to spend it.
            kept = Condition.of("keep", "random", 8)
            part, whole = complete(runs.gain(metric, kept), runs.gain(metric, FULL))
            alone.append(share_lower_bound(part, whole, 0.8) > 0.8)
            excess = part - 0.8 * whole
            naive.append(excess.mean() > stats.t.ppf(0.95, n - 1) * excess.std(ddof=1) / n**0.5)
        rates = [np.mean(found) for found in (false, alone, naive, covered)]
        met = max(rates[:2]) <= 0.05 and (n < 100 or 0.93 <= rates[3] <= 0.97)
        yield [name, str(n), *(f"{rate:.1%}" for rate in rates)], met


def power(rng: np.random.Generator, studies: int) -> Iterator[Row]:
    """One selector of three truly suffices, and the other two truly fall short."""
    for name, (shape, floor, metric) in SUBJECTS.items():
        found, refuted = [], []
        for good, n in product((0.99, 0.92), (24, 48, 100)):
            truth = {"keep:novelty:8": good, "keep:random:8": 0.5, "keep:semantic:8": 0.5}
            verdicts = []
            for _ in range(studies):
                trials = planted_trials(rng, truth, n, shape, floor=floor)
                (runs,) = Evidence(trials, Options()).models
                verdicts.append([budget.verdict for budget in budgets(runs, metric)])
            found.append(np.mean([first == "sufficient" for first, *_ in verdicts]))
            if n == 24:
                refuted += [v == "needs_full_graph" for _, *rest in verdicts for v in rest]
        yield [name, *(f"{rate:.0%}" for rate in (*found, np.mean(refuted)))], True


def graph_use(rng: np.random.Generator, studies: int) -> Iterator[Row]:
    """The verdict on graph use, where the true gap is nothing and where it is not."""
    for gap, n in product((0.0, 0.15), (24, 100)):
        found = [
            Evidence(planted_trials(rng, {}, n, gap=gap), Options()).floors["planted"].verdict
            for _ in range(studies)
        ]
        used, unused = (found.count(name) / studies for name in ("graph_used", "graph_unused"))
        yield (
            [f"{gap:g}", str(n), f"{used:.1%}", f"{unused:.1%}"],
            (unused if gap else used) <= 0.05,
        )


def reversals_and_failures(studies: int) -> Iterator[Row]:
    """How often any budget, by any metric, is `sufficient` when pruning changes what is said."""

    def sufficient(**settings: object) -> float:
        """Over `studies`, or with `by_case` over as many of one kind of reversal each."""
        by_case, found = settings.pop("by_case", False), []
        for seed in range(studies):
            trials = worded_trials(seed, case=seed if by_case else None, **settings)
            evidence = Evidence(trials, Options())
            every = *evidence.budgets, *evidence.answer_budgets, *evidence.distance_budgets
            found.append(any(budget.verdict == "sufficient" for budget in every))
        return float(np.mean(found))

    for name, replies in REPLIES.items():
        false = [
            sufficient(by_case=True, **replies),
            sufficient(**replies),
            sufficient(n=48, kept=UNDER_MARGIN, **replies),
            sufficient(n=48, kept=UNDER_MARGIN, fails=True, **replies),
        ]
        found = sufficient(n=48, kept=1, **replies)
        yield [name, *(f"{rate:.1%}" for rate in (*false, found))], max(false) <= 0.05


def main() -> int:
    """Print each table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="for each false-budget rate")
    studies = parser.parse_args().studies
    rng, second_rng = np.random.default_rng(0), np.random.default_rng(1)
    sizes = [f"{good:.0%}, n = {n}" for good, n in product((0.99, 0.92), (24, 48, 100))]
    tables = {
        "Scores | False positives, n = 12 | n = 24 | n = 100 | Coverage of a mean "
        "| Of a difference": tests_and_intervals(rng, 5 * studies),
        "Subject | n | False `sufficient`, 3 selectors | 1 selector | A t-test instead "
        "| Coverage of recovery": false_budgets(rng, studies),
        f"Subject | {' | '.join(sizes)} | 50% refuted, n = 24": power(rng, studies // 10),
        "True gap | n | `graph_used` | `graph_unused`": graph_use(second_rng, studies // 2),
        "Replies | False `sufficient`: all reversed, one kind | Mixed kinds | 21% reversed "
        "| 21% failed | None reversed: found": reversals_and_failures(
            len(CASES) * (1 + studies // 1000)
        ),
    }
    missed = False
    for header, rows in tables.items():
        print(f"\n| {header} |\n|{'---|' * (header.count('|') + 1)}")
        for cells, met in rows:
            print(f"| {' | '.join(cells)} |{'' if met else ' MISSED'}", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
