"""How busy does a study keep a 32-slot server whose replies take 2 s?

python benchmarks/utilisation.py

Busy is the time spent answering over the slot time from the first request to the last reply. The
baselines are the same study with a connection per slot, and then with one task at a time too.
"""

import threading
import time

from loopback import MODEL, hypothesis, measure, workspace

SLOTS, SECONDS = 32, 2.0
STUDY = """
import sys, whichfacts.cli, whichfacts.study.running as running
running.TASKS_AT_ONCE = int(sys.argv[1]) or running.TASKS_AT_ONCE
sys.exit(whichfacts.cli.main(sys.argv[2:]))
"""


def busy_share(tasks_at_once: int, *extra: object) -> float:
    slots, starts = threading.Semaphore(SLOTS), []

    def slow(prompt: str) -> str:
        with slots:
            starts.append(time.perf_counter())
            time.sleep(SECONDS)
        return hypothesis(prompt)

    with workspace(slow) as (folder, _):
        flags = "--model", MODEL, "--data", "demo", "--out", folder
        measure("-c", STUDY, tasks_at_once, "study", *flags, *extra)
    return len(starts) * SECONDS / (SLOTS * (max(starts) + SECONDS - min(starts)))


if __name__ == "__main__":
    print(f"whichfacts          {busy_share(0):.1%}", flush=True)
    print(f"32 connections      {busy_share(0, '--max-connections', SLOTS):.1%}", flush=True)
    print(f"one task at a time  {busy_share(1, '--max-connections', SLOTS):.1%}")
