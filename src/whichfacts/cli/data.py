"""`selectors`, `learn` and `domain`: what is worked out from the data, with no model."""

import inspect
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from whichfacts.cli import add_flags, print_notes
from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Corpus
from whichfacts.core.errors import InputError, printable, whole_number
from whichfacts.core.facts import Problem
from whichfacts.core.files import write_atomic
from whichfacts.core.options import options_in
from whichfacts.core.prompts import VERBALIZERS
from whichfacts.data.draft_domain import draft_domain
from whichfacts.data.load import DEFAULT_DATA, DataSpec
from whichfacts.runs.learn import (
    FOLDS,
    JUDGED_K,
    Learning,
    check_destination,
    learn,
    load_problems,
    usual_budget,
)
from whichfacts.runs.progress import progress_bar
from whichfacts.selectors.baselines import OF_GRAPHS
from whichfacts.selectors.recall import SelectorRecall, halving_sizes, selector_table
from whichfacts.selectors.select import SELECTORS, checked_selector, seen_by

COMPARED_KS = (2, 4, 8, 16)
_SLOW = ("dense", "rerank")

_SHARES = {"evidence": "evidence", "all_evidence": "all of it", "answer_present": "answer present"}
_MEASURES = {"evidence": "evidence kept", "answer_present": "answers present"}


def selectors_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--selector", action="append", metavar="NAME", help="repeatable (default: every one)")
    add(
        "-k",
        "--k",
        action="append",
        metavar="N",
        help=f"a budget in facts (default: {COMPARED_KS}; for passages, tokens that halve)",
    )
    add("--tokens", action="append", metavar="N", help="a budget in tokens")
    add("--verbalizer", default="plain", metavar="NAME", help="whose lines the tokens count")
    add("--json", action="store_true", help="print a line of JSON per selector and size")
    _add_problem_flags(parser)
    parser.set_defaults(data=None)


def selectors_command(args: Namespace) -> int:
    """Print what each selector keeps at each size or, without data, list the selectors."""
    if not (args.data or args.graph):
        return _list(as_json=args.json)
    args.data = args.data or DEFAULT_DATA
    selectors = list(map(checked_selector, args.selector or SELECTORS))
    budgets = [Budget.of(k=k) for k in args.k or ()]
    budgets += [Budget.of(tokens=tokens) for tokens in args.tokens or ()]
    style = VERBALIZERS.known(args.verbalizer)
    corpus = _problems(args)
    halving = halving_sizes(corpus.problems, style)
    budgets = budgets or halving or list(map(Budget, COMPARED_KS))
    if halving and not args.selector:
        selectors = [name for name in selectors if name not in _SLOW]
        print_notes([f"{' and '.join(_SLOW)} are slow on passages, and run only if named."])
    if any(fact.is_passage for problem in corpus.problems for fact in problem.facts):
        if skipped := [name for name in selectors if name in OF_GRAPHS]:
            print_notes(
                [f"Skipped, since a passage has no place in a graph: {', '.join(skipped)}."]
            )
        if not (selectors := [name for name in selectors if name not in skipped]):
            raise InputError("No selector is left for passages. Choose sentences or bm25.")
    print_notes(_cautions(corpus.problems, selectors))
    with progress_bar("selectors", len(corpus.problems), "problems") as advance:
        problems = _counted(corpus.problems, advance)
        rows = selector_table(problems, selectors, budgets, corpus.domain, style)
    if args.json:
        print(*(json.dumps(asdict(row)) for row in rows), sep="\n")
    else:
        print(f"What each selector keeps, as means over {len(corpus.problems):,} problems.")
        _print_table(rows)
    return 0


def _list(*, as_json: bool) -> int:
    for name, selector in SELECTORS.items():
        summary = (inspect.getdoc(selector) or "").partition("\n")[0]
        record = {"selector": name, "summary": summary}
        print(json.dumps(record) if as_json else f"{name:<12} {summary}")
    print_notes(["With --data FILE, this compares them on your problems."])
    return 0


def _counted(problems: Sequence[Problem], advance: Callable[[], None]) -> Iterator[Problem]:
    for problem in problems:
        yield problem
        advance()


