"""`whichfacts learn`."""

from argparse import ArgumentParser, Namespace

from whichfacts.cli.selection_options import add_problem_options, print_table, problems_of
from whichfacts.core.conditions import Budget
from whichfacts.core.errors import printable
from whichfacts.runs.learn import FOLDS, Learning, check_destination, learn

K = 8
_MEASURES = {"evidence": "evidence kept", "answer_present": "answers present"}


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `learn`."""
    add = parser.add_argument
    add("--out", required=True, metavar="NAME.json", help="the selector's file")
    add("--replace", action="store_true", help="overwrite the selector that --out names")
    add("-k", "--k", metavar="N", help=f"the budget in facts at which it is judged (default: {K})")
    add("--tokens", metavar="N", help="or the budget in tokens")
    add("--encoder", metavar="NAME", help="also match words by meaning, as minilm; needs torch")
    add_problem_options(parser)


def run(args: Namespace) -> int:
    """Write a selector fitted to the problems, and print how it does beside `paths`."""
    budget = Budget.of(K if args.k is None and args.tokens is None else args.k, args.tokens)
    check_destination(args.out, replace=args.replace)
    corpus = problems_of(args)
    learning = learn(corpus, args.out, budget, None if args.encoder == "none" else args.encoder)
    sources = " and ".join(f"the {label} of {n:,}" for label, n in learning.labels.items())
    print(printable(f"Wrote {args.out}, from {sources} of {len(corpus.problems):,} problems."))
    print(f"Held out: each problem was judged by a fit that did not train on it ({FOLDS} folds).")
    print_table(learning.rows)
    print(f"\n{_verdict(learning)}")
    return 0


def _verdict(learning: Learning) -> str:
    gain = learning.gain
    figure = (
        f"{gain.value:+.2f} in {_MEASURES[learning.measure]} "
        f"(95% interval {gain.low:+.2f} to {gain.high:+.2f})"
    )
    if learning.helped:
        return f"Learning helped: {figure}."
    if gain.value > 0:
        return f"Learning did not help beyond chance: {figure}. More problems would tell."
    return f"Learning did not help: {figure}. Use paths, or try a smaller -k."
