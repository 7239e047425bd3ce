"""How fast is whichfacts? Every figure is a ratio to a baseline in the same run.

    python benchmarks/speed.py PART [--help]

What whichfacts adds to Inspect is measured by `overhead.py`.
"""

import argparse
import asyncio
import csv
import json
import random
import resource
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median

import networkx as nx
import numpy as np
from loopback import MODEL, hypothesis, measure, study, workspace, write_problems
from selection_sets import CANDIDATES, TRAIN, name_of, read

import whichfacts
from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Corpus, load_domain
from whichfacts.core.facts import Problem
from whichfacts.core.graph import undirected
from whichfacts.data.load import DataSpec, load_corpus


def seconds(work: Callable[..., object], *args: object, **options: object) -> float:
    start = time.perf_counter()
    work(*args, **options)
    return time.perf_counter() - start


def outputs(folder: Path) -> list[str]:
    """The reply of each trial of a study."""
    with (folder / "trials.csv").open(encoding="utf-8", newline="") as file:
        return [row["output"] for row in csv.DictReader(file)]


# A local model


def local(data: str, model: str, server: str, problems: int, max_tokens: int) -> None:
    """A study under `hf/`, against a server on the same prompts and cores.

    The server must be running and idle. Each study is a process of its own, so that loading the
    model counts for `hf/`; the server has loaded its own already.
    """
    flags = ["--data", data, "--limit", problems, "--max-tokens", max_tokens]
    flags += ["--replicates", 1, "--encoder", "none"]
    flags += [f"--condition=keep:{name}:{k}" for name in ("bm25", "random") for k in (4, 8)]
    baseline = None
    for name in (server, model):
        with tempfile.TemporaryDirectory() as out:
            cost = measure("-m", "whichfacts", "study", "--model", name, *flags, "--out", out)
            replies = outputs(Path(out))
        baseline = baseline or cost.seconds
        words = sum(len(reply.split()) for reply in replies)
        print(f"{name:<28}{cost.seconds:>6.0f} s {cost.seconds / baseline:>5.2f}x", end="")
        print(f"  {len(replies)} replies of {words} words in all", flush=True)


# A wide server

SLOTS, REPLY_SECONDS = 32, 2.0


def slots() -> None:
    """How busy a study and a search keep a server of 32 slots whose replies take 2 s.

    The share is the time that their requests would take with every slot busy, over the time from
    the first request to the last reply.
    """
    print(f"{'a study':<20}{busy_share(hypothesis, 'study', '--data', 'demo')}", flush=True)
    flags = "--selector", "order", "-k", 2, "--encoder", "none"
    with tempfile.TemporaryDirectory() as folder:
        for recovery in (1.0, 0.92, 0.87):
            data = write_depots(Path(folder, "depots.jsonl"), recovery)
            share = busy_share(what_is_stored, "budget", "--data", data, *flags)
            print(f"a search at {recovery:<8}{share}", flush=True)


def busy_share(answer: Callable[[str], str], *command: object) -> str:
    free, starts = threading.Semaphore(SLOTS), []

    def slow(prompt: str) -> str:
        with free:
            starts.append(time.perf_counter())
            time.sleep(REPLY_SECONDS)
        return answer(prompt)

    with workspace(slow) as (folder, _):
        measure("-m", "whichfacts", *command, "--model", MODEL, "--out", folder / "out")
    least = len(starts) * REPLY_SECONDS / SLOTS
    taken = max(starts) + REPLY_SECONDS - min(starts)
    return f"{least / taken:.1%} over {len(starts)} requests"


def write_depots(path: Path, recovery: float) -> Path:
    """Problems whose answer is in the first two of 12 facts as often as `recovery` says."""
    rng, lines = random.Random(0), []
    for i in range(300):
        facts = [[f"Depot {i}", f"has gate {j}", f"gate{i}x{j}"] for j in range(11)]
        facts.insert(0 if rng.random() < recovery else 11, [f"Depot {i}", "stores", f"Ore{i}"])
        question = f"What is kept at Depot {i}?"
        lines.append(json.dumps({"question": question, "triples": facts, "answer": f"Ore{i}"}))
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def what_is_stored(prompt: str) -> str:
    return prompt.partition("stores: ")[2].partition("\n")[0] or "I do not know."


# The report

READ_LOGS = """
import pathlib, sys
from inspect_ai.log import read_eval_log
for path in pathlib.Path(sys.argv[1]).glob("*.eval"):
    read_eval_log(path)
"""


