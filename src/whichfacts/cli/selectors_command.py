"""`whichfacts selectors`."""

import inspect
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

from whichfacts.cli.options import print_notes
from whichfacts.cli.selection_options import add_problem_options, print_table, problems_of
from whichfacts.core.conditions import Budget
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.prompts import VERBALIZERS
from whichfacts.data.load import DEFAULT_DATA
from whichfacts.runs.progress import progress_bar
from whichfacts.selectors.baselines import OF_GRAPHS
from whichfacts.selectors.recall import selector_table
from whichfacts.selectors.select import SELECTORS, checked_selector, seen_by

KS = (2, 4, 8, 16)


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `selectors`."""
    add = parser.add_argument
    add("--selector", action="append", metavar="NAME", help="repeatable (default: every one)")
    add("-k", "--k", action="append", metavar="N", help=f"a budget in facts (default: {KS})")
    add("--tokens", action="append", metavar="N", help="a budget in tokens")
    add("--verbalizer", default="plain", metavar="NAME", help="whose lines the tokens count")
    add("--json", action="store_true", help="print a line of JSON per selector and size")
    add_problem_options(parser)
    parser.set_defaults(data=None)


def run(args: Namespace) -> int:
    """Print what each selector keeps at each size or, without data, list the selectors."""
    if not (args.data or args.graph):
        return _list(as_json=args.json)
    args.data = args.data or DEFAULT_DATA
    selectors = list(map(checked_selector, args.selector or SELECTORS))
    budgets = [Budget.of(k=k) for k in args.k or (() if args.tokens else KS)]
    budgets += [Budget.of(tokens=tokens) for tokens in args.tokens or ()]
    style = VERBALIZERS.known(args.verbalizer)
    corpus = problems_of(args)
    if any(fact.is_passage for problem in corpus.problems for fact in problem.facts):
        if skipped := [name for name in selectors if name in OF_GRAPHS]:
            print_notes(
                [f"Skipped, since a passage has no place in a graph: {', '.join(skipped)}."]
            )
        if not (selectors := [name for name in selectors if name not in skipped]):
            raise InputError("No selector is left for passages. Choose paths or bm25.")
    print_notes(_cautions(corpus.problems, selectors))
    with progress_bar("selectors", len(corpus.problems), "problems") as advance:
        problems = _counted(corpus.problems, advance)
        rows = selector_table(problems, selectors, budgets, corpus.domain, style)
    if args.json:
        print(*(json.dumps(asdict(row)) for row in rows), sep="\n")
    else:
        print(f"What each selector keeps, as means over {len(corpus.problems):,} problems.")
        print_table(rows)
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
