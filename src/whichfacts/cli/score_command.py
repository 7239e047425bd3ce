"""`whichfacts score`."""

import json
from argparse import ArgumentParser, Namespace
from math import isnan
from statistics import fmean

from whichfacts.core.encoders import DEFAULT_ENCODER
from whichfacts.metrics.catalogue import MATCHERS
from whichfacts.runs.score import score_file


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `score`."""
    add = parser.add_argument
    add(
        "file",
        metavar="FILE",
        help="lines of {triples, text}; optional question, answer, reference",
    )
    add("--json", action="store_true", help="print a line of JSON per output, not the means")
    add("--domain", metavar="FILE", help="where the roles and cue words of RFS come from")
    add("--matcher", default="terms", choices=MATCHERS, help="when an object counts as recalled")
    add("--encoder", default=DEFAULT_ENCODER, metavar="NAME", help="for reference and long answers")
    add("--encoding", metavar="NAME", help="of the file, such as cp1252 (default: detected)")
    add("--judge", metavar="MODEL", help="a model that grades answers and compares with references")
    add("--dry-run", action="store_true", help="count the judge's requests; send nothing")


def run(args: Namespace) -> int:
    """Score each output against its triples."""
    scored = score_file(
        args.file,
        domain=args.domain,
        matcher=args.matcher,
        encoder=args.encoder,
        encoding=args.encoding,
        judge=args.judge,
        dry_run=args.dry_run,
    )
    if args.dry_run:
        return 0
    if args.json:
        for output, row in scored:
            named = {"id": output.problem.id} if output.problem.id else {}
            scores = {name: None if isnan(value) else value for name, value in row.items()}
            status = "ok" if output.text.strip() else "empty"
            print(json.dumps({**named, "status": status, **scores}))
        return 0
    rows = [row for _, row in scored]
    print(f"{'metric':<14}{'mean':>6}{'scored':>8}  of {len(rows)} outputs")
    for name in rows[0]:
        if values := [row[name] for row in rows if not isnan(row[name])]:
            print(f"{name:<14}{fmean(values):>6.3f}{len(values):>8}")
    if all(isnan(row["rfs"]) for row in rows):
        print("rfs is undefined: these relations have no roles with cue words (see --domain).")
    return 0
