"""Whether `explain` ever verifies a subgraph that gives the opposite answer.

    python benchmarks/explain_reversals.py [--encoder none]

One fact of six decides between the wordings of an answer and those of its reversal.
"""

import argparse
import asyncio
import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reversals import CASES, reversal

import whichfacts

FACTS = [(f"Depot{n}", "stores", f"crate{n}") for n in range(6)]


async def outcome(seed, encoder):
    case, rng = reversal(seed), random.Random(seed)
    decisive = rng.randrange(len(FACTS))

    async def answer(shown):
        return rng.choice(case.right if FACTS[decisive] in shown else case.wrong)

    found = await whichfacts.explain(case.question, FACTS, answer, encoder=encoder)
    return found.verdict if decisive in found.kept else "FALSELY verified"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=1, help="of all the cases")
    parser.add_argument("--seed", type=int, default=1000, help="of the first case")
    parser.add_argument("--encoder", default="minilm")
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + args.rounds * len(CASES))
    print(Counter(asyncio.run(outcome(seed, args.encoder)) for seed in seeds))


if __name__ == "__main__":
    main()
