"""Do the tests, intervals and budgets keep their error rates? Exits 1 if one does not.

python benchmarks/calibration.py [--studies 300]
"""

import argparse
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from planted import planted_trials

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import memos
from planted_losses import answers, searched, trials_of
from reversals import CASES
from worded import worded_trials

from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.core.claim import contradicts, share_kept
from whichfacts.core.search_plan import Limit
from whichfacts.core.stats import mean_interval, sign_flip_p
from whichfacts.core.trials import Trials

ALPHA = 0.05
JUST_PAST = 5.1
"""A true loss that the default limit forbids."""

POOL = 16
"""The draws of each long answer."""

# A paired score, and its true mean.
SCORES = {
    "continuous": (lambda rng, n: rng.normal(0.5, 0.2, n), 0.5),
    "skewed": (lambda rng, n: rng.beta(1, 6, n), 1 / 7),
    "tied, in sixteenths": (lambda rng, n: rng.binomial(16, 0.05, n) / 16, 0.05),
    "tied, 0 or 1": (lambda rng, n: rng.binomial(1, 0.3, n).astype(float), 0.3),
}

# A limit, a true loss that it forbids, and the share of the answers that change.
FORBIDDEN = {
    "just past the limit, no answer fixed": (Limit(), JUST_PAST, 0.0),
    "the same, 10% changing": (Limit(), JUST_PAST, 0.1),
    "the same, 20% changing": (Limit(), JUST_PAST, 0.2),
    "rare total losses: 1.05 against `--max-loss 1`": (Limit(1), 1.05, 0.0),
    "a recovery of 0.795 against `--margin 0.8`": (Limit(None, 0.8), 12.3, 0.0),
}

