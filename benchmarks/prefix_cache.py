"""How often does a study hit a real vLLM's prefix cache?

VLLM_BASE_URL=http://127.0.0.1:8000/v1 python benchmarks/prefix_cache.py vllm/MODEL DATA

The baseline sends the same prompts in a random order. Order matters once the prompts outgrow the
cache, so give a large server more problems.
"""

import argparse
import os
import random
import re
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

from loopback import measure
from openai import OpenAI

from whichfacts.experiments.task import Setup
from whichfacts.runs.plan import choose, distinct_requests, make_plan


def counters(url: str) -> tuple[float, float]:
    """The prompt tokens that hit the cache so far, and those that looked."""
    with urlopen(url.removesuffix("/v1") + "/metrics") as response:
        text = response.read().decode()
    hits, queries = (
        sum(map(float, re.findall(rf"^vllm:prefix_cache_{name}_total\S* (\S+)", text, re.M)))
        for name in ("hits", "queries")
    )
    return hits, queries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--problems", type=int, default=32)
    parser.add_argument("--connections", type=int, default=8)
    parser.add_argument("--experiment", default="knockout")
    args = parser.parse_args()
    url, setup = os.environ["VLLM_BASE_URL"], Setup.load(args.data, {})
    # A different first word keeps each run from the other's cache entries.
    templates = [f"{uuid.uuid4().hex[:6]} {setup.template}" for _ in range(2)]

    def ours() -> None:
        with tempfile.TemporaryDirectory() as folder:
            (prompt := Path(folder, "prompt.txt")).write_text(templates[0])
            flags = f"--limit {args.problems} --replicates 1 --max-tokens 1 --encoder none".split()
            flags += ["--max-connections", str(args.connections)]
            named = "--model", args.model, "--data", args.data, "--experiment", args.experiment
            measure(
                "-m", "whichfacts", "study", *named, *flags, "--prompt", prompt, "--out", folder
            )

    def shuffled() -> None:
        chosen = choose(setup.corpus.domain, experiments=[args.experiment])
        plan = make_plan(setup, chosen, setup.corpus.problems[: args.problems], 1)
        requests = distinct_requests(plan.jobs, templates[1])
        random.Random(0).shuffle(requests)
        create = OpenAI(
            base_url=url, api_key=os.environ.get("VLLM_API_KEY", "x")
        ).chat.completions.create
        name = args.model.removeprefix("vllm/")
        messages = ([{"role": "user", "content": request.prompt}] for request in requests)
        with ThreadPoolExecutor(args.connections) as pool:
            list(pool.map(lambda sent: create(model=name, messages=sent, max_tokens=1), messages))

    for name, send in (("whichfacts", ours), ("random order", shuffled)):
        before = counters(url)
        send()
        hits, queries = (now - then for now, then in zip(counters(url), before, strict=True))
        print(f"{name:<14}{hits / queries:.1%} of {queries:.0f} prompt tokens", flush=True)


if __name__ == "__main__":
    main()
