"""What the study benchmarks share: a loopback model, problems in any number, a stopwatch."""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import ModelServer

MODEL = "vllm/loopback"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def hypothesis(prompt: str) -> str:
    """Forty words of the prompt: as long as a real answer, and different for every prompt."""
    return " ".join(random.Random(prompt).choices(prompt.split(), k=40))


@contextmanager
def workspace(answer: Callable[[str], str] = hypothesis) -> Iterator[tuple[Path, Any]]:
    """A scratch folder, and a server that child processes reach as `MODEL`."""
    server = ModelServer(answer)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(VLLM_BASE_URL=f"{server.url}/v1", INSPECT_CACHE_DIR=folder)
        try:
            yield Path(folder), server
        finally:
            server.stop()


def write_problems(path: Path, n: int) -> Path:
    """`n` distinct problems, made by numbering copies of the demo's."""
    with files("whichfacts.data").joinpath("demo.csv").open(encoding="utf-8") as source:
        rows = list(csv.DictReader(source))
    with path.open("w", newline="", encoding="utf-8") as target:
        writer = csv.DictWriter(target, rows[0])
        writer.writeheader()
        for i in range(n):
            row = rows[i % len(rows)]
            question = f"Case {i}. {row['problem_statement']}"
            writer.writerow(row | {"id": f"p{i}", "problem_statement": question})
    return path


def measure(*arguments: object) -> Cost:
    """Run Python with `arguments` in a process of its own, start-up included."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            raise SystemExit(output.read().decode())
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def study(*flags: object) -> Cost:
    """Run `whichfacts study` against the loopback model."""
    return measure("-m", "whichfacts", "study", "--model", MODEL, *flags)
