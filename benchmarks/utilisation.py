"""How busy do a study and a budget search keep a 32-slot server whose replies take 2 s?

python benchmarks/utilisation.py [study|budget]

Busy is the time spent answering over the slot time from the first request to the last reply. The
baselines are the same study with a connection per slot, and then with one task at a time too.
"""

import json
import random
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from loopback import MODEL, hypothesis, measure, workspace

SLOTS, SECONDS = 32, 2.0
COMMAND = """
import sys, whichfacts.cli, whichfacts.study.running as running
running.TASKS_AT_ONCE = int(sys.argv[1]) or running.TASKS_AT_ONCE
sys.exit(whichfacts.cli.main(sys.argv[2:]))
"""


def busy_share(answer: Callable[[str], str], *words: object, tasks_at_once: int = 0) -> str:
    slots, starts = threading.Semaphore(SLOTS), []

    def slow(prompt: str) -> str:
        with slots:
            starts.append(time.perf_counter())
            time.sleep(SECONDS)
        return answer(prompt)

    with workspace(slow) as (folder, _):
        measure("-c", COMMAND, tasks_at_once, *words, "--model", MODEL, "--out", folder)
    share = len(starts) * SECONDS / (SLOTS * (max(starts) + SECONDS - min(starts)))
    return f"{share:.1%} over {len(starts)} requests"


def study() -> None:
    usual = hypothesis, "study", "--data", "demo"
    narrow = *usual, "--max-connections", SLOTS
    print(f"whichfacts          {busy_share(*usual)}", flush=True)
    print(f"32 connections      {busy_share(*narrow)}", flush=True)
    print(f"one task at a time  {busy_share(*narrow, tasks_at_once=1)}")


def depots(path: Path, recovery: float) -> Path:
    """Problems whose answer is in the first two of 12 facts as often as `recovery` says."""
    rng, lines = random.Random(0), []
    for i in range(300):
        facts = [[f"Depot {i}", f"has gate {j}", f"gate{i}x{j}"] for j in range(11)]
        facts.insert(0 if rng.random() < recovery else 11, [f"Depot {i}", "stores", f"Ore{i}"])
        question = f"What is kept at Depot {i}?"
        lines.append(json.dumps({"question": question, "triples": facts, "answer": f"Ore{i}"}))
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def read_out(prompt: str) -> str:
    return prompt.partition("stores: ")[2].partition("\n")[0] or "I do not know."


def budget() -> None:
    flags = "--selector", "order", "-k", 2, "--encoder", "none"
    with tempfile.TemporaryDirectory() as folder:
        for recovery in (1.0, 0.92, 0.87):
            data = depots(Path(folder, "depots.jsonl"), recovery)
            share = busy_share(read_out, "budget", "--data", data, *flags)
            print(f"a search at {recovery:<8}{share}", flush=True)


if __name__ == "__main__":
    for part in (study, budget):
        if sys.argv[1:] in ([], [part.__name__]):
            part()
