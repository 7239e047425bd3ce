"""`whichfacts prune`. It stands alone so that it imports little."""

import sys
from argparse import ArgumentParser, Namespace

from whichfacts.cli import add_flags, print_notes
from whichfacts.core.conditions import Budget
from whichfacts.core.options import options_in
from whichfacts.core.prompts import VERBALIZERS, context_tokens
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.data.problems import pruned_line
from whichfacts.selectors.select import checked_selector, pruned


def prune_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--selector", metavar="NAME", help="as sentences or mine.json (default: paths)")
    add("-k", "--k", metavar="N", help="the budget in facts")
    add("--tokens", metavar="N", help="the budget in tokens")
    add("--verbalizer", default="plain", metavar="NAME", help="whose lines the tokens count")
    add_flags(parser, DataSpec)


def prune_command(args: Namespace) -> int:
    """Print each problem with the facts that the selector keeps, as JSON Lines."""
    selector, budget = (
        args.selector and checked_selector(args.selector),
        Budget.of(args.k, args.tokens),
    )
    style = VERBALIZERS.known(args.verbalizer)
    corpus = load_corpus(options_in(args, DataSpec))
    print_notes(corpus.notes)
    before = after = 0
    for problem in corpus.problems:
        kept = pruned(problem, selector, budget, corpus.domain, style)
        sys.stdout.write(pruned_line(corpus.rows.get(problem.id), problem, kept, corpus.domain))
        before += context_tokens(problem.facts, style)
        after += context_tokens(kept, style)
    print_notes([f"{len(corpus.problems)} problems keep {after:,} of {before:,} context tokens."])
    return 0
