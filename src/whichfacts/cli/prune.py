"""`whichfacts prune`. It stands alone so that it imports little."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace

from whichfacts.cli import add_flags, print_notes
from whichfacts.core.options import options_in
from whichfacts.core.prompts import context_tokens
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.data.problems import pruned_line
from whichfacts.selectors.pruning import pruner_of


def prune_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--budget", metavar="FILE", help="a search's budget.json, in the place of the next four")
    add("--selector", metavar="NAME", help="as sentences or mine.json (default: paths)")
    add("-k", "--k", metavar="N", help="the size in facts")
    add("--tokens", metavar="N", help="the size in tokens")
    add("--verbalizer", metavar="NAME", help="whose lines the tokens count (default: plain)")
    add_flags(parser, DataSpec)


def prune_command(args: Namespace) -> int:
    """Print each problem with the facts that the selector keeps, as JSON Lines."""
    pruner = pruner_of(args.budget, args.selector, args.k, args.tokens, None, args.verbalizer)
    corpus = load_corpus(options_in(args, DataSpec))
    print_notes(corpus.notes)
    pruner = replace(pruner, domain=pruner.domain or corpus.domain)
    before = after = 0
    for problem in corpus.problems:
        kept = pruner.keep(problem.question, problem.facts, problem.anchors)
        sys.stdout.write(pruned_line(corpus.rows.get(problem.id), problem, kept, corpus.domain))
        before += context_tokens(problem.facts, pruner.verbalizer)
        after += context_tokens(kept, pruner.verbalizer)
    print_notes([f"{len(corpus.problems)} problems keep {after:,} of {before:,} context tokens."])
    return 0
