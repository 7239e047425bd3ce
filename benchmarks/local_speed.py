"""How long does a study take under `hf/`, beside a server on the same prompts and cores?

python benchmarks/local_speed.py DATA --model smollm2-360m --server openai-api/local/smollm2

The server must be running and idle. Each study is a process of its own, so that loading the model
counts for `hf/`; the server has loaded its own already.
"""

import argparse
import tempfile

import pandas as pd
from loopback import measure

CONDITIONS = ("keep:bm25:4", "keep:bm25:8", "keep:random:4", "keep:random:8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--server", required=True)
    parser.add_argument("--problems", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=32)
    args = parser.parse_args()
    flags = ["--data", args.data, "--limit", args.problems, "--max-tokens", args.max_tokens]
    flags += ["--replicates", 1, "--encoder", "none", *(f"--condition={c}" for c in CONDITIONS)]
    baseline = None
    for model in (args.server, args.model):
        with tempfile.TemporaryDirectory() as out:
            cost = measure("-m", "whichfacts", "study", "--model", model, *flags, "--out", out)
            outputs = pd.read_csv(f"{out}/trials.csv")["output"]
        baseline = baseline or cost.seconds
        words = outputs.str.split().str.len().sum()
        print(f"{model:<28}{cost.seconds:>6.0f} s {cost.seconds / baseline:>5.2f}x", end="")
        print(f"  {len(outputs)} replies of {words:.0f} words in all", flush=True)


if __name__ == "__main__":
    main()
