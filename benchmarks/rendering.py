"""How the time to write a report grows with the study: `python benchmarks/rendering.py LOG_DIR`.

The study's problems are copied up to each size, and every output is made distinct so that no cache
helps. The baseline is pandas writing the same trials as one plain HTML table.
"""

import argparse
import time
from dataclasses import replace
from math import ceil

import pandas as pd

from whichfacts.analysis import analyse
from whichfacts.evals.logs import read_trials
from whichfacts.report.html import report_html
from whichfacts.report.results import results_json
from whichfacts.report.table import trials_csv


def enlarged(trials, size):
    copies = range(ceil(size / len(trials.table)))
    table = pd.concat(
        (trials.table.assign(problem=trials.table.problem + f"-{n}") for n in copies),
        ignore_index=True,
    )
    originals = table.output
    table["output"] = [f"{text} {size}.{row}" for row, text in enumerate(originals)]
    renamed = zip(originals, table.output, strict=True)
    problems = (replace(p, id=f"{p.id}-{n}") for p in trials.problems.values() for n in copies)
    return replace(
        trials,
        table=table,
        problems={problem.id: problem for problem in problems},
        embeddings={
            new: trials.embeddings[old] for old, new in renamed if old in trials.embeddings
        },
    )


def timed(function, argument):
    start = time.process_time()
    return function(argument), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log_dir")
    parser.add_argument("--sizes", type=int, nargs="+", default=[6_000, 24_000, 96_000])
    args = parser.parse_args()
    study = read_trials(args.log_dir)
    print("CPU seconds\n trials analysis  page json+csv baseline ratio page MB")
    for size in args.sizes:
        trials = enlarged(study, size)
        result, analysis = timed(analyse, trials)
        page, rendering = timed(report_html, result)
        files = timed(results_json, result)[1] + timed(trials_csv, trials)[1]
        baseline = timed(pd.DataFrame.to_html, trials.table)[1]
        print(
            f"{len(trials.table):7} {analysis:8.1f} {rendering:5.1f} {files:8.1f} {baseline:8.1f} "
            f"{(rendering + files) / baseline:5.2f} {len(page.encode()) / 1e6:7.1f}"
        )


if __name__ == "__main__":
    main()
