"""How often a question's neighbourhood contains its gold path.

    python benchmarks/gold_paths.py GRAPH QUESTIONS.csv

QUESTIONS.csv has the columns `question` and `gold_path` (`a | relation | b | relation | c`), as in
PathQuestion. Extraction is given the text of the questions and nothing else.
"""

import argparse
import csv
from pathlib import Path
from statistics import mean

from whichfacts.core.facts import Fact, Problem
from whichfacts.data.graphs.extraction import Extractor
from whichfacts.data.graphs.read import read_graph
from whichfacts.data.load import DEFAULT_HOPS, DEFAULT_MAX_FACTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("questions", type=Path)
    args = parser.parse_args()
    with args.questions.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    paths = [row["gold_path"].split(" | ") for row in rows]
    golds = [{Fact(*path[i : i + 3]) for i in range(0, len(path) - 2, 2)} for path in paths]
    graph = read_graph(args.graph)
    for max_facts in (4, 8, 16, DEFAULT_MAX_FACTS):
        extractor = Extractor(graph, DEFAULT_HOPS, max_facts)
        found = [set(extractor.extract(Problem("", row["question"], ())).facts) for row in rows]
        hits = sum(gold <= facts for gold, facts in zip(golds, found, strict=True))
        size = mean(map(len, found))
        print(f"max_facts {max_facts:>2}: {hits} of {len(rows)} paths, {size:.1f} facts a question")


if __name__ == "__main__":
    main()
