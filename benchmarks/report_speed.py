"""How long does the report take, against Inspect reading the same logs whole?

python benchmarks/report_speed.py [--preset paper|quick] [--problems N]... [--keep DIR]

A real study of four problems runs on a loopback server. Its samples are then copied to N problems,
each with its own id, output, scores and vector.
"""

import argparse
import json
import random
import shutil
from pathlib import Path

import numpy as np
from inspect_ai.log import EvalSample, read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput
from loopback import measure, study, workspace

from whichfacts.experiments.samples import RECORD
from whichfacts.experiments.scorers import pack, unpack

SEED_PROBLEMS = 4
READ_WHOLE = """
import pathlib, sys
from inspect_ai.log import read_eval_log
for path in pathlib.Path(sys.argv[1]).glob("*.eval"):
    read_eval_log(path)
"""

rng = np.random.default_rng(0)


def varied(sample: EvalSample, copy: int) -> EvalSample:
    name = f"{sample.id}-{copy}"
    record = sample.metadata[RECORD]
    problem = json.loads(record["problem"]) | {"id": name}
    words = sample.output.completion.split()
    scores = {}
    for scorer, score in sample.scores.items():
        values = {metric: value * random.uniform(0.8, 1) for metric, value in score.value.items()}
        metadata = dict(score.metadata)
        for packed in metadata.get("embedding", ()):
            metadata["embedding"] = [pack(unpack(packed) + rng.normal(0, 0.01, 384))]
        scores[scorer] = score.model_copy(update={"value": values, "metadata": metadata})
    changes = {
        "id": name,
        "metadata": sample.metadata | {RECORD: record | {"problem": json.dumps(problem)}},
        "output": ModelOutput.from_content("loopback", " ".join(random.sample(words, len(words)))),
        "scores": scores,
    }
    return sample.model_copy(update=changes)


def enlarge(source: Path, target: Path, problems: int) -> int:
    trials = 0
    for path in source.glob("*.eval"):
        log = read_eval_log(path)
        log.samples = [varied(s, i) for s in log.samples for i in range(problems // SEED_PROBLEMS)]
        log.eval.dataset.sample_ids = sorted({sample.id for sample in log.samples})
        write_eval_log(log, target / path.name)
        trials += len(log.samples)
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--problems", type=int, action="append")
    parser.add_argument("--keep", type=Path, help="copy the last logs and report here")
    args = parser.parse_args()
    random.seed(0)
    with workspace() as (folder, _):
        seed = folder / "seed"
        study("--preset", args.preset, "--data", "demo", "--limit", SEED_PROBLEMS, "--out", seed)
        for problems in args.problems or [100]:
            logs = folder / str(problems)
            trials = enlarge(seed, logs, problems)
            read = measure("-c", READ_WHOLE, logs)
            report = measure("-m", "whichfacts", "report", logs)
            print(
                f"{problems} problems, {trials} trials: report {report.seconds:.1f} s, "
                f"{report.megabytes:.0f} MB; reading {read.seconds:.1f} s; "
                f"{report.seconds / read.seconds:.2f}x "
                f"({report.cpu_seconds / read.cpu_seconds:.2f}x in CPU time); "
                f"page {(logs / 'report.html').stat().st_size / 1e6:.1f} MB",
                flush=True,
            )
        if args.keep:
            shutil.copytree(logs, args.keep)


if __name__ == "__main__":
    main()
