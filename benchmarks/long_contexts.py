"""Time and memory to load, prune and explain a context of up to 200 passages and 100,000 tokens.

The stand-in for a model answers rightly only with two planted passages.
"""

import asyncio
import json
import random
import tempfile
import time
import tracemalloc
from pathlib import Path

import whichfacts
from whichfacts.data.load import DataSpec, load_corpus

QUESTION = "Where was the author of Salt Roads born?"
PLANTED = ["Salt Roads is a novel by Ines Varga.", "Ines Varga was born in Sopron."]
WORDS = 500


def context(size: int, seed: int) -> list[str]:
    """Passages of invented words, with the planted two among them."""
    rng = random.Random(seed)
    words = ["".join(rng.choices("bdgklmnprstaeiou", k=7)) for _ in range(5000)]
    passages = [" ".join(rng.choices(words, k=WORDS)) for _ in range(size - 2)] + PLANTED
    return rng.sample(passages, size)


def load(passages: list[str]) -> object:
    """Read a trace whose prompt is the text that was sent."""
    prompt = "".join(f"[{n}] {text}\n\n" for n, text in enumerate(passages)) + QUESTION
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "trace.jsonl")
        file.write_text(json.dumps({"question": QUESTION, "prompt": prompt, "passages": passages}))
        return len(load_corpus(DataSpec(str(file))).problems[0].facts)


def prune(passages: list[str]) -> object:
    """Whether the planted passages are kept."""
    return set(PLANTED) <= set(whichfacts.prune(QUESTION, passages, selector="paths", tokens=2000))


def explain(passages: list[str]) -> object:
    """The verdict, the passages kept and the calls made."""

    async def answer(facts: list[str]) -> str:
        return "Sopron" if set(PLANTED) <= set(facts) else "I do not know."

    found = asyncio.run(whichfacts.explain(QUESTION, passages, answer))
    return found.verdict, len(found.kept), found.calls


def main() -> None:
    """Print each step's CPU time and peak memory, as ratios to those at 50 passages too."""
    for step in (load, prune, explain):
        step(context(10, 0))
        first = None
        for size in (50, 100, 200):
            passages, start = context(size, size), time.process_time()
            outcome = step(passages)
            seconds, passages = time.process_time() - start, context(size, size + 1)
            tracemalloc.start()
            step(passages)
            megabytes = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            first = first or (seconds, megabytes)
            cost = f"{seconds:.2f} s (x{seconds / first[0]:.1f}), {megabytes:.1f} MB"
            print(f"{step.__name__} {size}: {cost} (x{megabytes / first[1]:.1f}); {outcome}")


if __name__ == "__main__":
    main()
