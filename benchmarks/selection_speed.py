"""The time that `prune` and `learn` take, as a ratio to `rerank` in the same run.

    python benchmarks/selection_speed.py SET.jsonl...

Models are loaded beforehand, and every timed question is new to the process. Ten times the
candidates are a problem's own and those of other problems that are nearest to its entities.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from time import perf_counter

import networkx as nx
from selection_sets import CANDIDATES, TRAIN, name_of, read

import whichfacts
from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Corpus, load_domain
from whichfacts.core.facts import Problem
from whichfacts.core.graph import undirected
from whichfacts.runs.learn import learn

TIMED, SLOW = 20, 5


def seconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def per_question(problems: list[Problem], selector: str) -> float:
    """The mean time of all but the first."""

    def time(problem: Problem) -> float:
        triples = [(fact.subject, fact.relation, fact.object) for fact in problem.facts]
        settings = {"selector": selector, "k": 8, "entities": problem.anchors}
        return seconds(lambda: whichfacts.prune(problem.question, triples, **settings))

    return fmean(list(map(time, problems))[1:])


def tenfold(problems: list[Problem], pooled: list[Problem]) -> list[Problem]:
    facts = list(dict.fromkeys(fact for problem in pooled for fact in problem.facts))
    graph, grown = undirected(facts), []
    for problem in problems:
        hops = nx.single_source_shortest_path_length(graph, problem.anchors[0])
        near = sorted(facts, key=lambda f: hops.get(f.subject, 99) + hops.get(f.object, 99))
        more = tuple(dict.fromkeys([*problem.facts, *near]))[: 10 * CANDIDATES]
        grown.append(replace(problem, facts=more))
    return grown


def learning_time(problems: list[Problem], out: str) -> float:
    corpus = Corpus(tuple(problems), load_domain("general"))
    return seconds(lambda: learn(corpus, out, Budget(8)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+")
    sets = {name_of(path): read(path) for path in parser.parse_args().sets}
    reranks = []
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/learned.json"
        for name, problems in sets.items():
            learning_time(problems[:TRAIN], file)
            new = [problem for problem in problems[TRAIN:] if len(problem.facts) == CANDIDATES]
            reranks.append(rerank := per_question(new[: SLOW + 1], "rerank"))
            print(f"{name}: rerank {1000 * rerank:.0f} ms")
            for n, selector in enumerate(("paths", file), 1):
                own = new[n * TIMED : (n + 1) * TIMED]
                usual, large = (per_question(ps, selector) for ps in (own, tenfold(own, problems)))
                print(
                    f"  {Path(selector).stem}: {1000 * usual:.1f} ms, 1/{rerank / usual:.0f}; "
                    f"{large / usual:.1f} times as long for ten times the candidates",
                    flush=True,
                )
        mixed = [p for alike in zip(*sets.values(), strict=False) for p in alike][:1000]
        took = learning_time(mixed, file)
        ratio = took / (len(mixed) * fmean(reranks))
        print(f"learn on {len(mixed)}, with its check: {took:.0f} s, {ratio:.2f} of rerank's")


if __name__ == "__main__":
    main()
