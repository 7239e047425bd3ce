"""Questions with gold evidence, cut to graphs that a small model on a CPU can read many times."""

import gzip
import json
import random
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from whichfacts.core.domain import load_domain
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import render

TEMPLATE = load_domain("general").prompt
MOST_GOLD = 4


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    answers: list[str]
    triples: list[tuple[str, str, str]]
    gold: set[int]

    def prompt(self, triples):
        asked = Problem(self.id, self.question, ())
        return render(TEMPLATE, asked, [Fact(*triple) for triple in triples])


def small_graphs(paths, size):
    """Cases of `size` facts, from each file in turn: the gold ones, and a sample of the others.

    A file is gzipped JSON Lines with `id`, `question`, `answers`, `triples` and `gold`.
    """
    files = [gzip.decompress(Path(path).read_bytes()).splitlines() for path in paths]
    for line in filter(None, chain.from_iterable(zip_longest(*files))):
        row = json.loads(line)
        gold = [tuple(triple) for triple in row["gold"]]
        if len(gold) > MOST_GOLD:
            continue
        rng = random.Random(row["id"])
        others = [triple for triple in map(tuple, row["triples"]) if triple not in gold]
        triples = gold + rng.sample(others, size - len(gold))
        rng.shuffle(triples)
        yield Case(row["id"], row["question"], row["answers"], triples, {*map(triples.index, gold)})


class Memory:
    """Results by key, kept in a file so that a stopped run continues where it was."""

    def __init__(self, path):
        self.path = Path(path)
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self.known = dict(map(json.loads, lines))

    def put(self, key, value):
        self.known[key] = value
        with self.path.open("a") as file:
            file.write(json.dumps([key, value]) + "\n")