def report(preset: str, problems: int, encoder: str) -> None:
    """The report of a study on a loopback server, against Inspect reading its logs whole."""
    with workspace() as (folder, _):
        data, logs = write_problems(folder / "rows.csv", problems), folder / "study"
        study("--preset", preset, "--data", data, "--encoder", encoder, "--out", logs)
        baseline = measure("-c", READ_LOGS, logs)
        cost = measure("-m", "whichfacts", "report", logs)
        print(
            f"{len(outputs(logs))} trials: {cost.seconds:.1f} s and {cost.megabytes:.0f} MB; "
            f"{cost.seconds / baseline.seconds:.2f}x, "
            f"or {cost.cpu_seconds / baseline.cpu_seconds:.2f}x in CPU time"
        )


# A large graph

READERS = ("networkx, from memory", "networkx, from the file", "whichfacts")


def graph(edges: list[int], questions: int, rounds: int) -> None:
    """Extraction from a large graph with hubs, against networkx merely building that graph.

    whichfacts is timed from the two files to the finished problems. networkx is timed twice: adding
    edges that are already in memory, and reading them from the same file first.
    """
    for size in edges:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            hub = write_graph(Path(folder), size, questions)
            order = READERS * rounds
            costs = list(pool.map(reading_cost, order, [Path(folder)] * len(order)))
        print(f"{size:,} edges, the largest hub with {hub:,}")
        baseline = None
        for i, reader in enumerate(READERS):
            taken, peak = map(median, zip(*costs[i :: len(READERS)], strict=True))
            baseline = baseline or taken
            print(f"  {reader:<24}{taken:7.2f} s{taken / baseline:7.2f}x{peak:7.0f} MB")


def write_graph(folder: Path, edges: int, questions: int) -> int:
    """Write a graph whose objects follow Zipf's law, and questions. Gives the largest degree."""
    rng, nodes = np.random.default_rng(0), edges // 5
    weights = 1 / np.arange(1, nodes + 1)
    starts = rng.integers(nodes, size=edges)
    ends = rng.choice(nodes, edges, p=weights / weights.sum())
    rows = zip(starts.tolist(), rng.integers(50, size=edges).tolist(), ends.tolist(), strict=True)
    with (folder / "graph.tsv").open("w") as file:
        file.writelines(f"entity {s}\trelation_{r}\tentity {o}\n" for s, r, o in rows)
    # Every tenth question also names one of the largest hubs.
    with (folder / "questions.txt").open("w") as file:
        for i, node in enumerate(rng.choice(np.unique(starts), questions, replace=False)):
            other = f"entity {i // 10}" if i % 10 == 0 else "others"
            file.write(f"How is entity {node} related to {other}?\n")
    return int(np.bincount(ends).max())


