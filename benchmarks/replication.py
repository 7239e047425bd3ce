"""How often the scorecard is right about models whose way of reading a graph is planted.

    python benchmarks/replication.py [--studies 100] [--problems 32]

Each study is `--preset replication` on new problems, built without Inspect. It exits with 1 if a
false claim is `replicated` in over 5% of the studies, or a plainly true one in under 80%.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from planted_readers import READERS, judged, planted_trials, verdicts

VERDICTS = ("replicated", "not_replicated", "undecided")
MOST_FALSE, LEAST_TRUE = 0.05, 0.8


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--problems", type=int, default=32)
    args = parser.parse_args()

    counts = defaultdict(Counter)
    for seed in range(args.studies):
        for name, found in verdicts(planted_trials(seed, problems=args.problems)).items():
            for claim in judged(name):
                counts[name, claim][found[claim]] += 1

    print(f"{'model':<19}{'claim':<24}{'truth':<7}", *(f"{verdict:>15}" for verdict in VERDICTS))
    missed = 0
    for name in READERS:
        for claim, true in judged(name).items():
            shares = [counts[name, claim][verdict] / args.studies for verdict in VERDICTS]
            right = shares[0] >= LEAST_TRUE if true else shares[0] <= MOST_FALSE
            missed += not right
            cells = (f"{share:>15.0%}" for share in shares)
            print(f"{name:<19}{claim:<24}{true!s:<7}", *cells, "" if right else " missed")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