# What the replies of a study in words are like, and so which metric decides.
REPLIES = {
    "gold answers": {"gold": True},
    "no gold answers": {},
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


def study_verdict(trials: Trials, limit: Limit) -> str:
    """What the report of a study says."""
    evidence = Analysis(trials, ReportOptions(limit.max_loss, limit.margin))
    (certification,) = evidence.certifications.values()
    return certification.decision.verdict


def false_rate(verdict: Callable[..., str], rng: np.random.Generator, studies: int) -> float:
    """The share of `sufficient` among the verdicts on that many draws.

    A few hundred draws cannot tell 4% from 6%. So a share over the target is pooled with five
    times as many again, from a stream that leaves the other cells as they were.
    """
    verdicts = [verdict(rng) for _ in range(studies)]
    if _share(verdicts) > ALPHA:
        (further,) = rng.spawn(1)
        verdicts += [verdict(further) for _ in range(5 * studies)]
    return _share(verdicts)


def _of_a_study(rng: np.random.Generator, *, limit: Limit, copies: int = 1, **truth) -> str:
    return study_verdict(trials_of(answers(rng, **truth), copies), limit)


def _of_a_search(rng: np.random.Generator, *, limit: Limit, **truth) -> str:
    return searched(answers(rng, **truth), limit)[0].verdict


def false_certificates(rng: np.random.Generator, studies: int) -> Iterator[Row]:
    """Every candidate loses more than the limit allows, so any `sufficient` is false."""
    columns = [(_of_a_study, *shape) for shape in ((1, 100), (1, 400), (4, 400))]
    columns += [(_of_a_search, *shape) for shape in ((1, 1000), (4, 400))]
    for name, (limit, loss, changing) in FORBIDDEN.items():
        rates = []
        for kind, candidates, n in columns:
            verdict = partial(kind, limit=limit, n=n, losses=[loss] * candidates, changing=changing)
            rates.append(false_rate(verdict, rng, studies))
        yield [name, *(f"{rate:.1%}" for rate in rates)], max(rates) <= ALPHA


def repeated_questions(rng: np.random.Generator, studies: int) -> Iterator[Row]:
    """Questions under many ids, as in traffic. A search leaves repeats out before it starts."""
    for n, copies in ((3, 40), (20, 10), (100, 3)):
        verdict = partial(_of_a_study, limit=Limit(), copies=copies, n=n, losses=[JUST_PAST])
        rate = false_rate(verdict, rng, studies)
        yield [str(n), str(copies), f"{rate:.1%}"], rate <= ALPHA


def power(rng: np.random.Generator, studies: int) -> Iterator[Row]:
    """One candidate is within the limit. Its changed answers are at least as many as it loses."""
    for loss, changing in product((-10, 0, 2), (0.0, 0.1, 0.2)):
        cells = [str(loss), f"{max(changing, abs(loss) / 100):.0%}"]
        draws = (answers(rng, 200, [loss], changing) for _ in range(studies))
        cells.append(f"{_share(study_verdict(trials_of(draw), Limit()) for draw in draws):.0%}")
        for n in (200, 2000):
            ends = [searched(answers(rng, n, [loss], changing), Limit()) for _ in range(studies)]
            cells.append(f"{_share(race.verdict for race, _ in ends):.0%}")
            cells.append(f"{np.median([requests for _, requests in ends]):,.0f}")
        yield cells, True


def _share(verdicts: Iterable[str]) -> float:
    return float(np.mean([verdict == "sufficient" for verdict in verdicts]))


def graph_use(rng: np.random.Generator, studies: int) -> Iterator[Row]:
    """The verdict on graph use, where the true gap is nothing and where it is not."""
    for gap, n in product((0.0, 0.15), (24, 100)):
        found = [
            Analysis(planted_trials(rng, {}, n, gap=gap), ReportOptions()).floors["planted"].verdict
            for _ in range(studies)
        ]
        used, unused = (found.count(name) / studies for name in ("graph_used", "graph_unused"))
        yield (
            [f"{gap:g}", str(n), f"{used:.1%}", f"{unused:.1%}"],
            (unused if gap else used) <= 0.05,
        )


def reversals_and_failures(studies: int) -> Iterator[Row]:
    """How often a study is `sufficient` when pruning changes what is said, and when it does not."""

    def sufficient(by_case: bool = False, **settings: object) -> float:
        """Over `studies`, or with `by_case` over one study for each kind of reversal."""
        seeds = range(len(CASES) if by_case else studies)
        cases = ((seed, seed if by_case else None) for seed in seeds)
        trials = (worded_trials(seed, 100, case=case, **settings) for seed, case in cases)
        return _share(study_verdict(own, Limit()) for own in trials)

    kept = 1 - JUST_PAST / 100
    for name, replies in REPLIES.items():
        false = [
            sufficient(by_case=True, **replies),
            sufficient(kept=kept, **replies),
            sufficient(kept=kept, fails=True, **replies),
        ]
        found = sufficient(by_case=True, kept=1, **replies)
        yield [name, *(f"{rate:.1%}" for rate in (*false, found))], max(false) <= ALPHA


def long_answers(studies: int) -> Iterator[Row]:
    """Studies of 200 memos, drawn from a pool that the real models have compared."""
    rng = random.Random(0)
    pool = [memos.compared(rng, memo) for memo in memos.MEMOS for _ in range(POOL)]

    def sufficient(rerun: str, kind: str, share: float = 1) -> float:
        def pair() -> tuple[object, object]:
            drawn = rng.choice(pool)
            return drawn[rerun], drawn[kind if rng.random() < share else "reworded"]

        trials = (memos.trials_of([pair() for _ in range(200)]) for _ in range(studies))
        return _share(study_verdict(own, Limit()) for own in trials)

    for name, rerun in (("in other words", "rerun"), ("word for word", "identical")):
        false = [
            sufficient(rerun, *loss) for loss in (("reversed",), ("reversed", 0.1), ("shortened",))
        ]
        found = sufficient(rerun, "reworded")
        yield (
            [name, *(f"{rate:.0%}" for rate in (*false, found))],
            max(false) <= ALPHA and found >= 0.8,
        )
    for kind in ("reworded", "reversed", "shortened"):
        claims = [drawn[kind][1] for drawn in pool]
        kept, against = (np.mean(list(map(score, claims))) for score in (share_kept, contradicts))
        print(f"A {kind} reply keeps {kept:.1%}, and {against:.1%} contradict.", file=sys.stderr)


def main() -> int:
    """Print each table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300, help="for each false-budget rate")
    studies = parser.parse_args().studies
    rng, second_rng = np.random.default_rng(0), np.random.default_rng(1)
    tables = {
        "True loss | Answers changed | Power: study, n = 200 | Search, n = 200 | Median requests "
        "| n = 2,000 | Median requests": power(second_rng, studies // 3),
        "Replies | False `sufficient`: all reversed | 5.1% reversed | 5.1% failed "
        "| None reversed: kinds of wording certified": reversals_and_failures(studies // 5),
        "A rerun is | False `sufficient`: one sentence reversed | In a tenth of the memos "
        "| A fifth dropped | Reworded, and certified": long_answers(studies // 3),
        "Questions | Ids each | False `sufficient`": repeated_questions(second_rng, studies),
        "True gap | n | `graph_used` | `graph_unused`": graph_use(second_rng, 2 * studies),
        "Scores | False positives, n = 12 | n = 24 | n = 100 | Coverage of a mean "
        "| Of a difference": tests_and_intervals(rng, 16 * studies),
        "True loss | False `sufficient`: study, n = 100 | 400 | 4 candidates "
        "| Search, n = 1,000 | 4 candidates, n = 400": false_certificates(rng, studies),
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
