"""How `claims_kept` agrees with people's judgments of long answers, and what it costs.

    python benchmarks/long_answers.py FOLDER [--timed 40]

FOLDER has three files of gzipped JSON Lines, each with a `question`:

- `ragchecker.jsonl.gz`: a `reference`, `answer1`, `answer2`, and people's preferences for the
  second in `completeness` and `overall`;
- `summhay.jsonl.gz`: a `text`, the `claims` that it should make, and people's mean `coverage`;
- `mtrag.jsonl.gz`: a `reference`, a `text` by some `system`, and ratings of its `completeness`.
"""

import argparse
import gzip
import json
from pathlib import Path
from statistics import correlation, fmean
from time import process_time

from whichfacts.core.claim import contradicts, share_kept
from whichfacts.core.encoders import Encoder
from whichfacts.metrics.alignment import compare_claims

ENCODER = Encoder()


def rows(folder, name):
    with gzip.open(folder / f"{name}.jsonl.gz") as lines:
        return list(map(json.loads, lines))


def cosine(question, reference, reply):
    one, other = ENCODER.encode([reference, reply])
    return float(one @ other)


def claims_kept(question, reference, reply):
    return share_kept(compare_claims(question, reference, reply))


def agreement(folder, score):
    """Pearson's correlation with each judgment. A reply that cannot be read scores 0."""

    def scored(row, reference, reply):
        value = score(row["question"], reference, reply)
        return value if value == value else 0.0

    pairs = rows(folder, "ragchecker")
    leads = [
        scored(r, r["reference"], r["answer2"]) - scored(r, r["reference"], r["answer1"])
        for r in pairs
    ]
    for judgment in ("completeness", "overall"):
        yield correlation(leads, [fmean(row[judgment]) for row in pairs])
    summaries = rows(folder, "summhay")
    covered = [scored(row, "\n".join(row["claims"]), row["text"]) for row in summaries]
    yield correlation(covered, [row["coverage"] for row in summaries])
    turns = [row for row in rows(folder, "mtrag") if row["system"] != "reference"]
    complete = [scored(row, row["reference"], row["text"]) for row in turns]
    yield correlation(complete, [fmean(row["completeness"]) for row in turns])


def time_against_embedding(folder, n):
    """On the `n` pairs of answers whose lengths are nearest to 200 words, none seen before."""
    pairs = [(r["question"], r["answer1"], r["answer2"]) for r in rows(folder, "ragchecker")]
    pairs.sort(key=lambda pair: max(abs(len(text.split()) - 200) for text in pair[1:]))
    seconds = dict.fromkeys((cosine, compare_claims), 0.0)
    contradicting = []
    for score in seconds:
        score(*pairs[-1])  # loads the models
    for pair in pairs[:n]:
        for score in seconds:
            start = process_time()
            found = score(*pair)
            seconds[score] += process_time() - start
        contradicting.append(contradicts(found) == 1)
    words = fmean(len(text.split()) for pair in pairs[:n] for text in pair[1:])
    print(
        f"Two replies of {words:.0f} words take {1000 * seconds[compare_claims] / n:.0f} ms of "
        f"CPU, {seconds[compare_claims] / seconds[cosine]:.1f} times what embedding both takes. "
        f"{sum(contradicting)} of the {n} pairs are found to contradict."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--timed", type=int, default=40)
    args = parser.parse_args()

    time_against_embedding(args.folder, args.timed)
    print(f"{'':14}{'completeness':>14}{'overall':>14}{'summhay':>14}{'mtrag':>14}")
    for score in (cosine, claims_kept):
        cells = (f"{value:14.3f}" for value in agreement(args.folder, score))
        print(f"{score.__name__:14}", *cells, sep="", flush=True)
    own = rows(args.folder, "ragchecker")
    leads = [
        r["ragchecker2"]["completeness_label"] - r["ragchecker1"]["completeness_label"] for r in own
    ]
    print(f"{'RAGChecker':14}{correlation(leads, [fmean(r['completeness']) for r in own]):14.3f}")


if __name__ == "__main__":
    main()