def _cautions(problems: Sequence[Problem], selectors: Sequence[str]) -> Iterator[str]:
    n, with_gold = len(problems), sum(bool(problem.gold) for problem in problems)
    if 0 < with_gold < n:
        yield f"Evidence is measured on the {with_gold} of {n} problems that have `gold`."
    if not any(problem.gold or problem.answers for problem in problems):
        yield "No problem has `gold` evidence or an answer, so only tokens are measured."
    for selector in selectors:
        if seen := seen_by(selector, problems):
            yield f"{selector} learned from {len(seen)} of these {n} problems, which flatters it."


def learn_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, metavar="NAME.json", help="the selector's file")
    add("--replace", action="store_true", help="overwrite the selector that --out names")
    add(
        "-k",
        "--k",
        metavar="N",
        help=f"the budget in facts at which it is judged (default: {JUDGED_K})",
    )
    add(
        "--tokens",
        metavar="N",
        help="or in tokens (default, for sentences: a fifth of the context)",
    )
    add("--encoder", metavar="NAME", help="also match words by meaning, as minilm; needs torch")
    _add_problem_flags(parser)


def learn_command(args: Namespace) -> int:
    """Write a selector fitted to the problems, and print how it does beside ours."""
    budget = None if args.k is None and args.tokens is None else Budget.of(args.k, args.tokens)
    check_destination(args.out, replace=args.replace)
    corpus = _problems(args)
    budget = budget or usual_budget(corpus.problems)
    learning = learn(corpus, args.out, budget, None if args.encoder == "none" else args.encoder)
    sources = " and ".join(f"the {label} of {n:,}" for label, n in learning.labels.items())
    print(printable(f"Wrote {args.out}, from {sources} of {len(corpus.problems):,} problems."))
    print(f"Held out: each problem was judged by a fit that did not train on it ({FOLDS} folds).")
    _print_table(learning.rows)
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
    return f"Learning did not help: {figure}. Use {learning.rows[1].selector}, or a smaller budget."


def domain_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--question", metavar="COLUMN", help="the column of questions (default: a guess)")
    add("--answer", metavar="COLUMN", help="the column of gold answers")
    add("--out", type=Path, metavar="FILE", help="where to write the draft (default: print it)")
    add_flags(parser, DataSpec)


def domain_command(args: Namespace) -> int:
    """Draft a domain file from the data."""
    if args.out and args.out.exists():
        raise InputError(f"{args.out} exists, and may hold your edits. Choose another --out.")
    draft, notes = draft_domain(options_in(args, DataSpec), args.question, args.answer)
    if args.out:
        # It will be read with the same flags.
        write_atomic(args.out, draft.encode(args.encoding or "utf-8", errors="replace"))
    else:
        print(draft, end="")
        if args.encoding:
            notes.append(f"Save the draft as {args.encoding}: --encoding applies to it too.")
    print_notes(notes)
    return 0


def _add_problem_flags(parser: ArgumentParser) -> None:
    """Add the flags for the data."""
    add_flags(parser, DataSpec)
    parser.add_argument("--limit", metavar="N", help="use only the first N problems")


def _problems(args: Namespace) -> Corpus:
    """What those flags ask for. Notes go to standard error."""
    limit = None if args.limit is None else whole_number("--limit", args.limit)
    corpus = load_problems(options_in(args, DataSpec), limit)
    print_notes(corpus.notes)
    return corpus


def _print_table(rows: Sequence[SelectorRecall]) -> None:
    """Print a block for each size, the best first, without the measures that have no labels."""
    shares = {name: label for name, label in _SHARES.items() if getattr(rows[0], name) is not None}
    width = max(len(row.selector) for row in rows) + 2
    for size in dict.fromkeys((row.size, row.unit) for row in rows):
        heading = "{} {}".format(*size) if size != (1, "facts") else "1 fact"
        width = max(width, len(heading))
        print(f"\n{heading:<{width}}", *shares.values(), "tokens", sep="  ")
        block = [row for row in rows if (row.size, row.unit) == size]
        for row in sorted(block, key=lambda row: [-getattr(row, name) for name in shares]):
            cells = [f"{getattr(row, name):{len(label)}.2f}" for name, label in shares.items()]
            name = printable(f"  {row.selector}")
            print(f"{name:<{width}}", *cells, f"{row.tokens:6.0f}", sep="  ")
