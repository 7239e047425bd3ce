"""How many requests does the `paper` preset send, against one per trial?

python benchmarks/request_count.py [--data SRC] [--problems N]
"""

import argparse
import json
import re
import subprocess
import sys

from loopback import MODEL, study, workspace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="demo")
    parser.add_argument("--problems", type=int, default=4)
    args = parser.parse_args()
    flags = "--preset", "paper", "--data", args.data, "--encoder", "none"
    with workspace() as (folder, server):
        print(f"{'':<18}{'predicted':>10}{'sent':>7}{'repeats':>9}{'new trials':>12}")
        for name, more in (("first run", 0), ("rerun", 0), ("one more problem", 1)):
            these = [*flags, "--out", str(folder), "--limit", str(args.problems + more)]
            command = [sys.executable, "-m", "whichfacts", "study", "--model", MODEL, "--dry-run"]
            forecast = subprocess.run(
                [*command, *these], capture_output=True, text=True, check=True
            )
            predicted, trials = re.findall(r"(\d+) requests for (\d+)", forecast.stdout)[0]
            before = len(server.requests)
            study(*these)
            distinct = {json.dumps(request, sort_keys=True) for request in server.requests}
            sent, repeats = len(server.requests) - before, len(server.requests) - len(distinct)
            print(f"{name:<18}{predicted:>10}{sent:>7}{repeats:>9}{trials:>12}")


if __name__ == "__main__":
    main()
