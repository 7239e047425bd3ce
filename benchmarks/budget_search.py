"""Does `budget` keep its error rate, and how few requests does it take? Exits 1 if it does not.

python benchmarks/budget_search.py [--searches 1000]

The search is the command's own, on simulated scores whose true recovery is known.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count

import numpy as np
from planted import all_or_nothing, graded

from whichfacts.analysis.sequential import Race, Scores
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.search_plan import Candidate, Search
from whichfacts.core.stats import share_lower_bound
from whichfacts.study.presets import QUICK
from whichfacts.study.shortlist import scouts_among, shares

MARGIN, ALPHA, UNDER_MARGIN = 0.8, 0.05, 0.795
CANDIDATES, ROUND = 20, 8
QUICK_REQUESTS = 2 * (2 + sum(len(list(conditions)) for conditions in QUICK.values()))

Subject = Callable[[np.random.Generator, Sequence[float], int], np.ndarray]
"""Draws the scores of `none`, of `full` and of a candidate with each recovery, on n problems."""


def between(rng, recoveries, n, shape=all_or_nothing, none=0.0, full=1.0):
    """A candidate has the full graph's score, that of none, or a mix of the two."""
    ease = rng.random(n)
    low, high = (ease < none).astype(float), (ease < full).astype(float)
    return np.stack([low, high, *(low + (high - low) * shape(rng, r, n) for r in recoveries)])


def failing(rng, recoveries, n):
    """Half of a candidate's loss is failed replies, and 5% of the full graph's fail too."""
    arrives = (1 + np.array(recoveries)) / 2
    pruned = (
        graded(rng, r / a, n) * (rng.random(n) < a)
        for r, a in zip(recoveries, arrives, strict=True)
    )
    return np.stack([np.zeros(n), np.where(rng.random(n) < 0.05, np.nan, 1), *pruned])


def independent(rng, recoveries, n):
    """Each reply is right or wrong by chance alone, so pairing removes no noise."""
    accuracies = 0.2 + 0.6 * np.array([0, 1, *recoveries])
    return (rng.random((len(accuracies), n)) < accuracies[:, None]).astype(float)


SUBJECTS: dict[str, Subject] = {
    "graded": partial(between, shape=graded),
    "all or nothing": between,
    "failing replies": failing,
    "all or nothing, accuracy 10% to 85%": partial(between, none=0.1, full=0.85),
    "independent replies, 20% to 80%": independent,
}


def race_on(scores: np.ndarray, seen: Sequence[int], search: Search) -> Race:
    none, full, *pruned = (row[:n] for row, n in zip(scores, seen, strict=True))
    return Race(search, none, full, [Scores(own, own) for own in pruned])


def planned(scores: np.ndarray, *, best_first: bool = False) -> tuple[np.ndarray, Search]:
    """Hold scouts out. With `best_first` they order the candidates, as perfect labels would."""
    candidates = len(scores) - 2
    tested = scores.shape[1] - (scouts := scouts_among(scores.shape[1], candidates))
    if best_first and scouts:
        scores = scores[[0, 1, *2 + np.argsort(-scores[2:, tested:].mean(axis=1))]]
    parts = enumerate(shares(candidates, held_out=bool(scouts)), 1)
    named = tuple(Candidate(Condition.of("keep", "planted", k), share) for k, share in parts)
    return scores[:, :tested], Search(named, tuple(map(str, range(tested))), MARGIN, ALPHA)


def searched(scores: np.ndarray, search: Search) -> tuple[str, int]:
    """The verdict and the requests. Replies come back a round at a time, while more are asked."""
    asked, seen = np.zeros((2, len(scores)), dtype=int)
    conditions = [NONE, FULL, *(candidate.condition for candidate in search.candidates)]
    while True:
        race = race_on(scores, seen, search)
        wanted = race.wanted()
        asked = np.maximum(asked, [wanted.get(condition, 0) for condition in conditions])
        if (asked == seen).all():
            return race.verdict, int(asked.sum())
        seen = np.minimum(asked, seen + np.maximum(ROUND, seen // 4))


def false_certificates(rng: np.random.Generator, searches: int) -> Iterator[list[float]]:
    """Every candidate is looked at after every problem: more than any search can do."""
    for subject in SUBJECTS.values():
        rates = []
        for candidates, n in ((1, 1000), (CANDIDATES, 200), (CANDIDATES, 1000)):
            draws = (subject(rng, [UNDER_MARGIN] * candidates, n) for _ in range(searches))
            plans = (planned(scores, best_first=True) for scores in draws)
            races = (race_on(s, [n] * len(s), search) for s, search in plans)
            rates.append(float(np.mean([race.verdict == "sufficient" for race in races])))
        yield rates


def power(rng: np.random.Generator, subject: Subject, good: float, n: int, searches: int):
    """How often the first of 20 candidates is certified, and the median of the requests."""
    truth = [good, *[0.5] * (CANDIDATES - 1)]
    found = [searched(*planned(subject(rng, truth, n))) for _ in range(searches)]
    verdicts, requests = zip(*found, strict=True)
    return verdicts.count("sufficient") / searches, float(np.median(requests))


def quick_requests(rng: np.random.Generator, subject: Subject, wanted: float, studies: int) -> int:
    """What the `quick` preset sends at the fewest problems that give it the `wanted` power."""
    for n in (round(16 * 1.1**step) for step in count()):
        draws = (subject(rng, [0.99], n) for _ in range(studies))
        bounds = [share_lower_bound(c - no, f - no, MARGIN, ALPHA / 3) for no, f, c in draws]
        if np.mean(np.array(bounds) > MARGIN) >= wanted:
            return n * QUICK_REQUESTS
    raise AssertionError


def main() -> int:
    """Print each table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=1000, help="for each false rate")
    searches, rng = parser.parse_args().searches, np.random.default_rng(0)
    print("| False `sufficient` | 1 candidate, n = 1000 | 20, n = 200 | 20, n = 1000 |")
    print("|---|---|---|---|")
    worst = 0.0
    for name, rates in zip(SUBJECTS, false_certificates(rng, searches), strict=True):
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)
        worst = max(worst, *rates)
    print(
        "\n| n = 200 | Power at 0.92 | At 0.99 | Requests at 0.99 | `quick`, same power | Ratio |"
    )
    print("|---|---|---|---|---|---|")
    for name, subject in SUBJECTS.items():
        close, _ = power(rng, subject, 0.92, 200, searches // 5)
        clear, requests = power(rng, subject, 0.99, 200, searches // 5)
        quick = quick_requests(rng, subject, min(clear, 0.98), searches // 10)
        cells = f"{close:.0%} | {clear:.0%} | {requests:.0f} | {quick} | {requests / quick:.2f}"
        print(f"| {name} | {cells} |", flush=True)
    return int(worst > ALPHA)


if __name__ == "__main__":
    sys.exit(main())
