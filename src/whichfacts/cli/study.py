"""`study`, `budget`, `check`, `explain` and `score`: the commands that ask a model or a judge."""

import json
from argparse import ArgumentParser, Namespace
from math import isnan
from statistics import fmean

from whichfacts.cli import add_flags
from whichfacts.core.encoders import DEFAULT_ENCODER
from whichfacts.core.errors import InputError, printable
from whichfacts.core.options import options_in
from whichfacts.metrics.catalogue import MATCHERS
from whichfacts.report.explanations import EXPLANATIONS, PRUNED, account, headline
from whichfacts.report.terminal import print_summary
from whichfacts.runs.check import CheckOptions, check_budget
from whichfacts.runs.explain import ExplainOptions, run_explanations
from whichfacts.runs.runner import model_spec
from whichfacts.runs.score import score_file
from whichfacts.runs.search import SearchOptions, find_budget
from whichfacts.runs.study import StudyOptions, run_study


def study_flags(parser: ArgumentParser) -> None:
    add_flags(parser, StudyOptions)


def study_command(args: Namespace) -> int:
    """Run the study, and print its summary."""
    if result := run_study(**vars(args)):
        print_summary(result)
        print(printable(f"\nReport: {result.trials.folder}/report.html"))
    return 0


def budget_flags(parser: ArgumentParser) -> None:
    add_flags(parser, SearchOptions)


def budget_command(args: Namespace) -> int:
    """Search, and print what was found. The recommendation comes last."""
    if args.check and args.dry_run:
        raise InputError("A dry run certifies nothing. Give either --dry-run or --check.")
    result = find_budget(**vars(args))
    if not result:
        return 0
    print(printable(f"Report: {result.trials.folder}/report.html"))
    print_summary(result)
    asked = {model_spec(name).name for name in args.model}
    certified = {found.model for found in result.recommendations if found.verdict == "sufficient"}
    return int(args.check and not asked <= certified)


def check_flags(parser: ArgumentParser) -> None:
    parser.add_argument("budget", metavar="BUDGET.json", help="as `whichfacts budget` wrote it")
    add_flags(parser, CheckOptions, without=("retry_failed", "replace", "matcher", "verbalizer"))


def check_command(args: Namespace) -> int:
    """Exit with 0 only if the certificate is shown to hold."""
    found = check_budget(args.budget, options_in(args, CheckOptions))
    if not found:
        print("Not checked: this was a dry run.")
        return 1
    print(printable("\n".join([*found.sentences, f"Report: {found.folder}/report.html"])))
    return int(not found.holds)


def explain_flags(parser: ArgumentParser) -> None:
    add_flags(parser, ExplainOptions, without=("matcher",))


def explain_command(args: Namespace) -> int:
    """Explain each problem, and say what was found."""
    found = run_explanations(options_in(args, ExplainOptions))
    if not found:
        return 0
    explanations, folder = found
    problems = ["\n".join(account(explanation)) + "\n" for explanation in explanations]
    written = f"Wrote report.html, {EXPLANATIONS} and {PRUNED} to {folder}"
    print(printable("\n".join([*problems, *headline(explanations), written])))
    return 0


def score_flags(parser: ArgumentParser) -> None:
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
    add("--field", action="append", metavar="NAME=PATH", help="as text=outputs.reply; repeatable")
    add("--judge", metavar="MODEL", help="a model that grades answers and compares with references")
    add("--dry-run", action="store_true", help="count the judge's requests; send nothing")


def score_command(args: Namespace) -> int:
    """Score each output against its triples."""
    scored = score_file(
        args.file,
        domain=args.domain,
        matcher=args.matcher,
        encoder=args.encoder,
        encoding=args.encoding,
        field=args.field or (),
        judge=args.judge,
        dry_run=args.dry_run,
    )
    if args.dry_run:
        return 0
    if args.json:
        for output, row, claims in scored:
            named = {"id": output.problem.id} if output.problem.id else {}
            scores = {name: None if isnan(value) else value for name, value in row.items()}
            status = "ok" if output.text.strip() else "empty"
            marked = {"claims": [claim._asdict() for claim in claims]} if claims else {}
            print(json.dumps({**named, "status": status, **scores, **marked}))
        return 0
    rows = [row for _, row, _ in scored]
    print(f"{'metric':<14}{'mean':>6}{'scored':>8}  of {len(rows)} outputs")
    for name in rows[0]:
        if values := [row[name] for row in rows if not isnan(row[name])]:
            print(f"{name:<14}{fmean(values):>6.3f}{len(values):>8}")
    if all(isnan(row["rfs"]) for row in rows):
        print("rfs is undefined: these relations have no roles with cue words (see --domain).")
    return 0
