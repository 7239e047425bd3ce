"""Do TRR and KTC measure what they should?

    python benchmarks/metric_validity.py BATTERY_ROWS.csv WEBNLG_RATED.jsonl

The first file has battery rows with a gold `hypothesis`. The second has lines of `triples`, `text`
and `DataCoverage`, which the WebNLG 2020 challenge's crowd raters gave from 0 to 100. The baseline
is a literal substring test.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from itertools import permutations
from pathlib import Path
from statistics import correlation, fmean

from whichfacts.core.facts import Fact
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.metrics.catalogue import ktc, trr

Metric = Callable[[str, Sequence[Fact]], float]


def substring(text: str, facts: Sequence[Fact]) -> float:
    return fmean(fact.object.lower() in text.lower() for fact in facts)


def measure(recall: Metric, coverage: Metric, battery: str, webnlg: Path) -> list[float]:
    problems = load_corpus(DataSpec(battery)).problems
    rated = [json.loads(line) for line in webnlg.read_text(encoding="utf-8").splitlines()]
    outputs = [(row["text"], [Fact(*triple) for triple in row["triples"]]) for row in rated]
    ratings = [row["DataCoverage"] for row in rated]
    return [
        fmean(recall(p.answers[0], p.facts) for p in problems),
        fmean(recall(other.answers[0], p.facts) for p, other in permutations(problems, 2)),
        fmean(recall(*out) for out, rating in zip(outputs, ratings, strict=True) if rating >= 95),
        correlation([coverage(*output) for output in outputs], ratings),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("battery")
    parser.add_argument("webnlg", type=Path)
    args = parser.parse_args()
    checks = (
        "TRR of a row's own hypothesis (at least 0.65)",
        "TRR of another row's (at most 0.08)",
        "TRR of outputs rated 95 or more (at least 0.95)",
        "Pearson r of KTC with the ratings (at least 0.27)",
    )
    ours = measure(trr, ktc, args.battery, args.webnlg)
    baseline = measure(substring, substring, args.battery, args.webnlg)
    print(f"{'':<52}{'whichfacts':>10}{'substring':>11}")
    for check, value, base in zip(checks, ours, baseline, strict=True):
        print(f"{check:<52}{value:>10.3f}{base:>11.3f}")


if __name__ == "__main__":
    main()
