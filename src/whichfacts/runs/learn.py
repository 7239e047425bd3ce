"""Learning a selector from the user's problems, and judging it on those that it did not see."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from statistics import fmean

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Corpus
from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.files import user_path, write_atomic
from whichfacts.core.prompts import context_tokens
from whichfacts.core.stats import Estimate, mean_interval, sign_flip_p
from whichfacts.core.text import split_sentences
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.selectors.learned import question_digest, read_learned
from whichfacts.selectors.recall import Kept, SelectorRecall, kept_by
from whichfacts.selectors.select import checked_selector, is_learned, model_in
from whichfacts.selectors.training import (
    Example,
    fit,
    passage_example,
    route_example,
    sentence_example,
)

FOLDS = 5
JUDGED_K = 8
_ALPHA = 0.05


@dataclass(frozen=True)
class Learning:
    """What `learn` did, and how the result does on problems that it did not train on.

    Attributes:
        labels: How many problems taught it by `evidence`, and how many by `answers`.
        rows: The learned selector's, then that of `paths` or `sentences`.
        gain: In `measure`, of the first over the second.
        helped: Whether that gain is positive, and more than chance would give.
    """

    labels: Counter[str]
    rows: tuple[SelectorRecall, SelectorRecall]
    measure: str
    gain: Estimate
    helped: bool


def load_problems(spec: DataSpec, limit: int | None = None) -> Corpus:
    """The first `limit` problems. A folder that `explain` wrote stands for its explanations."""
    if spec.extract:
        checked_selector(spec.extract)
    if (explained := user_path(spec.data) / "explanations.jsonl").is_file():
        spec = replace(spec, data=str(explained))
    corpus = load_corpus(spec)
    return replace(corpus, problems=corpus.problems[:limit])


def usual_budget(problems: Sequence[Problem]) -> Budget:
    """The one at which a learned selector is judged."""
    if not _of_sentences(problems):
        return Budget(JUDGED_K)
    whole = fmean(context_tokens(problem.facts) for problem in problems)
    return Budget(ceil(whole / 5), in_tokens=True)


def _of_sentences(problems: Sequence[Problem]) -> bool:
    """Whether there are passages to shorten, and the evidence is not all whole facts."""
    if not any(
        len(split_sentences(f.description)) > 1 for p in problems for f in p.facts if f.is_passage
    ):
        return False
    texts = ((p, {fact.description for fact in p.facts}) for p in problems)
    whole = [gold.description in own or not gold.is_passage for p, own in texts for gold in p.gold]
    return not (whole and all(whole))


def learn(corpus: Corpus, out: str, budget: Budget, encoder: str | None = None) -> Learning:
    """Write the selector that all of `corpus` teaches, and cross-validate it within `budget`."""
    paths = f"paths={encoder}" if encoder else "paths"
    model = Encoder(name) if (name := model_in(paths)) else None
    labelled = [problem for problem in corpus.problems if problem.gold or problem.answers]
    of_sentences = _of_sentences(labelled)

    def examples(problem: Problem) -> list[Example]:
        sentences = sentence_example(problem) if of_sentences else None
        found = route_example(problem, model), passage_example(problem), sentences
        return [example for example in found if example]

    by_problem = list(map(examples, labelled))
    taught = [example for own in by_problem for example in own]
    ours = "sentences" if of_sentences and budget.in_tokens else paths
    if (
        questions := len({question_digest(example.problem.question) for example in taught})
    ) < FOLDS:
        raise InputError(
            f"Learning needs {FOLDS} questions or more, and does best with 100. Of these "
            f"{len(corpus.problems)} problems, {len(labelled)} have `gold` evidence, an answer or "
            f"a verified explanation, and in {questions} a path leads there from an entity of the "
            "question, or some passages have it. Add labels, or name the entities in a "
            "column called entities."
        )
    write_atomic(user_path(out), json.dumps(fit(taught, name).to_json()) + "\n")
    fold_of = _folds(labelled, [example.problem for example in taught])
    others = [
        fit([example for example in taught if fold_of(example.problem.question) != fold], name)
        for fold in range(FOLDS)
    ]
    learned = [kept_by(p, others[fold_of(p.question)], budget, corpus.domain) for p in labelled]
    untaught = [kept_by(problem, ours, budget, corpus.domain) for problem in labelled]
    measure, gains = _gains(learned, untaught)
    gain = mean_interval(gains)
    return Learning(
        Counter(own[0].label for own in by_problem if own),
        (SelectorRecall.of(out, budget, learned), SelectorRecall.of(ours, budget, untaught)),
        measure,
        gain,
        gain.value > 0 and sign_flip_p(gains) < _ALPHA,
    )


def check_destination(out: str, *, replace: bool) -> None:
    """Refuse a name that would not be taken for a selector, and a file that must not be lost."""
    if not is_learned(out):
        raise InputError(f"A learned selector's name must end in .json; got {out!r}.")
    if not user_path(out).exists():
        return
    try:
        read_learned(out)
    except InputError:
        raise InputError(f"{out} exists and is not a selector. Give --out another name.") from None
    if not replace:
        raise InputError(
            f"{out} holds a selector, and what was certified for it would not hold for a new one. "
            "Give --out another name, or add --replace."
        )


def _folds(problems: Sequence[Problem], taught: Sequence[Problem]) -> Callable[[str], int]:
    """The fold of a question. Its repeats share it, and examples are dealt evenly."""
    digests = [
        sorted({question_digest(one.question) for one in some}) for some in (taught, problems)
    ]
    places = {digest: n for n, digest in enumerate(dict.fromkeys(digests[0] + digests[1]))}
    return lambda question: places[question_digest(question)] % FOLDS


def _gains(learned: Sequence[Kept], untaught: Sequence[Kept]) -> tuple[str, list[float]]:
    """The measure that most problems have a label for, and the gain in it for each of them."""
    with_gold = sum(kept.evidence is not None for kept in learned)
    measure = "evidence" if 2 * with_gold >= len(learned) else "answer_present"
    values = ([getattr(kept, measure) for kept in some] for some in (learned, untaught))
    return measure, [one - other for one, other in zip(*values, strict=True) if one is not None]
