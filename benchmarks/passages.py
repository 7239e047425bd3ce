"""Supporting passages kept in 4 of 20 on MuSiQue, and the weights of `selectors/hops.py`.

    python benchmarks/passages.py QUESTIONS.jsonl [--fit] [--scores FILE]

The weights are fitted on the problems at even places; those at odd places are held out.
`--scores` keeps the two models' scores between runs.
"""

import json
from argparse import ArgumentParser
from pathlib import Path
from statistics import fmean

from whichfacts.core.conditions import Budget
from whichfacts.core.encoders import DEFAULT_ENCODER
from whichfacts.core.stats import mean_interval
from whichfacts.data import DataSpec, load_corpus
from whichfacts.selectors import hops, retrieval
from whichfacts.selectors.evidence import kept_by
from whichfacts.selectors.learning import fit, fit_passages
from whichfacts.selectors.lessons import passage_lesson_of


def remember_scores(file: Path, ids: dict[str, str]) -> None:
    """Have the selectors take the models' scores from `file`, which gains those that it lacks."""
    known = json.loads(file.read_text()) if file.exists() else {}

    def remembered(name, score):
        def scores(candidates, *model):
            own = known.setdefault(ids[candidates.question], {})
            if name not in own:
                own[name] = score(candidates, *model)
                file.write_text(json.dumps(known))
            return own[name]

        return scores

    for name in ("dense", "rerank"):
        scores = remembered(name, getattr(retrieval, f"{name}_scores"))
        for module in (retrieval, hops):
            setattr(module, f"{name}_scores", scores)


def main() -> None:
    """Print the share kept by each selector."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("questions")
    parser.add_argument("--fit", action="store_true", help="print new weights, and stop")
    parser.add_argument("--scores", type=Path)
    args = parser.parse_args()
    corpus = load_corpus(DataSpec(args.questions))
    tuning, held_out = corpus.problems[::2], corpus.problems[1::2]
    if args.scores:
        remember_scores(args.scores, {problem.question: problem.id for problem in corpus.problems})
    if args.fit:
        lessons = [passage_lesson_of(problem, DEFAULT_ENCODER) for problem in tuning]
        print(
            fit_passages([lesson for lesson in lessons if lesson], dict.fromkeys(hops.WEIGHTS, 0))
        )
        return
    learned = fit([lesson for problem in tuning if (lesson := passage_lesson_of(problem, None))])
    selectors = {name: name for name in ("order", "bm25", "dense", "rerank", "paths")}
    print("selector: held out (95% interval), all of it; tuning half")
    for name, selector in (selectors | {"learned, no model": learned}).items():
        seen, unseen = (
            [kept_by(problem, selector, Budget(4), corpus.domain).evidence for problem in some]
            for some in (tuning, held_out)
        )
        share, whole = mean_interval(unseen), fmean(kept == 1 for kept in unseen)
        interval = f"{share.low:.2f} to {share.high:.2f}"
        print(f"{name}: {share.value:.3f} ({interval}), {whole:.2f}; {fmean(seen):.3f}")


if __name__ == "__main__":
    main()
