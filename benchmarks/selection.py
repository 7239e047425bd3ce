"""How much gold evidence each selector keeps, at equal facts and at equal tokens.

    python benchmarks/selection.py SET.jsonl... --cache DIR [--test N] [--pooled NAME]

The first 100 problems of a set are for learning, and the rest for testing. The models and the
Steiner tree, which are slow, run on the first N of those, and there all selectors are compared.
`pcst-fast` comes from peers.txt.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from selection_peers import peers
from selection_sets import TRAIN, described, misspelt, name_of, read, two_constraints, unlinked

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import load_domain
from whichfacts.core.facts import Problem
from whichfacts.selectors.baselines import Selector
from whichfacts.selectors.recall import SelectorRecall, kept_by
from whichfacts.selectors.training import fit, route_example

FACTS, TOKENS = Budget(8), Budget(96, in_tokens=True)
DERIVED = {"unlinked": unlinked, "described": described, "misspelt": misspelt}

Selectors = dict[str, str | Selector]


def learned_from(problems: list[Problem]) -> Selectors:
    labelled = {"learned": problems, "from answers": [replace(p, gold=()) for p in problems]}
    return {
        name: fit([example for problem in own if (example := route_example(problem, None))])
        for name, own in labelled.items()
    }


def measure(problems: list[Problem], selector: str | Selector, budget: Budget) -> SelectorRecall:
    domain = load_domain("general")
    return SelectorRecall.of("", budget, [kept_by(p, selector, budget, domain) for p in problems])


def table(
    tests: dict[str, list[Problem]], chosen: dict[str, Selectors], budget: Budget, given: list[str]
) -> None:
    """Each cell is the share of the evidence, and the share of problems with all of it."""
    print(f"\n{budget!s:<13}", *(f"{f'{s} {len(ps)}':>14}" for s, ps in tests.items()), "  mean")
    for name in chosen[given[0]]:
        rows = {s: measure(ps, chosen[s][name], budget) for s, ps in tests.items()}
        cells = (f"{row.evidence:9.2f}/{row.all_evidence:.2f}" for row in rows.values())
        print(f"{name:<13}", *cells, f"{fmean(rows[s].evidence for s in given):6.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--cache", type=Path, required=True, help="for the models' scores")
    parser.add_argument("--test", type=int, default=50)
    parser.add_argument(
        "--pooled", help="the set from whose facts to make two-constraint questions"
    )
    args = parser.parse_args()
    sets = {name_of(path): read(path) for path in args.sets}
    given = list(sets)
    if args.pooled:
        sets["both"] = two_constraints(sets[args.pooled], 2 * TRAIN)
    trains = {name: problems[:TRAIN] for name, problems in sets.items()}
    tests = {name: problems[TRAIN:] for name, problems in sets.items()}
    ours = {name: {"paths": "paths"} | learned_from(trains[name]) for name in sets}
    table(tests, {name: {"bm25": "bm25"} | own for name, own in ours.items()}, FACTS, given)

    few = {name: problems[: args.test] for name, problems in tests.items()}
    for name, derive in DERIVED.items():
        few[name] = [derive(p) for s in given for p in tests[s][: args.test // len(given)]]
        ours[name] = {"paths": "paths"} | learned_from(
            [derive(p) for s in given for p in trains[s]]
        )
    others = {name: name for name in ("random", "novelty", "bm25")} | peers(args.cache)
    for budget in (FACTS, TOKENS):
        table(few, {name: others | own for name, own in ours.items()}, budget, given)


if __name__ == "__main__":
    main()
