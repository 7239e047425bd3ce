"""Fits the weights of `paths`, and checks them on each graph with that graph left out.

    python benchmarks/selection_weights.py --graph SET.jsonl... --graph SET.jsonl...

Each `--graph` lists the sets of one graph, and the graphs count equally. Only a set's first 100
problems are read: as they are, with their entities left to find, and with descriptions.
"""

import argparse
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.optimize import minimize
from selection_sets import TRAIN, described, name_of, read, two_constraints, unlinked

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import load_domain
from whichfacts.core.encoders import Encoder
from whichfacts.core.facts import Problem
from whichfacts.selectors.features import ROUTE_WEIGHTS, RouteFeatures
from whichfacts.selectors.paths import along_routes
from whichfacts.selectors.recall import kept_by
from whichfacts.selectors.training import RouteExample, log_loss, route_example

PER_GRAPH = 200
PENALTY = 2.0
BOUNDS = {"backward": (-1.0, 0.0)}
"""Public sets nearly always mark the forward edge as gold. Which way an edge runs is arbitrary."""


def examples_of(sets: list[list[Problem]]) -> list[RouteExample]:
    problems = [problem for own in sets for problem in own[: PER_GRAPH // len(sets)]]
    both = two_constraints(sets[0], PER_GRAPH // 8)
    varied = [*problems, *both, *map(unlinked, problems[::4]), *map(described, problems[1::8])]
    return [example for problem in varied if (example := route_example(problem, Encoder()))]


def fitted(examples: list[RouteExample]) -> np.ndarray:
    features = np.vstack([example.features for example in examples])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = log_loss(features @ weights, [example.rightness for example in examples])
        return value + PENALTY * weights @ weights / 2, slope @ features + PENALTY * weights

    bounds = [BOUNDS.get(name, (None, None)) for name in ROUTE_WEIGHTS]
    return minimize(loss, np.zeros(len(ROUTE_WEIGHTS)), jac=True, bounds=bounds).x.round(1)


def share_kept(problems: list[Problem], weights: np.ndarray) -> float:
    def selector(candidates):
        features = RouteFeatures(
            candidates.question, candidates.facts, candidates.entities, Encoder()
        )
        return along_routes(candidates, features, lambda routes: features.of(routes) @ weights)

    domain = load_domain("general")
    return fmean(kept_by(problem, selector, Budget(8), domain).evidence for problem in problems)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", type=Path, nargs="+", action="append", required=True)
    graphs = [{name_of(p): read(p)[:TRAIN] for p in paths} for paths in parser.parse_args().graph]
    examples = [examples_of(list(sets.values())) for sets in graphs]
    weights = fitted([example for own in examples for example in own])
    print(dict(zip(ROUTE_WEIGHTS, weights.tolist(), strict=True)))
    for held, sets in enumerate(graphs):
        without = fitted(
            [example for n, own in enumerate(examples) if n != held for example in own]
        )
        for name, problems in sets.items():
            seen, unseen = (share_kept(problems, each) for each in (weights, without))
            print(f"{name}: {seen:.2f} of the evidence in 8; {unseen:.2f} with its graph left out")


if __name__ == "__main__":
    main()