def reading_cost(reader: str, folder: Path) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one reader, in a process of its own."""
    with (folder / "graph.tsv").open() as file:
        rows = csv.reader(file, delimiter="\t")
        edges = list(rows) if reader == "networkx, from memory" else rows
        start = time.process_time()
        if reader == "whichfacts":
            built = load_corpus(DataSpec(str(folder / "questions.txt"), file.name))
            assert all(problem.facts for problem in built.problems)
        else:
            built = nx.MultiDiGraph()
            for source, relation, target in edges:
                built.add_edge(source, target, relation=relation)
        taken = time.process_time() - start
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


# Long contexts

QUESTION = "Where was the author of Salt Roads born?"
PLANTED = ["Salt Roads is a novel by Ines Varga.", "Ines Varga was born in Sopron."]


def passages() -> None:
    """CPU time and memory to load, prune and explain 200 passages of 500 words, against 50.

    The stand-in for a model answers rightly only with two planted passages.
    """
    for step in (load, prune, explain):
        step(context(10, 0))
        baseline = None
        for size in (50, 100, 200):
            timed, traced = context(size, size), context(size, size + 1)
            start = time.process_time()
            outcome = step(timed)
            taken = time.process_time() - start
            tracemalloc.start()
            step(traced)
            megabytes = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            baseline = baseline or (taken, megabytes)
            print(
                f"{step.__name__} {size}: {taken:.2f} s, {taken / baseline[0]:.1f}x; "
                f"{megabytes:.1f} MB, {megabytes / baseline[1]:.1f}x; {outcome}"
            )


def context(size: int, seed: int) -> list[str]:
    """Passages of invented words, with the planted two among them."""
    rng = random.Random(seed)
    words = ["".join(rng.choices("bdgklmnprstaeiou", k=7)) for _ in range(5000)]
    texts = [" ".join(rng.choices(words, k=500)) for _ in range(size - 2)] + PLANTED
    return rng.sample(texts, size)


def load(texts: list[str]) -> object:
    """How many facts are read from a trace whose prompt is the text that was sent."""
    prompt = "".join(f"[{n}] {text}\n\n" for n, text in enumerate(texts)) + QUESTION
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "trace.jsonl")
        file.write_text(json.dumps({"question": QUESTION, "prompt": prompt, "passages": texts}))
        return len(read(file)[0].facts)


def prune(texts: list[str]) -> object:
    """Whether the planted passages are kept."""
    return set(PLANTED) <= set(whichfacts.prune(QUESTION, texts, selector="paths", tokens=2000))


def explain(texts: list[str]) -> object:
    """The verdict, the passages kept and the calls made."""

    async def answer(facts: list[str]) -> str:
        return "Sopron" if set(PLANTED) <= set(facts) else "I do not know."

    found = asyncio.run(whichfacts.explain(QUESTION, texts, answer))
    return found.verdict, len(found.kept), found.calls


# Selectors

TIMED, RERANKED = 20, 5


def selectors(files: list[Path]) -> None:
    """`prune` and `learn`, against `rerank`, on sets as `selection.py` takes them.

    Models are loaded beforehand, and every timed question is new to the process. Ten times the
    candidates are a problem's own and those of other problems that are nearest to its entities.
    """
    sets = {name_of(path): read(path) for path in files}
    reranks = []
    with tempfile.TemporaryDirectory() as folder:
        learned = f"{folder}/learned.json"
        for name, problems in sets.items():
            learning_time(problems[:TRAIN], learned)
            new = [problem for problem in problems[TRAIN:] if len(problem.facts) == CANDIDATES]
            rerank = pruning_time(new[: RERANKED + 1], "rerank")
            reranks.append(rerank)
            print(f"{name}: rerank {1000 * rerank:.0f} ms")
            for n, selector in enumerate(("paths", learned), 1):
                own = new[n * TIMED : (n + 1) * TIMED]
                usual = pruning_time(own, selector)
                large = pruning_time(tenfold(own, problems), selector)
                print(
                    f"  {Path(selector).stem}: {1000 * usual:.1f} ms, 1/{rerank / usual:.0f}; "
                    f"{large / usual:.1f} times as long for ten times the candidates",
                    flush=True,
                )
        mixed = [p for alike in zip(*sets.values(), strict=False) for p in alike][:1000]
        taken = learning_time(mixed, learned)
        ratio = taken / (len(mixed) * fmean(reranks))
        print(f"learn on {len(mixed)}, with its check: {taken:.0f} s, {ratio:.2f} of rerank's")


def pruning_time(problems: list[Problem], selector: str) -> float:
    """The mean time of all but the first."""
    times = []
    for problem in problems:
        triples = [(fact.subject, fact.relation, fact.object) for fact in problem.facts]
        settings = {"selector": selector, "k": 8, "entities": problem.anchors}
        times.append(seconds(whichfacts.prune, problem.question, triples, **settings))
    return fmean(times[1:])


def learning_time(problems: list[Problem], out: str) -> float:
    from whichfacts.runs.learn import learn  # its imports would count in the memory of `graph`

    corpus = Corpus(tuple(problems), load_domain("general"))
    return seconds(learn, corpus, out, Budget(8))


def tenfold(problems: list[Problem], pooled: list[Problem]) -> list[Problem]:
    facts = list(dict.fromkeys(fact for problem in pooled for fact in problem.facts))
    network, grown = undirected(facts), []
    for problem in problems:
        hops = nx.single_source_shortest_path_length(network, problem.anchors[0])
        near = sorted(facts, key=lambda f: hops.get(f.subject, 99) + hops.get(f.object, 99))
        more = tuple(dict.fromkeys([*problem.facts, *near]))[: 10 * CANDIDATES]
        grown.append(replace(problem, facts=more))
    return grown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    parts = {}
    for part in (local, slots, report, graph, passages, selectors):
        summary = part.__doc__.splitlines()[0]
        parts[part] = commands.add_parser(part.__name__, help=summary, description=part.__doc__)
        parts[part].set_defaults(part=part)
    parts[local].add_argument("data")
    parts[local].add_argument("--model", default="smollm2-360m")
    parts[local].add_argument("--server", required=True, help="such as openai-api/local/smollm2")
    parts[local].add_argument("--problems", type=int, default=8)
    parts[local].add_argument("--max-tokens", type=int, default=32)
    parts[report].add_argument("--preset", default="quick")
    parts[report].add_argument("--problems", type=int, default=100)
    parts[report].add_argument("--encoder", default="minilm")
    parts[graph].add_argument("--edges", type=int, nargs="+", default=[100_000, 1_000_000])
    parts[graph].add_argument("--questions", type=int, default=1000)
    parts[graph].add_argument("--rounds", type=int, default=3)
    parts[selectors].add_argument("files", type=Path, nargs="+")
    options = vars(parser.parse_args())
    options.pop("part")(**options)


if __name__ == "__main__":
    main()
