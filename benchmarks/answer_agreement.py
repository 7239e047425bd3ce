"""How often `answer_match` agrees with people, and the fit of its weights.

    python benchmarks/answer_agreement.py FILE... [--fit]

A file is JSON Lines, gzipped or not, with `question`, `answers`, `reply` and `correct`. Questions
are split by a hash: `--fit` rewrites the weights from three quarters, and never sees the rest.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from statistics import fmean
from time import process_time

import fsspec
import pandas as pd
from sklearn.linear_model import LogisticRegression

from whichfacts.core.hashing import digest
from whichfacts.core.text import contains, is_short
from whichfacts.metrics import meaning, referee
from whichfacts.metrics.meaning import correctness

HEADER = """\
# How a partial mention of a gold answer is weighed: the log-odds that people accept the reply.
# Written by `benchmarks/answer_agreement.py --fit`, from replies that people judged in
# - EVOUNA (Apache-2.0): Wang et al. and their annotators, "Evaluating Open-QA Evaluation", 2023;
# - NQ301 (MIT): Kamalloo, Dziri, Clarke and Rafiei, "Evaluating Open-Domain Question Answering in
#   the Era of Large Language Models", 2023.
"""


def load(path):
    with fsspec.open(path, "rt", compression="infer", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def is_held_out(row):
    return int(digest(row["question"]), 16) % 4 == 3


def attempt(row):
    short = tuple(filter(is_short, row["answers"]))
    return meaning.Attempt(row["question"], row["reply"], short)


def fit(rows):
    cases = [(correctness.partial_mention(attempt(row)), row["correct"]) for row in rows]
    found, accepted = zip(*(case for case in cases if not isinstance(case[0], float)), strict=True)
    table = pd.DataFrame(map(correctness.features, found)).astype(float)
    model = LogisticRegression(fit_intercept=False, max_iter=1000).fit(table, accepted)
    lines = [f"{name} = {w:.2f}\n" for name, w in zip(table, model.coef_[0], strict=True)]
    Path(correctness.__file__).with_name("weights.toml").write_text(HEADER + "".join(lines))
    print(f"fitted on {len(table)} partial mentions among {len(rows)} replies")


def report(name, rows):
    start = process_time()
    ours = [
        meaning.answer_match(row["question"], row["reply"], row["answers"]) == 1 for row in rows
    ]
    cost = (process_time() - start) / len(rows)
    people = [row["correct"] for row in rows]
    verbatim = [
        any(contains(row["reply"], answer, inflected=False) for answer in attempt(row).answers)
        for row in rows
    ]
    grades = referee.grade_all([attempt(row) for row in rows], entailment=False)
    counts = Counter(zip(grades, people, strict=True))
    print(
        f"{name:24}{len(rows):6}"
        f"{fmean(a == b for a, b in zip(verbatim, people, strict=True)):10.3f}"
        f"{fmean(a == b for a, b in zip(ours, people, strict=True)):14.3f}"
        f"{grades.count('unsure') / len(rows):8.3f}"
        f"{counts['same', False] / (grades.count('same') or 1):12.3f}{1000 * cost:7.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--part", choices=["held-out", "fitted", "both"], default="held-out")
    args = parser.parse_args()
    sets = {path.name: load(str(path)) for path in args.files}
    if args.fit:
        fit([row for rows in sets.values() for row in rows if not is_held_out(row)])
    print(
        f"{'':24}{'n':>6}{'verbatim':>10}{'answer_match':>14}"
        f"{'unsure':>8}{'false same':>12}{'ms':>7}"
    )
    left_out = {"held-out": False, "fitted": True, "both": None}[args.part]
    for name, rows in sets.items():
        report(name, [row for row in rows if is_held_out(row) is not left_out])


if __name__ == "__main__":
    main()
