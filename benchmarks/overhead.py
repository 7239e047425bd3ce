"""What does whichfacts cost over bare Inspect tasks with the same prompts, on an instant server?

python benchmarks/overhead.py [--problems N] [--rounds R] [--only SUBJECT]...

The bare tasks generate and do not score. Ours run as tasks, with the same options, and as a whole
`whichfacts study`, report included. Every run is a process of its own, so that imports and loading
the encoder count.
"""

import argparse
import json
import sys
import uuid
from pathlib import Path
from statistics import median

from loopback import MODEL, Cost, measure, study, workspace, write_problems

CONDITIONS = ("full", "none", "random", "keep:novelty:4")
SUBJECTS = ("tasks:none", "tasks:minilm", "study:none", "study:minilm")


def run_tasks(encoder: str, folder: Path) -> None:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample

    if encoder == "bare":
        prompts = json.loads((folder / "prompts.json").read_text())
        tasks = [Task([Sample(p) for p in own], name=f"bare{i}") for i, own in enumerate(prompts)]
    else:
        from whichfacts.core.conditions import Condition
        from whichfacts.experiments.task import condition_task

        options = {"encoder": encoder, "cache": False}
        tasks = [
            condition_task("custom", Condition.parse(c), str(folder / "rows.csv"), options)
            for c in CONDITIONS
        ]
    logs = eval(tasks, MODEL, log_dir=str(folder / "logs"), display="none", max_connections=32)
    assert all(log.status == "success" for log in logs)


def run(subject: str, folder: Path) -> Cost:
    way, encoder = subject.split(":")
    if way == "tasks":
        return measure(__file__, "child", encoder, folder)
    flags = "--data", folder / "rows.csv", "--encoder", encoder, "--out", folder / uuid.uuid4().hex
    return study(*flags, "--replicates", 1, *(f"--condition={c}" for c in CONDITIONS))


def write_inputs(folder: Path, problems: int) -> None:
    from whichfacts.core.conditions import Condition
    from whichfacts.data.load import DataSpec, load_corpus
    from whichfacts.experiments.steps import apply

    corpus = load_corpus(DataSpec(str(write_problems(folder / "rows.csv", problems))))
    prompts = [
        [apply(Condition.parse(c), p, corpus).prompt(corpus.domain.prompt) for p in corpus.problems]
        for c in CONDITIONS
    ]
    (folder / "prompts.json").write_text(json.dumps(prompts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=250)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append", choices=SUBJECTS)
    args = parser.parse_args()
    subjects = ("tasks:bare", *(args.only or SUBJECTS))
    with workspace() as (folder, _):
        write_inputs(folder, args.problems)
        rounds = [[run(subject, folder) for subject in subjects] for _ in range(args.rounds)]
    print(f"{len(CONDITIONS) * args.problems} samples; medians of {args.rounds} rounds")
    for i, subject in enumerate(subjects):
        wall = median(costs[i].seconds for costs in rounds)
        cpu = median(costs[i].cpu_seconds for costs in rounds)
        ratios = [costs[i].seconds / costs[0].seconds for costs in rounds]
        spread = f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{subject:<14}{wall:>6.1f} s  {cpu:>6.1f} s of CPU  {spread}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["child"]:
        run_tasks(sys.argv[2], Path(sys.argv[3]))
    else:
        main()
