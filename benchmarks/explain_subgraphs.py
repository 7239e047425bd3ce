"""Verified subgraphs beside the paper's top-k and a random subset of the same size.

    python benchmarks/explain_subgraphs.py DATA --work FOLDER

Runs `whichfacts explain`, then asks again on replicates that it never saw. The distance is the
paper's, between embeddings, which the search does not use. FOLDER keeps every call, so the run
can be stopped and continued.
"""

import argparse
import asyncio
import json
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
from scipy.stats import bootstrap

from whichfacts import cli
from whichfacts.attribution.calls import shown_facts
from whichfacts.core.conditions import Budget
from whichfacts.core.encoders import Encoder, distance
from whichfacts.core.prompts import render
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.models.client import client_for
from whichfacts.models.serving import serving
from whichfacts.runs.folder import Folder
from whichfacts.runs.runner import model_spec
from whichfacts.selectors.select import select

UNSEEN = 1000  # the first fresh replicate


def subsets(problem, kept, domain):
    def by(selector):
        return select(problem, selector, Budget(len(kept)), domain) if kept else []

    everything = range(len(problem.facts))
    return {
        "whichfacts": kept,
        "paper's top-k": by("semantic"),
        "random": by("random"),
        "full graph": everything,
    }


async def distances(asker, problem, kept, domain, replicates):
    """Each subset's mean distance to the full graph's answers, across different replicates."""

    async def answers(subset):
        numbers = range(UNSEEN, UNSEEN + replicates)
        facts = [shown_facts(problem, frozenset(subset), number) for number in numbers]
        prompts = [render(domain.prompt, problem, shown) for shown in facts]
        return [reply.text for reply in await asyncio.gather(*map(asker.ask, prompts, numbers))]

    named = subsets(problem, kept, domain)
    texts = await asyncio.gather(*map(answers, named.values()))
    vectors = dict(zip(named, map(Encoder().encode, texts), strict=True))
    pairs = [(a, b) for a, b in product(range(replicates), repeat=2) if a != b]
    return {
        name: np.mean([distance(own[a], vectors["full graph"][b]) for a, b in pairs])
        for name, own in vectors.items()
    }


async def compare(args, verified):
    corpus = load_corpus(DataSpec(args.data))
    problems = {problem.id: problem for problem in corpus.problems}
    with serving(model_spec(args.model, args.max_tokens)) as model:
        asker = client_for(model, str(Folder(args.work).journal_path))
        return await asyncio.gather(
            *(
                distances(asker, problems[line["id"]], line["kept"], corpus.domain, args.replicates)
                for line in verified
            )
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--work", required=True)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--limit", default="20")
    parser.add_argument("--max-tokens", default="48")
    parser.add_argument("--replicates", type=int, default=4)
    args = parser.parse_args()

    flags = ["--data", args.data, "--model", args.model, "--out", args.work, "--limit", args.limit]
    if code := cli.main(["explain", *flags, "--max-tokens", args.max_tokens]):
        raise SystemExit(code)
    lines = [*map(json.loads, Path(args.work, "explanations.jsonl").read_text().splitlines())]
    verified = [line for line in lines if line["verdict"] == "verified"]
    if len(verified) < 2:
        raise SystemExit("Too few subgraphs were verified to compare them.")
    share = median(len(line["kept"]) / len(line["facts"]) for line in verified)
    print(f"verified {len(verified)} of {len(lines)}; median share of facts {share:.3f}")
    print(f"sizes: {sorted(len(line['kept']) for line in verified)}")

    rows = asyncio.run(compare(args, verified))
    ours = np.array([row["whichfacts"] for row in rows])
    print(f"{'whichfacts':16}{ours.mean():7.3f}")
    for name in list(rows[0])[1:]:
        other = np.array([row[name] for row in rows])
        low, high = bootstrap((other - ours,), np.mean, rng=0).confidence_interval
        print(f"{name:16}{other.mean():7.3f}   further by {low:+.3f} to {high:+.3f} (95%)")


if __name__ == "__main__":
    main()
