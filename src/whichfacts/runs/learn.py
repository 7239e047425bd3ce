"""Learning a selector from the user's problems, and judging it on those that it did not see."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Corpus
from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.files import user_path, write_atomic
from whichfacts.core.stats import Estimate, mean_interval, sign_flip_p
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.selectors.learned import question_digest, read_learned
from whichfacts.selectors.recall import Kept, SelectorRecall, kept_by
from whichfacts.selectors.select import checked_selector, is_learned, model_in
from whichfacts.selectors.training import fit, passage_example, route_example

FOLDS = 5
_ALPHA = 0.05


@dataclass(frozen=True)
class Learning:
    """What `learn` did, and how the result does on problems that it did not train on.

    Attributes:
        labels: How many problems taught it by `evidence`, and how many by `answers`.
        rows: The learned selector's, then that of `paths`.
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


def learn(corpus: Corpus, out: str, budget: Budget, encoder: str | None = None) -> Learning:
    """Write the selector that all of `corpus` teaches, and cross-validate it within `budget`."""
    paths = f"paths={encoder}" if encoder else "paths"
    model = Encoder(name) if (name := model_in(paths)) else None
    labelled = [problem for problem in corpus.problems if problem.gold or problem.answers]
    lessons = [route_example(problem, model) for problem in labelled]
    of_passages = [passage_example(problem) for problem in labelled]
    taught = [lesson for lesson in (*lessons, *of_passages) if lesson]
    if (questions := len({question_digest(lesson.problem.question) for lesson in taught})) < FOLDS:
        raise InputError(
            f"Learning needs {FOLDS} questions or more, and does best with 100. Of these "
            f"{len(corpus.problems)} problems, {len(labelled)} have `gold` evidence, an answer or "
            f"a verified explanation, and in {questions} a path leads there from an entity of the "
            "question, or some passages have it. Add labels, or name the entities in a "
            "column called entities."
        )
    write_atomic(user_path(out), json.dumps(fit(taught, name).to_json()) + "\n")
    fold_of = _folds(labelled, [lesson.problem for lesson in taught])
    others = [
        fit([lesson for lesson in taught if fold_of(lesson.problem.question) != fold], name)
        for fold in range(FOLDS)
    ]
    learned = [kept_by(p, others[fold_of(p.question)], budget, corpus.domain) for p in labelled]
    untaught = [kept_by(problem, paths, budget, corpus.domain) for problem in labelled]
    measure, gains = _gains(learned, untaught)
    gain = mean_interval(gains)
    return Learning(
        Counter(
            first.label
            for pair in zip(lessons, of_passages, strict=True)
            if (first := pair[0] or pair[1])
        ),
        (SelectorRecall.of(out, budget, learned), SelectorRecall.of(paths, budget, untaught)),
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
    """The fold of a question. Its repeats share it, and lessons are dealt evenly."""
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
