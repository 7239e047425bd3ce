"""What `sentences` keeps on questions that it was not fitted on, beside its peers, and how fast.

    python benchmarks/sentences.py FOLDER [--fit | --peers N | --speed]

FOLDER has `hotpotqa`, `musique` and `retrieved`, each with a questions.jsonl.gz, and
`lightrag-traces` with a traces.jsonl.gz. The weights are fitted on all four, and on HotpotQA again
without titles. Each question is measured with weights that were fitted without its fold, of five.
"""

from argparse import ArgumentParser
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean, median
from time import process_time

from whichfacts.core import text
from whichfacts.core.conditions import Budget
from whichfacts.core.domain import load_domain
from whichfacts.core.encoders import relevance
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import context_tokens, plain
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.selectors import sentence_features, sentences
from whichfacts.selectors.baselines import by_score, order
from whichfacts.selectors.recall import evidence_kept, states
from whichfacts.selectors.select import kept
from whichfacts.selectors.training import fit_sentences, sentence_example

DOMAIN = load_domain("general")
SETS = ("hotpotqa", "musique", "retrieved", "lightrag-traces")
FOLDS = 5
LLMLINGUA = "microsoft/llmlingua-2-bert-base-multilingual-cased-meetingbank"


def load(folder, name):
    (path,) = (own for own in (folder / name).glob("*.jsonl.gz") if "query" not in own.name)
    return load_corpus(DataSpec(str(path))).problems


def untitled(problem):
    return replace(problem, facts=tuple(replace(fact, subject="") for fact in problem.facts))


def fit(sets, without=None):
    """The small sets count for more, or HotpotQA alone would decide."""
    hotpot, musique, retrieved, traces = (
        [problem for i, problem in enumerate(own) if i % FOLDS != without] for own in sets
    )
    problems = [*hotpot, *hotpot, *map(untitled, hotpot), *musique, *3 * retrieved, *2 * traces]
    nothing = dict.fromkeys(sentence_features.WEIGHTS, 0)
    weights = nothing | {"asked": 3, "name_asked": 2, "late": -1}
    for _ in range(3):  # the weights choose the leads, on which some features depend
        examples = {problem: sentence_example(problem, weights) for problem in set(problems)}
        weights = fit_sentences([examples[p] for p in problems if examples[p]], nothing, 0.5)
    return {name: round(weight, 1) for name, weight in weights.items()}


def held_out(sets):
    """`sentences`, with weights that never saw the question."""
    rankers = [sentences.SentenceRanker(fit(sets, without=fold)) for fold in range(FOLDS)]
    folds = {problem.id: i % FOLDS for own in sets for i, problem in enumerate(own)}
    return lambda problem, tokens: by_selector(rankers[folds[problem.id]])(problem, tokens)


def by_selector(selector):
    return lambda problem, tokens: kept(problem, selector, Budget(tokens, True), DOMAIN)


def as_sentences(problem):
    pieces = (
        replace(fact, description=sentence)
        for fact in problem.facts
        for sentence in text.split_sentences(fact.description)
    )
    return replace(problem, facts=tuple(pieces))


def in_order(problem, tokens):
    """The retriever's own order, cut at a sentence."""
    return kept(as_sentences(problem), order, Budget(tokens, True), DOMAIN)


def cross_encoder(problem, tokens):
    """Each sentence is read with its title, and pays for it."""
    split = as_sentences(problem)
    scores = relevance(problem.question, tuple(map(plain, split.facts)))
    return kept(split, lambda candidates: by_score(scores), Budget(tokens, True), DOMAIN)


@cache
def _compressor():
    from llmlingua import PromptCompressor

    return PromptCompressor(LLMLINGUA, use_llmlingua2=True, device_map="cpu")


def llmlingua(problem, tokens):
    rate = tokens / context_tokens(problem.facts)
    whole = "\n\n".join(map(plain, problem.facts))
    return [Fact.passage(_compressor().compress_prompt(whole, rate=rate)["compressed_prompt"])]


def words_in(facts):
    return sum(len(fact.description.split()) for fact in facts)


def within_words(method, problem, share):
    """At a token budget, found by halving, that keeps just that share of the words."""
    low, high, best = 0, round(2 * share * context_tokens(problem.facts)), []
    while high - low > 1:
        tokens = (low + high) // 2
        facts = method(problem, tokens)
        if words_in(facts) <= share * words_in(problem.facts):
            low, best = tokens, facts
        else:
            high = tokens
    return best


def evidence(problem, facts):
    found = evidence_kept(problem, facts)
    return fmean(found), all(found)


def answer(problem, facts):
    return (has_answer(problem, facts),) if has_answer(problem, problem.facts) else None


def has_answer(problem, facts):
    return any(states(facts, own, problem.question) for own in problem.answers)


