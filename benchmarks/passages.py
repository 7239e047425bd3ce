"""Supporting passages kept in 4 of 20 on MuSiQue, and the weights of `selectors/hops.py`.

    python benchmarks/passages.py QUESTIONS.jsonl INDEX [--fit] [--selector NAME]... [--limit N]

INDEX is a LightRAG folder with a questions.jsonl, whose chunks are long, untitled and need no
second hop. There the measure is whether 2 of 8 chunks hold the answer. The weights are fitted on
the problems at even places of both sets, MuSiQue's also without titles. The others are held out.
"""

from argparse import ArgumentParser
from dataclasses import replace
from statistics import fmean

from whichfacts.core.conditions import Budget
from whichfacts.core.facts import Problem
from whichfacts.core.stats import mean_interval
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.selectors.features import PASSAGE_WEIGHTS
from whichfacts.selectors.recall import kept_by
from whichfacts.selectors.training import fit_passages, passage_example


def untitled(problem: Problem) -> Problem:
    """As chunks come from most retrievers."""
    return replace(problem, facts=tuple(replace(fact, subject="") for fact in problem.facts))


def main() -> None:
    """Print the share kept by each selector."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("questions")
    parser.add_argument("index")
    parser.add_argument("--fit", action="store_true", help="print new weights, and stop")
    parser.add_argument("--selector", action="append")
    parser.add_argument("--limit", type=int)
    args = parser.parse_args()
    corpus = load_corpus(DataSpec(args.questions))
    problems = corpus.problems[: args.limit]
    tuning, held_out = problems[::2], problems[1::2]
    indexed = load_corpus(DataSpec(f"{args.index}/questions.jsonl", args.index, chunks=8)).problems
    chunked = [replace(p, facts=tuple(f for f in p.facts if f.is_passage)) for p in indexed]
    if args.fit:
        examples = map(passage_example, [*tuning, *map(untitled, tuning), *chunked[::2]])
        print(fit_passages(list(filter(None, examples)), dict.fromkeys(PASSAGE_WEIGHTS, 0)))
        return
    print("selector: held out (95% interval), all of it, without titles; tuning half; chunks")
    for selector in args.selector or ("order", "bm25", "paths"):
        unseen, bare, seen = (
            [kept_by(problem, selector, Budget(4), corpus.domain).evidence for problem in some]
            for some in (held_out, map(untitled, held_out), tuning)
        )
        share, whole = mean_interval(unseen), fmean(kept == 1 for kept in unseen)
        figures = f"{share.value:.3f} ({share.low:.2f} to {share.high:.2f}), {whole:.2f}"
        kept = (kept_by(p, selector, Budget(2), corpus.domain) for p in chunked[1 : args.limit : 2])
        present = fmean(bool(own.answer_present) for own in kept)
        print(f"{selector}: {figures}, {fmean(bare):.3f}; {fmean(seen):.3f}; {present:.3f}")


if __name__ == "__main__":
    main()
