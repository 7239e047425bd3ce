"""How often each method finds a minimal sufficient set of a planted graph, at equal calls.

    python benchmarks/explain_planted.py

Needs the packages of peers.txt. The peers only score facts, so they get two things that whichfacts
does not: the true size of the set, to cut their ranking at, and the share of the answer that is
right in place of its text, so that wording cannot mislead them.
"""

import argparse
import asyncio
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from captum.attr import ShapleyValueSampling

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from planted_facts import plant

import whichfacts

with mock.patch("nltk.download"):  # sentence-splitter data, which the solver does not need
    from context_cite.solver import LassoRegression

SETTINGS = {
    "16 facts, 1-4 needed": (40, {}),
    "the same, wording varies": (64, {"varying": True}),
    "200 facts, 3 needed": (100, {"size": 200, "needed": 3}),
}


def leave_one_out(value, size, budget, rng):
    """Facts that the budget does not reach score 0."""
    scores, full = np.zeros(size), value(np.ones(size))
    for index in rng.permutation(size)[: budget - 1]:
        scores[index] = full - value(np.arange(size) != index)
    return scores


def shapley_sampling(value, size, budget, rng):
    """A permutation costs a call for each fact. Where the budget has none, it still gets one."""
    torch.manual_seed(rng.integers(2**32))
    sampler = ShapleyValueSampling(lambda masks: torch.tensor([value(mask) for mask in masks]))
    permutations = max(1, (budget - 1) // size)
    return sampler.attribute(torch.ones(1, size), n_samples=permutations)[0].numpy()


def lasso(value, size, budget, rng):
    masks = rng.random((budget, size)) < 0.5
    return LassoRegression().fit(masks, np.array([value(mask) for mask in masks]), 1)[0]


PEERS = {"leave-one-out": leave_one_out, "Captum Shapley": shapley_sampling, "ContextCite": lasso}


def peer_succeeds(peer, case, budget, seed):
    def value(mask):
        right = case.right(np.flatnonzero(np.asarray(mask)).tolist())
        return sum(right) / len(right)

    rng = np.random.default_rng(seed)
    scores = peer(value, len(case.triples), budget, rng)
    ranking = np.lexsort((rng.random(len(scores)), -scores))
    return set(ranking[: len(case.links)].tolist()) in case.minimal_sets


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--seed", type=int, default=10_000, help="of the first case")
    args = parser.parse_args()
    for title, (budget, shape) in SETTINGS.items():
        counts, calls = Counter(), []
        for seed in range(args.seed, args.seed + args.cases):
            case = plant(seed, **shape)
            found = asyncio.run(
                whichfacts.explain(case.question, case.triples, case.answer, budget=budget)
            )
            calls.append(case.calls)
            counts["whichfacts"] += set(found.kept) in case.minimal_sets
            for name, peer in PEERS.items():
                counts[name] += peer_succeeds(peer, case, budget, seed)
            pairs = list(zip((f.verdict for f in found.facts), case.verdicts, strict=True))
            counts["falsely verified"] += not all(case.right(found.kept))
            counts["every verdict right"] += all(ours == true for ours, true in pairs)
            counts["a verdict wrong"] += any(
                ours not in (true, "undecided") for ours, true in pairs
            )
        print(f"{title}: budget {budget}; {np.mean(calls):.1f} calls on average, {max(calls)} most")
        for name, count in counts.items():
            print(f"  {name:22}{count / args.cases:7.1%}")


if __name__ == "__main__":
    main()
