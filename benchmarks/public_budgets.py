"""A budget for a real model on public questions, and how it fares on fresh ones.

    python benchmarks/public_budgets.py FILE... --out DIR [--model smollm2-360m]

A file is gzipped JSON Lines with `question`, `answers`, `triples` and `gold`. Its first 100
questions teach a selector, its last 60 are kept fresh, and the search has those between. DIR keeps
every reply, so the run can be stopped and continued.
"""

import argparse
import gzip
from contextlib import chdir
from itertools import count
from pathlib import Path

import whichfacts
from whichfacts.cli import main as command
from whichfacts.core.conditions import Budget
from whichfacts.data.load import DataSpec
from whichfacts.runs.learn import load_problems
from whichfacts.selectors.recall import selector_table

LEARN, FRESH = 100, 60
PROMPT = Path(__file__).parents[1] / "examples" / "short-answer.txt"


def split(lines: list[bytes]) -> None:
    parts = {"learn": lines[:LEARN], "search": lines[LEARN:-FRESH], "fresh": lines[-FRESH:]}
    for name, part in parts.items():
        Path(f"{name}.jsonl").write_bytes(b"".join(part))


def at_equal_tokens(selector: str, chosen: str, k: int) -> str:
    """The condition with the fewest facts by `selector` that cost as much as the budget does."""
    corpus = load_problems(DataSpec("fresh.jsonl"), None)

    def tokens(name: str, size: int) -> float:
        return selector_table(corpus.problems, [name], [Budget(size)], corpus.domain)[0].tokens

    wanted = 0.95 * tokens(chosen, k)
    return f"keep:{selector}:{next(n for n in count(1) if tokens(selector, n) >= wanted)}"


def measure(model: str) -> None:
    shared = {"model": model, "prompt": str(PROMPT), "max_tokens": 64, "encoder": "none"}
    command(["learn", "--data", "learn.jsonl", "--out", "learned.json", "--replace"])
    selectors = ["learned.json", "paths", "bm25"]
    search = whichfacts.find_budget(data="search.jsonl", selector=selectors, out="search", **shared)
    print(found := search.recommendations[0], flush=True)
    if found.verdict != "sufficient":
        return
    best = f"keep:{found.selector}:{found.k}"
    rivals = [at_equal_tokens(name, found.selector, found.k) for name in ("bm25", "random")]
    pairs = [(best, other) for other in ("full", *rivals) if other != best]
    check = whichfacts.run_study(
        data="fresh.jsonl", conditions=best, contrast=pairs, replicates=1, out="fresh", **shared
    )
    table = check.trials.table.assign(right=lambda t: t["correct"] == 1)
    print(table.groupby("condition")[["right", "context_tokens"]].mean().round(2))
    for c in check.contrasts:
        if (c.family, c.metric) == ("requested", "correct"):
            print(f"{c.a} - {c.b}: {c.delta:+.2f} ({c.ci_low:.2f} to {c.ci_high:.2f}), n = {c.n}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="smollm2-360m")
    args = parser.parse_args()
    for path in args.files:
        lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
        (folder := args.out / path.name.partition(".")[0]).mkdir(parents=True, exist_ok=True)
        print(f"\n== {folder.name}", flush=True)
        with chdir(folder):
            split(lines)
            measure(args.model)


if __name__ == "__main__":
    main()