def answer_terms(problem, facts):
    """Of those that the context has and the question does not."""

    def terms_of(some):
        return frozenset().union(*(text.terms(plain(fact)) for fact in some))

    wanted = text.terms(problem.answers[0]) & terms_of(problem.facts) - text.terms(problem.question)
    return (len(wanted & terms_of(facts)) / len(wanted),) if wanted else None


def means(rows):
    rows = list(filter(None, rows))
    return (
        ", ".join(f"{fmean(column):.2f}" for column in zip(*rows, strict=True)) + f" ({len(rows)})"
    )


def quality(sets):
    hotpot, musique, retrieved, traces = sets
    methods = {"sentences": held_out(sets)} | {
        name: by_selector(name) for name in ("paths", "bm25")
    }
    cases = {
        "HotpotQA: evidence, all of it": (hotpot, evidence),
        "the same without titles": (list(map(untitled, hotpot)), evidence),
        "MuSiQue: a sentence of each passage, of all": (musique, evidence),
        "retrieved: an answer": (retrieved, answer),
    }
    for name, (problems, measure) in cases.items():
        print(name)
        for label, method in (
            methods | ({"in order": in_order} if measure is answer else {})
        ).items():
            cells = (
                means(measure(p, within_words(method, p, share)) for p in problems)
                for share in (0.2, 0.1)
            )
            print(f"  {label:10}", *map("{} of the words: {:20}".format, ("1/5", "1/10"), cells))
    print("LightRAG: the answer's terms in 500, 1,000, 2,000 and 4,000 tokens")
    del methods["paths"]  # it takes seconds a question here
    for label, method in (methods | {"order": by_selector("order")}).items():
        sizes = (500, 1000, 2000, 4000)
        print(
            f"  {label:10}", *(means(answer_terms(p, method(p, n)) for p in traces) for n in sizes)
        )


def forget():
    """Empty every cache of whole texts. Those of single words stay, as in a running service."""
    for module in (text, sentences, sentence_features):
        for name, value in vars(module).items():
            if hasattr(value, "cache_clear") and not name.endswith(("stem", "_piece")):
                value.cache_clear()


def timed(method, problem, tokens):
    forget()
    start = process_time()
    return method(problem, tokens), 1000 * (process_time() - start)


def peers(sets, n):
    """LLMLingua-2 keeps words and not sentences, so only the answer's text compares with it."""
    first, *problems = sets[0][::FOLDS][: n + 1]
    ranker = sentences.SentenceRanker(fit(sets, without=0))
    methods = {"sentences": by_selector(ranker), "paths": by_selector("paths")}
    print("In a fifth of HotpotQA's tokens: evidence, all of it; the answer; tokens; CPU time")
    for name, method in (
        methods | {"cross-encoder": cross_encoder, "LLMLingua-2": llmlingua}
    ).items():
        method(first, 200)  # loads its model
        runs = [(p, *timed(method, p, context_tokens(p.facts) // 5)) for p in problems]
        figures = (
            means(measure(p, facts) for p, facts, _ in runs) for measure in (evidence, answer)
        )
        tokens, ms = fmean(context_tokens(run[1]) for run in runs), fmean(run[2] for run in runs)
        print(f"  {name:14}", *figures, f"{tokens:.0f}", f"{ms:.1f} ms", sep="; ", flush=True)


def speed(traces):
    ours, bm25 = by_selector("sentences"), by_selector("bm25")
    for problem in traces:
        bm25(problem, 2000)
    times = [[timed(method, problem, 2000)[1] for method in (ours, bm25)] for problem in traces]
    own, other = map(median, zip(*times, strict=True))
    print(f"A LightRAG prompt: {own:.0f} ms, {own / other:.1f} times bm25's {other:.0f} ms")
    tenfold = [
        Problem("", traces[i].question, tuple(f for p in traces[i : i + 10] for f in p.facts))
        for i in range(0, len(traces) - 9, 10)
    ]
    # Prompts share chunks, which a cache would flatter.
    tenfold = [
        replace(
            p, facts=tuple(replace(f, description=f"{f.description} {f.slot}") for f in p.facts)
        )
        for p in tenfold
    ]
    larger = median(timed(ours, problem, 2000)[1] for problem in tenfold)
    print(f"Ten prompts as one: {larger:.0f} ms, {larger / own:.1f} times as long")


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fit", action="store_true", help="print new weights")
    parser.add_argument("--peers", type=int, metavar="N", help="compare on N questions")
    parser.add_argument("--speed", action="store_true")
    args = parser.parse_args()
    sets = [load(args.folder, name) for name in SETS]
    if args.fit:
        print(fit(sets))
    elif args.peers:
        peers(sets, args.peers)
    elif args.speed:
        speed(sets[-1])
    else:
        quality(sets)


if __name__ == "__main__":
    main()
