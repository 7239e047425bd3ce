"""Extraction from a large graph with hubs, against networkx merely building that graph.

    python benchmarks/large_graph.py [--edges 100000 1000000] [--questions 1000] [--rounds 3]

whichfacts is timed from the two files to the finished problems. networkx is timed twice: adding
edges that are already in memory, and reading them from the same file first.
"""

import argparse
import csv
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import networkx as nx
import numpy as np

from whichfacts.data.load import DataSpec, load_corpus


def write_files(folder: Path, edges: int, questions: int) -> int:
    """Write a graph whose objects follow Zipf's law, and questions. Gives the largest degree."""
    rng, nodes = np.random.default_rng(0), edges // 5
    weights = 1 / np.arange(1, nodes + 1)
    starts, ends = (
        rng.integers(nodes, size=edges),
        rng.choice(nodes, edges, p=weights / weights.sum()),
    )
    rows = zip(starts.tolist(), rng.integers(50, size=edges).tolist(), ends.tolist(), strict=True)
    with (folder / "graph.tsv").open("w") as file:
        file.writelines(f"entity {s}\trelation_{r}\tentity {o}\n" for s, r, o in rows)
    # Every tenth question also names one of the largest hubs.
    with (folder / "questions.txt").open("w") as file:
        for i, node in enumerate(rng.choice(np.unique(starts), questions, replace=False)):
            other = f"entity {i // 10}" if i % 10 == 0 else "others"
            file.write(f"How is entity {node} related to {other}?\n")
    return int(np.bincount(ends).max())


def run(subject: str, folder: Path) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one subject, in a process of its own."""
    with (folder / "graph.tsv").open() as file:
        rows = csv.reader(file, delimiter="\t")
        edges = list(rows) if subject == "networkx, from memory" else rows
        start = time.process_time()
        if subject == "whichfacts":
            built = load_corpus(DataSpec(str(folder / "questions.txt"), file.name))
            assert all(problem.facts for problem in built.problems)
        else:
            built = nx.MultiDiGraph()
            for source, relation, target in edges:
                built.add_edge(source, target, relation=relation)
        seconds = time.process_time() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--questions", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    subjects = ["networkx, from memory", "networkx, from the file", "whichfacts"]
    for edges in args.edges:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            hub = write_files(Path(folder), edges, args.questions)
            order = subjects * args.rounds
            results = list(pool.map(run, order, [Path(folder)] * len(order)))
        print(f"{edges:,} edges, the largest hub with {hub:,}")
        baseline = median(seconds for seconds, _ in results[:: len(subjects)])
        for i, subject in enumerate(subjects):
            seconds, peak = map(median, zip(*results[i :: len(subjects)], strict=True))
            print(f"  {subject:<24}{seconds:7.2f} s{seconds / baseline:7.2f}x{peak:7.0f} MB")


if __name__ == "__main__":
    main()
